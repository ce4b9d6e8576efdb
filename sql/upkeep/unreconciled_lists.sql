-- Lists that have reached the lake through every partition, and whose deletes have not been inferred yet.
with lists as (
    select kind, namespace, until as listed_at, resource_version, version_order, objects
    from _raw_coverage
    where type = 'listed' and kind <> 'Event'
    group by kind, namespace, until, resource_version, version_order, objects
    having count(distinct part) >= max(parts)
),

reconciled as (
    select kind, namespace, max(until) as listed_at
    from _raw_coverage
    where type = 'reconciled'
    group by kind, namespace
)

select lists.*
from lists
left join reconciled on lists.kind = reconciled.kind and lists.namespace is not distinct from reconciled.namespace
where coalesce(lists.listed_at > reconciled.listed_at, true)
order by lists.listed_at;
