create view events as
select
    cluster,
    namespace,
    name,
    uid,
    object_kind,
    object_name,
    reason,
    max(object_uid) as object_uid,
    max(field_path) as field_path,
    max(type) as type,
    -- A combined Event overwrites its message each time.
    arg_max_null(message, version_order) as message,
    max(source) as source,
    max(host) as host,
    min(first_at) as first_at,
    max(last_at) as last_at,
    -- Each version holds the running total.
    max(occurrences) as occurrences,
    arg_max(object, version_order) as object
from _raw_events
group by cluster, namespace, name, uid, object_kind, object_name, reason;
