-- Which controllers were refused a pod, and why?
-- $namespace: only this namespace
select
    cluster,
    namespace,
    object_kind || '/' || object_name as owner,
    sum(occurrences) as refusals_at_least,
    max(last_at) as last_refused_at,
    arg_max(message, (last_at, reason = 'Failed', name)) as last_message
from events
where
    ($namespace is null or namespace = $namespace)
    and (
        reason in ('FailedCreate', 'ExceededResourceQuota')
        or (object_kind = 'TaskRun' and reason = 'Failed' and regexp_matches(message, 'is (invalid|forbidden)|webhook'))
    )
    and last_at >= $since
    and first_at <= $until
group by cluster, namespace, owner
order by namespace, owner;
