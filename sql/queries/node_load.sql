-- How much had pods requested on each node at this time?
-- $time: the moment; by default the end of the data
with requested as (
    select
        cluster,
        node,
        count(*) as pods,
        sum(cpu_request_millis) as cpu_millis,
        sum(memory_request_bytes) // 1048576 as memory_mib
    from pods_at($time)
    where phase not in ('Succeeded', 'Failed')
    group by cluster, node
)

select
    present.cluster,
    present.name as node,
    coalesce(requested.pods, 0) as pods,
    coalesce(requested.cpu_millis, 0) as cpu_request_millis,
    present.allocatable ->> 'cpu' as cpu_allocatable,
    coalesce(requested.memory_mib, 0) as memory_request_mib,
    present.allocatable ->> 'memory' as memory_allocatable
from nodes_at($time) as present
left join requested on present.cluster = requested.cluster and present.name = requested.node
order by cpu_request_millis desc, node asc;
