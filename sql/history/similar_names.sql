-- The objects that someone who typed this name may have meant: the same name elsewhere, or nearly the same here.
with known as (
    select distinct namespace, name from _raw_pods
    union
    select distinct namespace, workload_name as name from _raw_pods
    union
    select distinct 'node' as namespace, name from _raw_nodes
)

select namespace || '/' || name as path
from known
where
    name = $name and namespace <> $namespace
    or name <> $name and namespace = $namespace and (
        starts_with(name, $name) or jaro_winkler_similarity(name, $name) > 0.92
    )
order by jaro_winkler_similarity(name, $name) desc, path
limit 3;
