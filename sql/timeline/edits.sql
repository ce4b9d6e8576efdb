-- The versions of one object in which the parts at $paths changed. Only the subject's JSON is ever read.
with versions as (
    select
        uid,
        version_order,
        arg_min(changed_at, _preference(origin, changed_at)) as changed_at,
        any_value(json_extract(object, $paths::varchar[])::varchar[]) as parts
    from query_table($raw)
    where kind = $kind and name = $name and ($namespace is null or namespace = $namespace) and not deleted
    group by uid, version_order
),

steps as (
    select changed_at, lag(parts) over (partition by uid order by version_order) as old_parts, parts as new_parts
    from versions
)

select * from steps
where old_parts is not null and old_parts is distinct from new_parts and changed_at between $since and $until
order by changed_at desc
limit 1000;
