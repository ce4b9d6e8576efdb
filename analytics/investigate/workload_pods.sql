-- The pods that the workload $name has at the end of the window, counted, and how many it wants.
with own as (
    select * from _pod_lifecycles
    where
        namespace = $namespace
        and $name in (workload_name, owner_name)
        and coalesce(finished_at, deletion_requested_at, removed_at) is null
)

select
    arg_max(workloads.kind, workloads.created_at) as kind,
    arg_max(workloads.desired_replicas, workloads.created_at) as wanted,
    (select any_value(if(own.workload_name = $name, own.workload_kind, own.owner_kind)) from own) as kind_by_pods,
    (select count(*) from own) as pods,
    (select count(*) filter (where own.ready) from own) as ready,
    (select count(distinct own.node) from own) as nodes,
    (select count(distinct own.revision) from own) as revisions,
    (select coalesce(sum(own.restarts), 0)::bigint from own) as restarts
from workloads
where
    workloads.namespace = $namespace
    and workloads.name = $name
    and workloads.removed_at is null
    and $kind in ('', workloads.kind);
