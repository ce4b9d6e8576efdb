-- The namespaces in which `failures.sql` can find a run. The JSON of a run is not read if an Event reports its success.
with outcomes as (
    select namespace, object_uid as uid, reason in ('Completed', 'Succeeded') as succeeded
    from _raw_events
    where
        _rarely(object_kind in ('Job', 'TaskRun', 'PipelineRun'))
        and reason in (
            'BackoffLimitExceeded', 'DeadlineExceeded', 'PodFailurePolicy', 'FailedIndexes',
            'MaxFailedIndexesExceeded', 'Completed', 'Failed', 'Succeeded'
        )
),

undecided as (
    select owners.uid from owners
    anti join outcomes on owners.uid = outcomes.uid and outcomes.succeeded
    where owners.kind in ('Job', 'TaskRun', 'PipelineRun')
)

select namespace from outcomes
where not succeeded
union
select namespace from _raw_workloads
semi join undecided using (uid)
where _rarely(kind in ('Job', 'TaskRun', 'PipelineRun'))
group by namespace
having bool_or(regexp_matches(object, '(Failed|FailureTarget|False|ExceededResourceQuota)"'));
