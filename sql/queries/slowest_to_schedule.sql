-- Which pods waited longest for a node, or still wait?
-- $namespace: only this namespace
-- $rows = 20: how many to show
select
    cluster,
    namespace,
    name as pod,
    epoch(least(scheduled_at, deletion_requested_at, removed_at, $until) - created_at)::bigint as waited_seconds,
    if(scheduled_at <= $until, node, null) as node,
    created_at
from pods
where
    ($namespace is null or namespace = $namespace)
    and not pinned
    and (node is null or scheduled_at is not null)
    and created_at <= $until
    and coalesce(least(scheduled_at, deletion_requested_at, removed_at) >= $since, true)
order by waited_seconds desc, namespace asc, pod asc
limit $rows;
