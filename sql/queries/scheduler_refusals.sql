-- Which reasons did the scheduler give, and for how many pods?
-- $namespace: only this namespace
select
    cluster,
    cause,
    count(distinct concat(namespace, '/', pod)) as pods,
    count(distinct namespace) as namespaces,
    max(nodes) as most_nodes,
    max(last_at) as last_at
from scheduling_failures
where ($namespace is null or namespace = $namespace) and last_at >= $since and first_at <= $until
group by cluster, cause
order by pods desc, cause asc;
