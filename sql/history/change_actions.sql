-- Which actions the window can hold, and on which kinds and names.
select action, list(distinct kind order by kind) as kinds, list(distinct name) as names
from (
    select if(previous_order is null, 'created', 'changed') as action, kind, name from change_candidates
    union all
    select 'deleted' as action, kind, name from change_versions
    where deleted or deletion_requested_at is not null
)
group by action;
