-- Pods that are known only from Events about them: in an exporter's archive, or gone before a dump was taken.
-- Such pods are rare where pods are recorded, so their names are found before other columns of Events are read.
with unseen as materialized (
    select namespace, name
    from (
        select distinct namespace, object_name as name from _raw_events
        where object_kind = 'Pod' and object_name is not null
    )
    anti join window_pods using (namespace, name)
),

reported as (
    select
        namespace,
        object_name as name,
        min(first_at) as first_at,
        max(last_at) as last_at,
        min(first_at) filter (where reason = 'FailedScheduling') as waiting_since,
        max(last_at) filter (where reason = 'FailedScheduling') as last_refused_at,
        -- A kubelet's later Events also prove that the pod was placed, in case the Scheduled Event is missing.
        max(last_at) filter (where reason = 'Scheduled') as scheduled_at,
        max(last_at) filter (where reason in ('Scheduled', 'Pulling', 'Pulled', 'Created', 'Started'))
            as last_placed_at,
        max(regexp_extract(message, ' to (\S+)$', 1)) filter (where reason = 'Scheduled') as scheduled_node,
        max(host) filter (where source = 'kubelet') as kubelet_node,
        bool_or(reason = 'Started') as started,
        bool_or(reason = 'NodeNotReady') as node_went_down,
        arg_max(reason, last_at) filter (where _is_loss(reason, message)) as loss_reason,
        max(last_at) filter (where _is_loss(reason, message)) as lost_at
    from _raw_events
    semi join (select namespace, name as object_name from unseen) using (namespace, object_name)
    where object_kind = 'Pod' and source is distinct from 'audit'
    group by namespace, object_name
),

announced as (
    select
        namespace,
        regexp_extract(message, '(?i)(?:Created pod:|create Pod) (\S+)', 1) as name,
        max(object_kind) as owner_kind,
        max(object_name) as owner_name,
        max(last_at) as created_at
    from _raw_events
    where reason = 'SuccessfulCreate' and namespace in (select namespace from reported)
    group by all
),

-- A controller's pods are named after it, so one SuccessfulCreate Event gives the owner of all its pods.
makers as (
    select namespace, owner_name, max(owner_kind) as owner_kind
    from (
        select namespace, owner_name, owner_kind from announced
        union all
        select namespace, name as owner_name, kind as owner_kind from owners
        where kind in ('ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job')
    )
    group by namespace, owner_name
),

owned as (
    select
        reported.*,
        coalesce(announced.created_at, reported.waiting_since, reported.scheduled_at) as created_at,
        coalesce(makers.owner_kind, if(_deployment_of(_name_stem(reported.name)) is null, null, 'ReplicaSet'))
            as owner_kind,
        _name_stem(reported.name) as owner_name
    from reported
    left join announced using (namespace, name)
    left join makers on reported.namespace = makers.namespace and _name_stem(reported.name) = makers.owner_name
)

select
    *,
    coalesce(scheduled_node, kubelet_node) as node,
    if(owner_kind = 'ReplicaSet', _deployment_of(owner_name), null) as deployment,
    if(deployment is null, coalesce(owner_kind, 'Pod'), 'Deployment') as workload_kind,
    coalesce(deployment, if(owner_kind is null, name, owner_name)) as workload_name
from owned;
