-- The labels and readiness over time of all pods in $namespaces, or else of the pods that some Service ever selects.
-- Rows are sorted and compared by hashes, which is several times faster than by texts.
create or replace temp table pod_states as
with wanted as (
    select uid from _raw_pods
    where $namespaces::varchar[] is null and hash(namespace, labels) in (select selections.labels_id from selections)
    union all
    select uid from window_pods
    where namespace in (select unnest($namespaces::varchar[]))
),

sightings as (
    select
        uid,
        namespace,
        workload_kind,
        workload_name,
        labels,
        node,
        hash(uid) as pod_id,
        version_order,
        deleted,
        hash(deleted, if(deleted, '', resource_version)) as version_id,
        ports,
        _preference(origin, changed_at) as preference,
        hash(namespace, labels) as labels_id,
        hash(namespace, workload_kind, workload_name, coalesce(revision, labels)) as template_id,
        coalesce(ready, false) as is_ready,
        not deleted and deletion_requested_at is null and coalesce(phase, '') not in ('Succeeded', 'Failed') as is_live,
        hash(labels, node, is_ready, is_live) as state,
        changed_at,
        if(origin = 'watch', changed_at, least(changed_at, coalesce(ready_changed_at, created_at))) as first_at
    from _raw_pods
    semi join wanted using (uid)
    where $namespaces::varchar[] is null or _rarely(list_contains($namespaces::varchar[], namespace))
),

-- Of several sightings of one version, the best comes first.
versions as (
    select
        * exclude (version_id, preference, state, changed_at, first_at),
        if(row_number() over history = 1, first_at, changed_at) as since
    from sightings
    window history as (partition by pod_id order by version_order, deleted, version_id, preference)
    qualify state is distinct from lag(state) over history and version_id is distinct from lag(version_id) over history
)

select *, lead(since) over (partition by pod_id order by version_order, deleted) as until
from versions
qualify is_live;
