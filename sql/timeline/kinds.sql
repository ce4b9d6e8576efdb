-- What a name stands for when no kind was given: a pod if there is one, otherwise the topmost controller.
-- Events count only with $mentioned, since their files are not sorted by the object's name.
with candidates as (
    select kind, 0 as distance from _raw_pods
    where namespace = $namespace and name = $name
    union all
    select kind, if(owner_kind is null, 1, 2) as distance from _raw_workloads
    where namespace = $namespace and name = $name
    union all
    select object_kind as kind, if(object_kind = 'Pod', 3, 4) as distance from _raw_events
    where $mentioned and namespace = $namespace and object_name = $name
)

select kind from candidates
order by distance, kind
limit 1;
