select namespace, name, arg_max(object, version_order) as object
from _raw_workloads
where kind = 'PipelineRun' and name in (select unnest($names::varchar[]))
group by namespace, name;
