-- Which Warning Events were most frequent?
-- $namespace: only this namespace
-- $rows = 20: how many to show
select
    cluster,
    namespace,
    reason,
    sum(occurrences) as occurrences_at_least,
    count(distinct concat(object_kind, '/', object_name)) as objects,
    arg_max(message, (last_at, name)) as last_message
from events
where type = 'Warning' and ($namespace is null or namespace = $namespace) and last_at >= $since and first_at <= $until
group by cluster, namespace, reason
order by occurrences_at_least desc, namespace asc, reason asc
limit $rows;
