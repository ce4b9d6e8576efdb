-- The Events that name a ResourceQuota of these namespaces as refusing an object other than a pod.
select
    namespace,
    regexp_extract(message, 'exceeded quota: ([^, ]+)', 1) as name,
    last_at as refused_at,
    max(message) as refusal
from _raw_events
where
    type = 'Warning'
    and namespace in (select unnest($namespaces::varchar[]))
    and contains(message, 'exceeded quota: ')
    and not regexp_matches(message, 'pods? "')
    and last_at is not null
group by all
order by refused_at;
