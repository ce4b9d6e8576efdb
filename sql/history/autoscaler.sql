select
    exists (
        select 1 from _raw_events
        where _rarely(source in ('cluster-autoscaler', 'karpenter'))
    )
    or exists (
        select 1 from _raw_events
        where _rarely(reason in ('TriggeredScaleUp', 'NotTriggerScaleUp'))
    ) as seen;
