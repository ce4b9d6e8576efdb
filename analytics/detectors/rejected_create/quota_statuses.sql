-- Each status that a ResourceQuota has had. `until` is null for the one that it has at the end of the window.
with versions as (
    select
        namespace,
        name,
        uid,
        version_order,
        deleted,
        min(created_at) as created_at,
        arg_min(changed_at, _preference(origin, changed_at)) as changed_at,
        arg_min(object ->> '$.status', _preference(origin, changed_at)) as status
    from _raw_objects
    where kind = 'ResourceQuota'
    group by namespace, name, uid, version_order, deleted
),

dated as (
    select *, max(changed_at) over (partition by uid order by version_order, deleted) as since
    from versions
)

select
    namespace,
    name,
    created_at,
    status,
    since,
    lead(since) over (partition by uid order by version_order, deleted) as until
from dated
qualify not deleted and status is not null;
