-- The signs of trouble in an excerpt that nothing in it shows to be over. A printed object has a uid made of a hash.
with printed_pods as (
    select * from pods
    where cluster = $cluster and starts_with(uid, 'hash-')
),

recoveries as (
    select namespace, name, true as is_ready, null as started_at from printed_pods
    where ready or phase = 'Succeeded'
    union all
    select namespace, object_name as name, false as is_ready, last_at as started_at from events
    where cluster = $cluster and reason in ('Started', 'SuccessfulCreate')
),

warnings as (
    select namespace, object_kind as kind, object_name as name, reason, coalesce(message, '') as message, last_at
    from events
    where
        cluster = $cluster
        and type = 'Warning'
        and object_name is not null
        and (starts_with(uid, 'hash-') or not $has_pods)
        and not exists (
            from recoveries
            where
                recoveries.namespace = events.namespace
                and recoveries.name = events.object_name
                -- A pod that is ready now may still fail a probe from time to time.
                and ((recoveries.is_ready and events.reason <> 'Unhealthy') or recoveries.started_at >= events.last_at)
        )
    qualify row_number() over (partition by namespace, object_kind, object_name order by last_at desc, reason) = 1
),

signs as (
    select * from warnings
    union all
    select namespace, 'Pod' as kind, name, coalesce(waiting_reason, phase) as reason, null as message, null as last_at
    from printed_pods
    anti join warnings using (namespace, name)
    where phase = 'Pending' or (phase = 'Running' and not ready)
)

select * from signs
order by last_at desc nulls first, namespace asc, name asc
limit $most;
