select
    namespace,
    name,
    uid,
    if(placed_at <= $moment, node, null) as node,
    labels,
    footprint,
    coalesce(deletion_requested_at <= $moment, false) as terminating
from residents
where coalesce(created_at <= $moment, true) and coalesce(left_at > $moment, true);
