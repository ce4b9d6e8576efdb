select count(*) > 0 as seen
from _raw_events
where source in ('cluster-autoscaler', 'karpenter') or reason in ('TriggeredScaleUp', 'NotTriggerScaleUp');
