-- The objects of this name; with $nearly, also those of a similar one. With $mentioned, also those that only pods or
-- Events in $namespace name, which is costly: these are the large tables, and are sorted by their own names.
with named_pods as not materialized (
    select * from _raw_pods
    where $mentioned and ($namespace is null or namespace = $namespace)
),

named_events as not materialized (
    select * from _raw_events
    where $mentioned and ($namespace is null or namespace = $namespace)
),

-- Files are sorted by namespace first, so a name alone would not let DuckDB skip any part of them. Nor would a
-- condition with two `or`.
workloads_in_reach as not materialized (
    select * from _raw_workloads
    where if($mentioned or $namespace is null, true, namespace = $namespace)
),

known as (
    select namespace, kind, name from _raw_pods
    where name = $name and if($mentioned or $namespace is null, true, namespace = $namespace)
    union all
    select namespace, kind, name from workloads_in_reach
    union all
    select namespace, owner_kind as kind, owner_name as name from _raw_workloads
    where $mentioned
    union all
    select namespace, kind, name from _raw_nodes
    union all
    select namespace, kind, name from _raw_objects
    union all
    select namespace, kind, name from named_pods
    union all
    select namespace, workload_kind as kind, workload_name as name from named_pods
    union all
    select namespace, owner_kind as kind, owner_name as name from named_pods
    union all
    select namespace, object_kind as kind, object_name as name from named_events
    union all
    select null as namespace, 'Node' as kind, node as name from named_pods
    union all
    select null as namespace, 'Namespace' as kind, named_pods.namespace as name from named_pods
    union all
    select null as namespace, 'Namespace' as kind, named_events.namespace as name from named_events
    union all
    select null as namespace, 'Namespace' as kind, workloads.namespace as name from workloads_in_reach as workloads
    union all
    -- A pod that was refused is named only in a message.
    select namespace, 'Pod' as kind, $name as name from named_events  -- noqa: AL09
    where contains(message, '"' || $name || '" is ')
),

candidates as materialized (
    select distinct namespace, kind, name from known
    where kind is not null and (name = $name or $nearly)
)

select namespace, kind, name
from candidates
where name = $name or contains(name, $name) or jaro_similarity(name, $name) > 0.7 or levenshtein(name, $name) <= 2
order by jaro_similarity(name, $name) desc, name asc, namespace asc, kind asc
limit 2000;
