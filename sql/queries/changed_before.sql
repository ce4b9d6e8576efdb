-- What changed just before this time: rollouts, scaling, and nodes' health, cordons and taints?
-- $time: the moment; by default the end of the data
-- $minutes = 15: how far back to look
with replicas as (
    select
        cluster,
        changed_at,
        created_at,
        namespace,
        kind,
        name,
        desired_replicas,
        lag(desired_replicas) over (partition by cluster, uid order by version_order) as earlier
    from workload_versions
    where kind in ('ReplicaSet', 'StatefulSet', 'DaemonSet') and not deleted
),

node_states as (
    select
        cluster,
        changed_at,
        created_at,
        name,
        uid,
        version_order,
        if(deleted, 'removed', concat_ws(
            ', ',
            if(ready = 'True', 'ready', 'not ready'),
            if(unschedulable, 'cordoned', null),
            pressure,
            'taints ' || nullif(array_to_string(list_sort(list_distinct(taints ->> '$[*].key')), ' '), '')
        )) as state
    from node_versions
),

changes as (
    select
        cluster,
        if(earlier is null, created_at, changed_at) as moment,
        concat_ws('/', namespace, kind, name) as object,
        if(
            earlier is null,
            concat('created, wants ', desired_replicas),
            concat('scaled from ', earlier, ' to ', desired_replicas)
        ) as change
    from replicas
    where earlier is distinct from desired_replicas
    union all
    select
        cluster,
        if(earlier is null, created_at, changed_at) as moment,
        'Node/' || name as object,
        if(earlier is null, 'joined', state) as change
    from (select *, lag(state) over (partition by cluster, uid order by version_order) as earlier from node_states)
    where earlier is distinct from state
)

select distinct cluster, moment as changed_at, object, change
from changes
where moment between $time - to_minutes($minutes) and $time
order by moment desc, object asc, change asc;
