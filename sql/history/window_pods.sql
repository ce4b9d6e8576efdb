-- One narrow row per pod of the window. Every detector starts here, so the files are grouped only once.
select
    * exclude (
        cluster, labels, object, image, priority, cpu_request_millis, memory_request_bytes,
        disrupted_at, last_exit_reason, last_exit_code
    ),
    coalesce(scheduled_at, if(node is not null, created_at, null)) as placed_at,
    -- An inferred removal happened some time after the last sighting. The sighting is used, to avoid a false alarm.
    if(removal_inferred and removed_at is not null, last_seen_at, removed_at) as gone_at,
    least(finished_at, gone_at) as left_at,
    least(left_at, deletion_requested_at) as ended_at
from _pod_lifecycles;
