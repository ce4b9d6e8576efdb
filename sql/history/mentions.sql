-- Whether Events are about this pod, and the last refusal to create a pod of its name.
select
    count(*) filter (where object_kind = 'Pod' and object_name = $name and source is distinct from 'audit') as events,
    arg_max(message, last_at) filter (where contains(message, '"' || $name || '" is ')) as refusal,
    max(last_at) filter (where contains(message, '"' || $name || '" is ')) as refused_at
from _raw_events
where namespace = $namespace;
