-- Some nodes just before and after one change each. `names` limits the scan, since files are sorted by name.
with asked as (
    select unnest($uids::varchar[]) as uid, unnest($orders::bigint[]) as changed_in
)

select
    uid,
    changed_in,
    arg_max(object, version_order) filter (version_order < changed_in) as earlier,
    arg_max(object, version_order) as later
from _raw_nodes
inner join asked using (uid)
where name in (select unnest($names::varchar[])) and version_order <= changed_in
group by uid, changed_in;
