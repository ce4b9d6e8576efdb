-- Two tables: each Service's spec over time, and the sets of pod labels that each spec selects.
create or replace temp table service_specs as
select
    uid,
    namespace,
    name,
    object,
    changed_at as since,
    lead(changed_at) over (partition by uid order by version_order, deleted) as until,
    row_number() over (order by uid, version_order, deleted) as spec_id,
    try_cast(object -> '$.spec.selector' as map (text, text)) as selector,
    list_transform(
        from_json(object -> '$.spec.ports', '[{"port": "text", "targetPort": "text", "protocol": "text"}]'),
        lambda p: coalesce(p['targetPort'], p['port']) || '/' || coalesce(p['protocol'], 'TCP')
    ) as target_ports,
    coalesce(object ->> '$.spec.publishNotReadyAddresses', '') = 'true' as publishes_unready
from object_versions
where kind = 'Service'
qualify
    not deleted
    and cardinality(selector) > 0
    and (object ->> '$.metadata.deletionTimestamp') is null
    and (object ->> '$.spec.clusterIP') is distinct from 'None'
    and (object ->> '$.spec.type') is distinct from 'ExternalName';

create or replace temp table selections as
with wanted as (
    select spec_id, namespace, selector, unnest(map_entries(selector)) as label from service_specs
),

-- Many Services share some label, so pods are looked up by the one that the fewest select on.
rarest as (
    select spec_id, namespace, selector, label
    from (select *, count(*) over (partition by namespace, label) as uses from wanted)
    qualify row_number() over (partition by spec_id order by uses) = 1
),

offered as (
    select namespace, labels, unnest(map_entries(try_cast(labels::json as map (text, text)))) as label
    from (
        select distinct namespace, labels from _raw_pods
        where namespace in (select service_specs.namespace from service_specs)
    )
)

select rarest.spec_id, namespace, offered.labels, hash(namespace, offered.labels) as labels_id
from rarest
inner join offered using (namespace, label)
where list_has_all(map_entries(try_cast(offered.labels::json as map (text, text))), map_entries(rarest.selector));
