-- Which actions the window can hold, and on which kinds.
select action, list(distinct kind order by kind) as kinds
from (
    select if(previous_order is null, 'created', 'changed') as action, kind from change_candidates
    union all
    select 'deleted' as action, kind from change_versions
    where deleted or deletion_requested_at is not null
)
group by action;
