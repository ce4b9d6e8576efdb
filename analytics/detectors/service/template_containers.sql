-- Pods of one template have the same containers, so one stands for all. Its JSON is read only if $with_specs asks for
-- it, or if its file is too old to have the column `ports`.
create or replace temp table template_containers as
with samples as (
    -- In printed text, the pod with the most labels is one that was described and not only listed.
    select
        template_id,
        namespace,
        arg_min(uid, (-length(coalesce(labels, '')), uid)) as uid,
        arg_min_null(ports, (-length(coalesce(labels, '')), uid, -version_order)) as ports
    from pod_states
    group by template_id, namespace
),

specs as (
    select
        wanted.template_id,
        arg_max(_raw_pods.object, _raw_pods.version_order) -> '$.spec' as pod_spec,
        arg_max(_raw_pods.object, _raw_pods.version_order) ->> '$.partial.sources' as sources
    from _raw_pods
    inner join (
        select * from samples
        where $with_specs or ports is null
    ) as wanted using (namespace, uid)
    group by wanted.template_id
)

select
    template_id,
    specs.pod_spec,
    contains(specs.sources, 'describe') as is_described,
    coalesce(
        flatten(list_transform(
            json_extract(specs.pod_spec, '$.containers[*].ports[*]'),
            lambda p: list_transform(
                [p ->> 'containerPort', p ->> 'name'], lambda port: port || '/' || coalesce(p ->> 'protocol', 'TCP')
            )
        )),
        string_split(samples.ports, ',')
    ) as declared
from samples
left join specs using (template_id);
