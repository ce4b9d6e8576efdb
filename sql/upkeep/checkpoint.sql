-- The last row of each object in $raw_table that is alive at $midnight. Recent deletes are carried too, since a second
-- watcher may deliver an older version of the same object just after midnight.
with kept as (
    select uid, max(version_order) as version_order
    from query_table($raw_table)
    group by uid
    having coalesce(_removed_at(deleted, version_order, origin, changed_at) > $midnight - interval 10 minute, true)
)

select uid, version_order, deleted, origin, observed_at
from query_table($raw_table)
semi join kept using (uid, version_order)
qualify row_number() over (partition by uid order by deleted desc, _preference(origin, changed_at), observed_at) = 1;
