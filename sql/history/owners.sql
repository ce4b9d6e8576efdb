-- One narrow row per controller of the window, with the top-level workload that it belongs to.
select
    kind,
    namespace,
    name,
    uid,
    created_at,
    least(finished_at, deletion_requested_at, removed_at) as ended_at,
    desired_replicas,
    pinned_node,
    refusal,
    coalesce(parent_kind, kind) as workload_kind,
    coalesce(parent_name, name) as workload_name
from workloads
left join _parent_workloads using (cluster, uid);
