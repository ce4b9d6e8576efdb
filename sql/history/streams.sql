-- What was recorded, and from when to when. Stored rows count too, since the newest have no heartbeat yet.
-- The rows with a `gap_reason` are what was missed. They come from the same query, so that `coverage` is read once.
with covered as materialized (
    select * from coverage
),

marks as (
    select *, if(type = 'heartbeat', max(until) over (partition by type, source), null) as watcher_until
    from covered
    where type in ('heartbeat', 'listed', 'imported') and kind is not null
),

marked as (
    select
        kind,
        -- Loose objects and an audit log hold only some objects, so they mark no namespace as complete.
        if(source in ('object', 'audit'), '', namespace) as namespace,
        min(since) as since,
        max(until) as until,
        source = 'audit' as audited,
        type = 'imported' as imported,
        max(watcher_until) as watcher_until
    from marks
    group by all
),

stored as (
    select kind, observed_at from _raw_pods
    union all
    select kind, observed_at from _raw_events
    union all
    select kind, observed_at from _raw_nodes
    union all
    select kind, observed_at from _raw_workloads
    union all
    select kind, observed_at from _raw_objects
)

select kind, namespace, since, until, audited, imported, watcher_until from marked
union all by name
-- No namespace has an empty name, so these rows mark no namespace as complete.
select
    kind,
    '' as namespace,
    max(observed_at) as since,
    max(observed_at) as until,
    false as audited,
    false as imported,
    null as watcher_until
from stored
group by kind
union all by name
select distinct kind, namespace, since, until, coalesce(detail, 'the versions went backwards') as gap_reason
from covered
where type in ('gap', 'reset')
order by since, kind, namespace;
