-- The placements of each group that at some point had most of its running units on one node, once per such node.
-- A unit is a replica, or all pods of one PipelineRun on a node: those share it by design.
-- With $nodes and their $zones, it is the zone that counts, and `node` holds that; `host` is always the node.
with zones as (
    select unnest($nodes::varchar[]) as host, unnest($zones::varchar[]) as zone
),

-- A pasted row shows no owner. There an affinity assistant stands for its run, or else a task pod's name gives the run.
named_runs as (
    select
        uid,
        starts_with(name, 'affinity-assistant-') as is_assistant,
        if(is_assistant, name, regexp_extract(name, '^(.+?-[b-df-hj-np-tv-xz24-9]{5})-.+-pod$', 1)) as run
    from window_pods
    where starts_with(uid, 'hash-') and workload_kind in ('Pod', 'StatefulSet', 'TaskRun') and run <> ''
    qualify is_assistant = bool_or(is_assistant) over (partition by namespace)
),

owned as (
    select
        window_pods.* replace (
            if(named_runs.run is null, window_pods.workload_kind, 'PipelineRun') as workload_kind,
            coalesce(named_runs.run, window_pods.workload_name) as workload_name
        )
    from window_pods
    left join named_runs using (uid)
),

placed as (
    select
        namespace,
        if(workload_kind = 'PipelineRun', 'Namespace', workload_kind) as workload_kind,
        if(workload_kind = 'PipelineRun', namespace, workload_name) as workload_name,
        if(workload_kind = 'PipelineRun', workload_name, name) as unit,
        if(workload_kind = 'PipelineRun', '', uid) as incarnation,
        coalesce(zones.zone, node) as node,
        owned.node as host,
        name,
        uid,
        placed_at,
        coalesce(ended_at, $pods_end) as until
    from owned
    left join zones on owned.node = zones.host
    where
        placed_at is not null
        and owned.node is not null
        and not pinned
        -- A pod shows that it is pinned only in its first versions, which a dump or a checkpoint lacks.
        and coalesce(owner_uid not in (
            select owners.uid from owners
            where owners.pinned_node is not null
        ), true)
        and (len($nodes::varchar[]) = 0 or workload_kind in ('Deployment', 'StatefulSet'))
        and workload_kind not in ('Pod', 'DaemonSet', 'TaskRun')
        -- A pod that its kubelet refused never ran there.
        and (reason is null or started_at is not null)
),

counted as (
    select
        namespace,
        workload_kind,
        workload_name,
        node,
        count(*) as ever_placed,
        count(distinct unit) filter (where placed_at < $since and until >= $pods_end) as staying
    from placed
    group by namespace, workload_kind, workload_name, node
),

-- The units that stayed on other nodes all the time from $since rule out most piles.
crowded as (
    select namespace, workload_kind, workload_name, node
    from counted
    qualify
        ever_placed >= $min_units
        and ever_placed >= $min_share
        * (ever_placed - staying + sum(staying) over (partition by namespace, workload_kind, workload_name))
),

units as (
    select
        namespace,
        workload_kind,
        workload_name,
        unit,
        node,
        max(host) as host,
        min(placed_at) as placed_at,
        max(until) as until,
        -- A run's first pod chooses the node; with an affinity assistant the others only follow.
        arg_min({ name: name, uid: uid }, (placed_at, not starts_with(name, 'affinity-assistant-'), name)) as first_pod,
        arg_max({ name: name, uid: uid }, (placed_at, name)) as last_pod
    from placed
    semi join crowded using (namespace, workload_kind, workload_name)
    group by namespace, workload_kind, workload_name, unit, incarnation, node
),

steps as (
    select namespace, workload_kind, workload_name, node, placed_at as moment, 1 as step from units
    union all
    select namespace, workload_kind, workload_name, node, until as moment, -1 as step from units
),

levels as (
    select
        *,
        sum(step) over (partition by namespace, workload_kind, workload_name, node order by moment) as on_node,
        sum(step) over (partition by namespace, workload_kind, workload_name order by moment) as in_all
    from steps
),

-- The moments at which a group was small enough for one node to hold most of it.
totals as (
    select namespace, workload_kind, workload_name, moment, in_all
    from levels
    qualify
        in_all >= $min_units
        and $min_share * in_all <= max(on_node) over (partition by namespace, workload_kind, workload_name)
),

-- A pile also forms when units leave the other nodes, as at the end of a rollout, so each moment is tried on each node.
piles as (
    select distinct namespace, workload_kind, workload_name, node as pile_node
    from (
        select totals.*, crowded.node from totals
        inner join crowded using (namespace, workload_kind, workload_name)
    ) as tried
    asof inner join levels using (namespace, workload_kind, workload_name, node, moment)
    where levels.on_node >= $min_units and levels.on_node >= $min_share * tried.in_all
)

select units.*, piles.pile_node
from units
inner join piles using (namespace, workload_kind, workload_name)
order by units.placed_at, units.unit;
