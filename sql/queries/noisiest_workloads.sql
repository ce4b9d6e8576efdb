-- Which workloads made the most pods?
-- $rows = 20: how many to show
select
    cluster,
    namespace,
    workload_kind || '/' || workload_name as workload,
    count(*) as created,
    count(*) filter (where phase = 'Succeeded') as succeeded,
    count(*) filter (where phase = 'Failed') as failed,
    count(disruption_reason) as disrupted
from pods
where created_at between $since and $until
group by cluster, namespace, workload
order by created desc, namespace asc, workload asc
limit $rows;
