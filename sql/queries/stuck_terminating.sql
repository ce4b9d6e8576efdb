-- Which pods had been Terminating for long at this time?
-- $time: the moment; by default the end of the data
-- $minutes = 2: for at least this long
select
    cluster,
    namespace,
    workload_kind || '/' || workload_name as workload,
    node,
    count(*) as pods,
    min(deletion_requested_at) as oldest_since
from pods_at($time)
where deletion_requested_at <= $time - to_minutes($minutes)
group by cluster, namespace, workload, node
order by pods desc, namespace asc, workload asc, node asc;
