-- The versions of the subject's pods. DuckDB folds away the branches of other kinds, so what is left skips row groups.
create or replace temp table traced_pods as
select
    namespace, name, uid, version_order, deleted, origin, changed_at, created_at, workload_kind, workload_name,
    revision, node, pinned, phase, reason, ready, ready_changed_at, scheduled_at, scheduling_message,
    started_at, finished_at, deletion_requested_at, disruption_reason, waiting_reason,
    last_exit_reason, last_exit_code, last_exit_at
from _raw_pods
where
    ($kind = 'Node' or namespace = $namespace)
    and ($kind <> 'Node' or node = $name)
    and ($kind <> 'Pod' or name = $name)
    and ($kind not in ('Deployment', 'Rollout', 'PipelineRun') or (workload_kind = $kind and workload_name = $name))
    and ($kind <> 'CronJob' or owner_uid in (select traced_owners.uid from traced_owners))
    and (
        $kind in ('Node', 'Namespace', 'Pod', 'Deployment', 'Rollout', 'PipelineRun', 'CronJob')
        or (owner_kind = $kind and owner_name = $name)
    )
qualify
    row_number() over (partition by uid, version_order, deleted order by _preference(origin, changed_at)) = 1
    and changed_at <= $until;
