-- Which workloads had a container OOM-killed?
-- $namespace: only this namespace
select
    cluster,
    namespace,
    workload_kind || '/' || workload_name as workload,
    count(distinct concat(uid, last_exit_at)) as kills,
    count(distinct uid) as pods,
    max(memory_request_bytes) // 1048576 as memory_request_mib,
    max(last_exit_at) as last_killed_at
from pod_versions
where
    ($namespace is null or namespace = $namespace)
    and last_exit_reason = 'OOMKilled'
    and last_exit_at between $since and $until
group by cluster, namespace, workload
order by kills desc, namespace asc, workload asc;
