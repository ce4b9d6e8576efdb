select distinct kind, namespace, since, until, coalesce(detail, 'the versions went backwards') as reason
from coverage
where type in ('gap', 'reset')
order by since, kind, namespace;
