-- The pods that were on each failed node when it failed.
with failures as (
    select unnest($nodes::varchar[]) as node, unnest($moments::timestamptz[]) as failed_at
)

select failures.node, failures.failed_at, lives.namespace, lives.workload_kind, lives.workload_name
from failures
inner join lives using (node)
where lives.placed_at <= failures.failed_at and coalesce(lives.ended_at >= failures.failed_at, true)
order by lives.namespace, lives.workload_name;
