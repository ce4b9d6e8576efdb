-- The versions of some nodes in which their fitness for pods changed. Most versions only renew a heartbeat.
with versions as (
    select
        name, uid, version_order, deleted, created_at, changed_at, ready, ready_changed_at, ready_message,
        unschedulable, taints, pressure
    from _raw_nodes
    where name in (select unnest($names::varchar[]))
    qualify row_number() over (partition by uid, version_order, deleted order by _preference(origin, changed_at)) = 1
)

select * from versions
where changed_at <= $until
qualify
    hash(deleted, ready, unschedulable, taints, pressure) is distinct from
    lag(hash(deleted, ready, unschedulable, taints, pressure)) over (partition by uid order by version_order, deleted);
