-- Each period in which a Service selects no pod, no ready pod, or only pods that do not declare one of its ports.
with spans as (
    select uid, since, until, 1 as specs, 0 as pods, 0 as ready, 0 as fitting from service_specs
    union all
    select
        spec.uid,
        greatest(spec.since, pod.since) as since,
        least(spec.until, pod.until) as until,
        0 as specs,
        1 as pods,
        (pod.is_ready or spec.publishes_unready)::integer as ready,
        coalesce(list_has_all(template_containers.declared, spec.target_ports), false)::integer as fitting
    from service_specs as spec
    inner join selections using (spec_id)
    inner join pod_states as pod using (labels_id)
    inner join template_containers using (template_id)
),

edges as (
    select spans.*, unnest([spans.since, spans.until]) as moment, unnest([1, -1]) as sign
    from spans
    where spans.until is null or spans.since < spans.until
),

totals as (
    select
        uid,
        moment,
        sum(sum(sign * specs)) over history > 0 as is_present,
        sum(sum(sign * pods)) over history > 0 as has_pods,
        sum(sum(sign * ready)) over history > 0 as has_ready,
        sum(sum(sign * fitting)) over history > 0 as has_fitting
    from edges
    where moment is not null
    group by uid, moment
    window history as (partition by uid order by moment)
),

states as (
    select
        uid,
        moment,
        unnest(['no_pods', 'unready', 'ports']) as problem,
        unnest([is_present and not has_pods, has_pods and not has_ready, has_pods and not has_fitting]) as holds
    from totals
),

changes as (
    select * from states
    qualify holds is distinct from lag(holds) over (partition by uid, problem order by moment)
),

periods as (
    select uid, problem, moment as since, lead(moment) over (partition by uid, problem order by moment) as until
    from changes
    qualify holds and (until is null or (until > $start and until - since >= $shortest))
)

select
    periods.*,
    spec.namespace,
    spec.name,
    arg_max(spec.object, spec.spec_id) as object
from periods
inner join service_specs as spec on periods.uid = spec.uid and (periods.until is null or periods.until > spec.since)
group by all
order by all;
