-- How long did each task of the PipelineRuns wait for a node?
-- $namespace: only this namespace
with waits as (
    select
        cluster,
        namespace,
        labels ->> '$."tekton.dev/pipeline"' as pipeline,
        labels ->> '$."tekton.dev/pipelineTask"' as task,
        coalesce(least(scheduled_at, deletion_requested_at, removed_at) > $until, node is null) as waiting,
        epoch(least(scheduled_at, deletion_requested_at, removed_at, $until) - created_at)::bigint as seconds
    from pods
    where
        ($namespace is null or namespace = $namespace)
        and workload_kind = 'PipelineRun'
        and created_at between $since and $until
)

select
    cluster,
    namespace,
    pipeline,
    task,
    count(*) as pods,
    count(*) filter (where waiting) as still_waiting,
    quantile_disc(seconds, 0.5) as median_seconds,
    max(seconds) as max_seconds
from waits
where task is not null
group by cluster, namespace, pipeline, task
order by max_seconds desc, namespace asc, task asc;
