-- One row per pod that waited for a node for at least $min_wait, or that still waits.
with seen as (
    select
        namespace,
        workload_kind,
        workload_name,
        name,
        uid,
        revision,
        coalesce(created_at, last_seen_at) as waiting_since,
        least(placed_at, ended_at) is null as waiting,
        coalesce(least(placed_at, ended_at), $pods_end) as waited_until,
        placed_at is not null as placed,
        scheduling_message,
        -- A dump is dated by its newest timestamp, so a wait may have been far longer than it shows.
        if(waiting and scheduling_message is not null and exists (
            from _raw_coverage
            where type = 'imported' and kind = 'Pod' and source in ('list', 'object') and until >= $pods_end
        ), 'undated', null) as doubt
    from window_pods
    -- A pinned pod's PodScheduled condition is written by its kubelet, which may come late.
    where
        not pinned
        and (scheduling_message is not null or not $audited)
        and owner_kind is distinct from 'Node'
        and (node is null or scheduling_message is not null or uid not in (
            select window_pods.uid
            from window_pods
            inner join owners on window_pods.owner_uid = owners.uid
            where owners.pinned_node is not null
        ))
),

deletions as (
    select namespace, regexp_extract(message, '(?i)(?:Deleted pod:|delete Pod) (\S+)', 1) as name, last_at
    from _raw_events
    where _rarely(reason = 'SuccessfulDelete')
),

reported as (
    select
        *,
        (
            select min(deletions.last_at) from deletions
            where
                deletions.namespace = pods_from_events.namespace
                and deletions.name = pods_from_events.name
                and deletions.last_at >= pods_from_events.last_refused_at - interval 1 second
        ) as deleted_at,
        coalesce(last_placed_at >= last_refused_at - interval 1 second, false) as placed,
        -- Without Normal Events, nothing would show that a pod was placed.
        not exists (
            from _raw_events
            where type = 'Normal'
        ) as warnings_only
    from pods_from_events
    where waiting_since is not null
),

-- Where pods are recorded too, one that is not among them is gone. Otherwise silence ends the wait only after a
-- while, since the scheduler repeats itself as seldom as every half hour.
from_events as (
    select
        namespace,
        workload_kind,
        workload_name,
        name,
        null as uid,
        null as revision,
        waiting_since,
        not (placed or $pods_recorded or list_contains($listed_namespaces::text[], namespace))
        and deleted_at is null
        and last_refused_at > $data_end - $event_lag::interval as waiting,
        case
            when waiting and not warnings_only then $data_end
            when placed then coalesce(scheduled_at, last_refused_at)
            else greatest(deleted_at, last_refused_at)
        end as waited_until,
        placed,
        null as scheduling_message,
        if(warnings_only, 'warnings_only', null) as doubt
    from reported
),

waits as (
    select *
    from (
        select * from seen
        union all
        select * from from_events
    )
    where
        (waiting or waited_until >= $start or (uid is null and waited_until >= $start - $event_lag::interval))
        and (
            waited_until - waiting_since >= $min_wait
            -- A pod that no scheduler has refused yet is given a moment to be placed.
            or (waiting and (scheduling_message is not null or uid is null))
            or (waiting and waited_until - waiting_since >= interval 15 second)
        )
),

preempted as (
    select namespace, workload_name, ended_at as preempted_at from window_pods
    where starts_with(disruption_reason, 'Preemption')
    union all
    select namespace, workload_name, lost_at as preempted_at from pods_from_events
    where loss_reason = 'Preempted'
    union all
    -- A StatefulSet's pods reuse their names, so in a dump the Event is all that is left of the earlier pod.
    select namespace, _name_stem(object_name) as workload_name, last_at as preempted_at from _raw_events
    where reason = 'Preempted'
)

select
    waits.*,
    exists (
        from preempted
        where
            preempted.namespace = waits.namespace
            and preempted.workload_name = waits.workload_name
            and epoch(waits.waiting_since - preempted.preempted_at) between -5 and 120
    ) as displaced
from waits
order by waits.namespace, waits.name;
