-- What was on this node at this time?
-- $node!: the node's name
-- $time: the moment; by default the end of the data
select
    cluster,
    namespace,
    name as pod,
    if(deletion_requested_at is null, phase, 'Terminating') as state,
    cpu_request_millis,
    memory_request_bytes // 1048576 as memory_request_mib
from pods_at($time)
where node = $node and phase not in ('Succeeded', 'Failed')
order by cpu_request_millis desc, namespace asc, pod asc;
