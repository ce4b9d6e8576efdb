-- The last version of some pods.
select namespace, name, arg_max(object, version_order) as object
from _raw_pods
where name in (select unnest($names::varchar[]))
group by namespace, name;
