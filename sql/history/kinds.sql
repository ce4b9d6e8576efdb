-- The kinds that the window has rows of, other than Pod and Node.
select kind from _raw_workloads
union
select kind from _raw_objects
union
select 'Event' as kind
where exists (from _raw_events);
