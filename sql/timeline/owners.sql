-- The versions of the subject, unless it is a pod, and of the controllers that it owns.
create or replace temp table traced_owners as
with versions as (
    select
        kind, namespace, name, uid, version_order, deleted, origin, changed_at, created_at,
        desired_replicas, ready_replicas, refusal, refused_at, finished_at, deletion_requested_at
    from _raw_workloads
    where
        namespace = $namespace
        and ($kind = 'Namespace' or (kind = $kind and name = $name) or (owner_kind = $kind and owner_name = $name))
    union all by name
    select kind, namespace, name, uid, version_order, deleted, origin, changed_at, created_at
    from _raw_objects
    where kind = $kind and name = $name and coalesce(namespace = $namespace, true)
    union all by name
    select kind, namespace, name, uid, version_order, deleted, origin, changed_at, created_at
    from _raw_nodes
    where $kind = 'Node' and name = $name
)

select * from versions
qualify
    row_number() over (partition by uid, version_order, deleted order by _preference(origin, changed_at)) = 1
    and changed_at <= $until;
