-- Who lost pods to evictions, preemptions and kubelets' refusals?
-- $namespace: only this namespace
select
    cluster,
    namespace,
    workload_kind || '/' || workload_name as workload,
    coalesce(disruption_reason, reason) as how,
    count(*) as pods,
    count(distinct node) as nodes,
    max(coalesce(disrupted_at, finished_at)) as last_lost_at
from pods
where
    ($namespace is null or namespace = $namespace)
    and (disruption_reason is not null or (phase = 'Failed' and reason is not null))
    and coalesce(disrupted_at, finished_at) between $since and $until
group by cluster, namespace, workload, how
order by pods desc, namespace asc, workload asc, how asc;
