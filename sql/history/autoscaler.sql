select count(*) > 0 as seen
from (
    select 1 from _raw_events
    where source in ('cluster-autoscaler', 'karpenter') or reason in ('TriggeredScaleUp', 'NotTriggerScaleUp')
    limit 1
);
