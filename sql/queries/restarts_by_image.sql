-- Which images restart most?
-- $namespace: only this namespace
-- A pod counts under its first container's image, with all the restarts of its life.
select
    cluster,
    image,
    sum(restarts) as restarts_in_all,
    count(*) as pods,
    mode(last_exit_reason) as usual_reason,
    mode(last_exit_code) as usual_exit_code
from pods
where
    ($namespace is null or namespace = $namespace)
    and restarts > 0
    and created_at <= $until
    and coalesce(removed_at >= $since, true)
group by cluster, image
order by restarts_in_all desc, image asc;
