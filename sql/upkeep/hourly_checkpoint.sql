-- Chooses the rows that a checkpoint within a day carries, in the tables carried_pods, carried_events and so on.
-- A workload that had trouble in the last hour keeps its whole history, so that an incident keeps its start and its
-- counts. Of everything else, only what is still current is kept. The variable `cut` is the checkpoint's time.
create temp macro in_last_hour(moment) as moment >= getvariable('cut') - interval 1 hour;

-- A recent removal is kept, since a second watcher may still deliver an older version of that object.
create temp macro is_current(removed_at) as coalesce(removed_at > getvariable('cut') - interval 10 minute, true);

create temp macro is_routine(type, reason) as type <> 'Warning' and reason in (
    'Scheduled', 'Pulling', 'Pulled', 'Created', 'Started', 'Killing', 'AddedInterface', 'SuccessfulCreate',
    'SuccessfulDelete', 'ScalingReplicaSet', 'Completed', 'SawCompletedJob', 'Pending', 'Running', 'Succeeded'
);

-- The objects that an Event of the last hour says something unusual about. Many healthy pods fail a first probe.
create temp table mentioned as
select namespace, object_name as name, bool_or(type = 'Warning' and reason <> 'Unhealthy') as was_warned
from _raw_events
where in_last_hour(coalesce(last_at, observed_at)) and is_routine(type, reason) is not true
group by namespace, object_name;

create temp table controller_lives as
select
    uid,
    kind,
    namespace,
    name,
    coalesce(max(owner_name) filter (where kind in ('ReplicaSet', 'Job', 'TaskRun')), name) as workload,
    -- Runs of the same work end each other's failures, and Jobs and ReplicaSets are compared with their predecessors.
    coalesce(
        max(if(kind in ('TaskRun', 'PipelineRun'), concat_ws(
            '/',
            coalesce(labels ->> '$."tekton.dev/pipeline"', labels ->> '$."tekton.dev/task"', _name_stem(name)),
            labels ->> '$."tekton.dev/pipelineTask"'
        ), null)),
        max(owner_name)
    ) as series,
    max(version_order) as last_version,
    _removed_at(deleted, version_order, origin, changed_at) as gone_at,
    arg_max(
        refusal is not null or deletion_requested_at is not null
        or (kind in ('Deployment', 'StatefulSet', 'DaemonSet') and coalesce(ready_replicas, 0) < desired_replicas),
        version_order
    ) as is_unsettled,
    arg_max(desired_replicas = 0, version_order) as is_scaled_to_zero,
    coalesce(max(version_order) filter (where not in_last_hour(observed_at)), 0) as version_an_hour_ago
from _raw_workloads
group by uid, kind, namespace, name;

create temp table pod_lives as
with lives as (
    select
        uid,
        namespace,
        name,
        coalesce(max(workload_name), name) as guessed_workload,
        max(owner_uid) as owner_uid,
        max(owner_kind) in ('ReplicaSet', 'StatefulSet', 'DaemonSet', 'ReplicationController') as is_replica,
        max(revision) as revision,
        max(node) as node,
        min(created_at) as created_at,
        max(version_order) as last_version,
        _removed_at(deleted, version_order, origin, changed_at) as gone_at,
        bool_or(phase = 'Succeeded') as has_succeeded,
        bool_or(pinned) as is_pinned,  -- only its first versions show that
        arg_max(
            deletion_requested_at is not null
            or (coalesce(phase, '') not in ('Succeeded', 'Failed') and ready is not true),
            version_order
        ) as is_unsettled,
        max(changed_at) filter (
            where restarts > 0 or phase = 'Failed' or waiting_reason not in ('ContainerCreating', 'PodInitializing')
            or coalesce(reason, disruption_reason, scheduling_message) is not null
        ) as trouble_at
    from _raw_pods
    group by uid, namespace, name
),

unwell_nodes as (
    select name from _raw_nodes
    group by name, uid
    having arg_max(ready <> 'True' or unschedulable or coalesce(pressure, '') <> '', version_order)
)

select
    lives.*,
    coalesce(controller_lives.workload, lives.guessed_workload) as workload,
    in_last_hour(lives.trouble_at)
    or (lives.gone_at is null and lives.is_unsettled and lives.created_at < getvariable('cut') - interval 2 minute)
    -- A replica that is deleted young may be part of a loop, although nothing in its status is wrong.
    or (lives.is_replica and in_last_hour(lives.gone_at) and lives.gone_at - lives.created_at <= interval 15 minute)
    or (not lives.has_succeeded and lives.node in (select unwell_nodes.name from unwell_nodes)) as is_in_trouble
from lives
left join controller_lives on lives.owner_uid = controller_lives.uid;

-- A workload that is gone, as a finished bare pod is, can have no further episode.
create temp table troubled as
with members as (
    select namespace, name, workload, gone_at, is_in_trouble from pod_lives
    union all
    select namespace, name, workload, gone_at, gone_at is null and is_unsettled as is_in_trouble from controller_lives
)

select namespace, workload
from members
left join mentioned using (namespace, name)
group by namespace, workload
having bool_or(is_in_trouble or was_warned) and bool_or(is_current(gone_at));

-- `from_version` is the oldest version to carry.
create temp table kept_pods as
with last_of_revision as (
    select uid, namespace, workload, gone_at from pod_lives
    where is_replica and gone_at is not null
    qualify row_number() over (partition by namespace, workload, revision order by gone_at desc, uid asc) = 1
),

whole as (
    select uid from pod_lives semi join troubled using (namespace, workload)
    union
    select uid from pod_lives
    where gone_at is null and (trouble_at is not null or is_unsettled or is_pinned)
    union
    select uid from pod_lives semi join mentioned using (namespace, name)
    where gone_at is null
    union
    -- These show until when a Service had pods.
    select uid from last_of_revision
    qualify row_number() over (partition by namespace, workload order by gone_at desc, uid asc) <= 2
)

select
    uid,
    pod_lives.namespace,
    pod_lives.name,
    pod_lives.owner_uid,
    pod_lives.gone_at,
    if(whole.uid is null, pod_lives.last_version, 0) as from_version
from pod_lives
left join whole using (uid)
where whole.uid is not null or is_current(pod_lives.gone_at);

create temp table kept_controllers as
select
    uid,
    namespace,
    name,
    troubled.workload is not null as is_troubled,
    case
        when is_troubled then 0
        when kind in ('ReplicaSet', 'Job', 'TaskRun', 'PipelineRun') then last_version
        when is_scaled_to_zero then 0  -- whether it served before decides how bad its empty Service is
        else version_an_hour_ago  -- two managers may be undoing each other's edits
    end as from_version
from controller_lives
left join troubled using (namespace, workload)
qualify
    is_troubled
    or is_current(gone_at)
    or uid in (select kept_pods.owner_uid from kept_pods)
    or (
        series is not null
        and row_number() over (partition by kind, namespace, series order by last_version desc, uid asc) <= 20
    );

create temp view carried_pods as
select _raw_pods.* from _raw_pods
semi join kept_pods on _raw_pods.uid = kept_pods.uid and _raw_pods.version_order >= kept_pods.from_version;

create temp view carried_workloads as
select _raw_workloads.* from _raw_workloads
semi join kept_controllers
    on _raw_workloads.uid = kept_controllers.uid and _raw_workloads.version_order >= kept_controllers.from_version;

create temp table kept_events as
with left_out as (
    select namespace, name from pod_lives
    except
    select namespace, name from kept_pods
),

-- Where only Events are recorded, those of a pod's controller say who made it.
unusual as (
    select namespace, name, unnest([name, _name_stem(name)]) as object_name
    from mentioned
    anti join left_out using (namespace, name)
),

histories as (
    select namespace, name as object_name, gone_at is null as is_alive from kept_pods
    where from_version = 0
    union all
    select namespace, name as object_name, false as is_alive from kept_controllers
    where is_troubled
    union all
    select namespace, object_name, true as is_alive from unusual
)

select _raw_events.uid
from _raw_events
inner join histories using (namespace, object_name)
where histories.is_alive or is_routine(_raw_events.type, _raw_events.reason) is not true
union
select uid from _raw_events
where
    object_kind = 'Node'
    or (object_kind = 'Service' and type = 'Warning')  -- only this shows that a load balancer is not merely slow
    or (namespace is null and in_last_hour(coalesce(last_at, observed_at)))
union
-- One Event of each sort shows which components the cluster has, such as an autoscaler.
select arg_max(uid, (version_order, uid)) as uid from _raw_events
group by source, reason;

-- The detectors read only an Event's columns.
create temp view carried_events as
select * replace (null::varchar as object) from _raw_events semi join kept_events using (uid);

-- Most versions of a node only renew its heartbeat.
create temp view carried_nodes as
with contents as (
    select
        uid,
        version_order,
        max(hash(
            deleted, labels, taints, allocatable, unschedulable, ready, ready_changed_at, ready_message, pressure,
            managers
        )) as content
    from _raw_nodes
    group by uid, version_order
),

steps as (
    select uid, version_order from contents
    window history as (partition by uid order by version_order)
    qualify content is distinct from lag(content) over history or lead(content) over history is null
)

select * from _raw_nodes semi join steps using (uid, version_order);

-- Of the kinds that controllers rewrite all the time, the last hour and the version before it are kept. EndpointSlices
-- change with every pod, and keep less. Other kinds change only when they are edited, and keep everything.
create temp view carried_objects as
with kept as (
    select
        uid,
        coalesce(case
            when kind = 'EndpointSlice' then max(version_order)
            when kind in ('Lease', 'HorizontalPodAutoscaler', 'ResourceQuota', 'PodDisruptionBudget')
                then max(version_order) filter (where not deleted and not in_last_hour(observed_at))
        end, 0) as from_version
    from _raw_objects
    group by uid, kind
    having kind <> 'EndpointSlice' or is_current(_removed_at(deleted, version_order, origin, changed_at))
)

select _raw_objects.* from _raw_objects
semi join kept on _raw_objects.uid = kept.uid and _raw_objects.version_order >= kept.from_version;
