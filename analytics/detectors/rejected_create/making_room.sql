-- Whether some pod of $namespace is going to give back its share of a quota: one that is being deleted, one that runs
-- to an end, or the surge of another workload's rollout.
select count(*) > 0 as is_making_room
from (
    select workload_name
    from window_pods
    where namespace = $namespace and left_at is null
    group by workload_kind, workload_name
    having
        bool_or(deletion_requested_at is not null or owner_kind in ('Job', 'TaskRun'))
        or (workload_name <> $workload and count(distinct owner_uid) > 1)
);
