-- The kinds that the window has rows of. The large tables hold one kind each, so only their first row is read.
select kind from _raw_workloads
union
select kind from _raw_objects
union
select 'Event' as kind
where exists (from _raw_events)
union
select 'Pod' as kind
where exists (from _raw_pods)
union
select 'Node' as kind
where exists (from _raw_nodes);
