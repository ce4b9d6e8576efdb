-- Each moment at which a placed pod became ready, not ready or failing. A container fails while it waits for a reason
-- other than a normal start.
with conditions as (
    select
        target,
        uid,
        version_order,
        ready,
        ready_changed_at,
        changed_at,
        last_exit_at,
        case
            when ready then 'Ready'
            when waiting_reason not in ('ContainerCreating', 'PodInitializing') then 'Failing'
            when phase = 'Running' then 'Not ready'
            else 'Starting'
        end as state,
        if(state = 'Failing', waiting_reason, '') as detail
    from traced_pods
    -- A table that kubectl printed without `-o wide` shows that a pod was placed, but not where.
    where origin <> 'inferred' and (node is not null or scheduled_at is not null) and phase in ('Pending', 'Running')
),

steps as (
    select *, lag(ready) over life as was_ready, lag(state || detail) over life as earlier
    from conditions
    window life as (partition by target, uid order by version_order)
)

select
    target,
    uid,
    version_order,
    state,
    detail,
    last_exit_at is not null as has_exited,
    case
        when (ready is distinct from was_ready) then coalesce(ready_changed_at, changed_at)
        when detail = 'CrashLoopBackOff' then coalesce(last_exit_at, changed_at)
        else changed_at
    end as since
from steps
where state || detail is distinct from earlier;
