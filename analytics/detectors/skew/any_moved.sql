-- Whether one of a workload's pods left a node other than $node between two moments.
select distinct 1 as found from window_pods
where
    namespace = $namespace
    and workload_kind = $kind
    and workload_name = $name
    and node <> $node
    and ended_at between $since and $until;
