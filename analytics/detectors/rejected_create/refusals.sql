-- One row per refusal that an Event or a ReplicaSet's condition reports, with what became of the owner since.
with reported as (
    select
        namespace,
        object_kind as kind,
        object_name as name,
        max(object_uid) as object_uid,
        reason,
        max(source) as source,
        arg_max(message, (last_at, version_order)) as message,
        min(first_at) as first_at,
        max(last_at) as last_at,
        max(occurrences) as occurrences
    from _raw_events
    anti join _printed_twins() using (cluster, uid)
    where
        _rarely(reason in ('FailedCreate', 'Failed', 'InternalError', 'ExceededResourceQuota'))
        and object_kind is not null
        and object_name is not null
        and (
            (reason = 'FailedCreate' and (object_kind <> 'CronJob' or contains(message, ' is forbidden: ')))
            or (object_kind = 'TaskRun' and (reason = 'ExceededResourceQuota' or regexp_matches(
                message,
                '(?i)failed to create (task run )?pod|pods? "[^"]+" is (invalid|forbidden)'
            )))
        )
    group by namespace, object_kind, object_name, uid, reason
),

conditions as (
    select
        namespace,
        kind,
        name,
        uid as object_uid,
        'ReplicaFailure' as reason,
        null as source,
        arg_max(refusal, version_order) as message,
        coalesce(refused_at, min(changed_at)) as first_at,
        greatest(refused_at, max(changed_at)) as last_at,
        0 as occurrences
    from _raw_workloads
    where refusal is not null and kind = 'ReplicaSet'
    group by namespace, kind, name, uid, refused_at
),

reports as (
    select * from reported
    union all
    select * from conditions
),

named_owners as (
    select * from owners
    where name in (select name from reports)
),

newest_owners as (
    select namespace, kind, name, uid from named_owners
    qualify row_number() over (partition by namespace, kind, name order by created_at desc) = 1
),

-- An owner may be deleted and made again under its name, so the name decides only where the uid is not on record.
refusals as (
    select reports.*, coalesce(named_owners.uid, newest_owners.uid) as owner_uid
    from reports
    left join newest_owners using (namespace, kind, name)
    left join named_owners on reports.object_uid = named_owners.uid
),

successes as (
    select namespace, owner_kind as kind, owner_name as name, created_at from window_pods
    where owner_name in (select name from refusals)
    union all
    -- A table of pods shows no owners, and Events may be all that is left of a pod. Its name still gives its owner.
    select refusals.namespace, refusals.kind, refusals.name, pod.created_at
    from (
        select namespace, name, created_at from window_pods
        where owner_name is null
        union all
        select namespace, name, created_at from pods_from_events
    ) as pod
    inner join refusals on pod.namespace = refusals.namespace and _name_stem(pod.name) = refusals.name
    where refusals.kind <> 'Pod'
    union all
    select namespace, 'Pod' as kind, name, created_at from window_pods
    where name in (select name from refusals)
    union all
    select namespace, object_kind as kind, object_name as name, last_at as created_at from _raw_events
    where reason = 'SuccessfulCreate' and object_name in (select name from refusals)
),

-- The lack of a ReplicaFailure condition proves something only in a status that was recorded whole.
whole_statuses as (
    select uid from _raw_workloads
    where namespace in (select namespace from reports) and name in (select name from reports) and kind = 'ReplicaSet'
    group by uid
    having bool_or(refusal is not null or contains(object, '"observedGeneration"'))
),

siblings as (
    select namespace, workload_name, owner_uid, created_at, ended_at from window_pods
    where (namespace, workload_name) in (select (namespace, workload_name) from named_owners)
)

select
    refusals.*,
    if(refusals.kind = 'ReplicaSet', _deployment_of(refusals.name), null) as deployment,
    coalesce(named_owners.workload_kind, if(deployment is null, refusals.kind, 'Deployment')) as workload_kind,
    coalesce(named_owners.workload_name, deployment, refusals.name) as workload_name,
    named_owners.desired_replicas,
    named_owners.ended_at as owner_ended_at,
    if(named_owners.uid in (select uid from whole_statuses), named_owners.refusal is not null, null) as still_refused,
    successes.created_at as succeeded_at,
    (refusals.namespace, refusals.kind, refusals.name, refusals.last_at) in (
        select (namespace, kind, name, created_at) from successes
    ) as succeeded_meanwhile,
    exists (
        from successes as early
        where
            (early.namespace, early.kind, early.name) = (refusals.namespace, refusals.kind, refusals.name)
            and early.created_at between refusals.first_at and refusals.first_at + interval 1 minute
    ) as succeeded_soon,
    named_owners.desired_replicas <= (
        select count(*) from siblings
        where siblings.owner_uid = named_owners.uid and siblings.ended_at is null
    ) as satisfied,
    (
        select max(siblings.created_at) from siblings
        where siblings.owner_uid = named_owners.uid and siblings.created_at <= refusals.last_at
    ) as progressed_at,
    -- The earlier revisions still have every pod that the Deployment wants, so none of theirs is making room.
    (
        select max(deployments.desired_replicas) from owners as deployments
        where
            deployments.kind = 'Deployment'
            and deployments.namespace = refusals.namespace
            and deployments.name = named_owners.workload_name
            and deployments.ended_at is null
    ) <= (
        select count(*) from siblings
        where
            siblings.namespace = refusals.namespace
            and siblings.workload_name = named_owners.workload_name
            and siblings.owner_uid <> named_owners.uid
            and siblings.ended_at is null
    ) as keeps_old_pods,
    -- Pods of an earlier revision were still there; or, in a dump taken afterwards, their ReplicaSet is.
    refusals.kind = 'ReplicaSet' and (exists (
        from siblings
        where
            siblings.namespace = refusals.namespace
            and siblings.workload_name = named_owners.workload_name
            and siblings.owner_uid <> named_owners.uid
            and siblings.created_at < refusals.first_at
            and coalesce(siblings.ended_at > refusals.first_at, true)
    ) or named_owners.refusal is null and refusals.first_at < named_owners.created_at + interval 5 minute and exists (
        from owners
        where
            owners.namespace = refusals.namespace
            and owners.workload_name = named_owners.workload_name
            and owners.kind = 'ReplicaSet'
            and owners.created_at < named_owners.created_at
    )) as rolling
from refusals
left join named_owners on refusals.owner_uid = named_owners.uid
asof left join successes
    on
        refusals.namespace = successes.namespace
        and refusals.kind = successes.kind
        and refusals.name = successes.name
        and refusals.last_at < successes.created_at
order by refusals.namespace, refusals.name, refusals.last_at, refusals.message;
