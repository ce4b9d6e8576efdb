-- How long did each namespace's pods queue for a node?
-- The times are those of pods that got one.
with waits as (
    select
        cluster,
        namespace,
        if(scheduled_at <= $until, pending_seconds, null) as seconds,
        coalesce(least(scheduled_at, deletion_requested_at, removed_at) > $until, node is null) as waiting
    from pods
    where created_at between $since and $until and not pinned
)

select
    cluster,
    namespace,
    count(seconds) as scheduled,
    count(*) filter (where waiting) as still_waiting,
    quantile_disc(seconds, 0.5)::bigint as median_seconds,
    quantile_disc(seconds, 0.95)::bigint as p95_seconds,
    max(seconds)::bigint as max_seconds
from waits
group by cluster, namespace
order by max_seconds desc nulls last, still_waiting desc, namespace asc;
