-- The labels and footprint of each pod that was alive at one of $moments.
create or replace temp table residents as
with moments as (
    select unnest($moments::timestamptz[]) as moment
),

wanted as (
    select lives.*
    from lives
    asof inner join moments on coalesce(lives.created_at, '-infinity') <= moments.moment
    where coalesce(lives.left_at > moments.moment, true)
),

traits as (
    select uid, arg_max(labels, version_order) as labels, arg_max(footprint, version_order) as footprint
    from _raw_pods
    semi join wanted using (uid)
    group by uid
)

select
    wanted.namespace,
    wanted.name,
    wanted.uid,
    wanted.node,
    wanted.created_at,
    wanted.placed_at,
    wanted.left_at,
    wanted.deletion_requested_at,
    traits.labels,
    traits.footprint
from wanted
inner join traits using (uid)
order by wanted.namespace, wanted.name;
