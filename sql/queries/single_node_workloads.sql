-- Which workloads had all their running replicas on one node at this time?
-- $time: the moment; by default the end of the data
select
    cluster,
    namespace,
    workload_kind || '/' || workload_name as workload,
    max(node) as only_node,
    count(*) as replicas
from pods_at($time)
where phase = 'Running' and deletion_requested_at is null and workload_kind in ('Deployment', 'StatefulSet')
group by cluster, namespace, workload
having count(*) > 1 and count(distinct node) = 1
order by replicas desc, namespace asc, workload asc;
