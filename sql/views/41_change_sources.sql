-- The rows that changes are made from. A null argument selects everything.

-- Files are sorted by name, so the range lets DuckDB skip most of each.
create macro _is_named(name, of_names) as
of_names is null or (name between list_min(of_names) and list_max(of_names) and _rarely(list_contains(of_names, name)));

-- Aggregates over one object's rows: its first version, or null if what people set may differ between its versions.
-- It may in format 1, which has no hash of the spec.
create macro _only_version(version_order, deleted, spec_hash, state_hash) as
if(bool_or(spec_hash is null) or min(state_hash) <> max(state_hash), null, min(if(deleted, null, version_order)));

-- The pods, workloads and nodes that were seen since `from_time`, and that someone other than their controller may have
-- written to. `is_touched` marks a pod that may have been edited although it has a controller. Of an object that was
-- not rewritten, `only_version` is the one that is worth reading besides those of its deletion.
create macro _changeable(in_namespace, of_kinds, of_names, from_time) as table
    with pods_seen as (
        select
            uid,
            bool_or(owner_kind is null) as is_bare,
            bool_or(owner_kind is not null and audit_user is not null and not _is_controller(audit_user)) as is_audited,
            min(if(owner_kind is null, null, hash(labels, image, cpu_request_millis, memory_request_bytes)))
            <> max(if(owner_kind is null, null, hash(labels, image, cpu_request_millis, memory_request_bytes)))
                as is_edited,
            _only_version(
                version_order, deleted, spec_hash, hash(spec_hash, labels, fingerprints, change_cause, owner_kind)
            ) as only_version
        from _raw_pods
        where
            (in_namespace is null or namespace = in_namespace)
            and (of_kinds is null or list_contains(of_kinds, 'Pod'))
            and _is_named(name, of_names)
        group by uid
        having from_time is null or max(greatest(changed_at, observed_at)) >= from_time
    ),

    managed as (
        select uid from _raw_pods
        semi join (
            select uid from pods_seen
            where is_edited
        ) using (uid)
        where (of_kinds is null or list_contains(of_kinds, 'Pod')) and owner_kind is not null
        group by uid
        having max(managers) is not null
    )

    select uid, is_audited or uid in (select managed.uid from managed) as is_touched, only_version from pods_seen
    where is_bare or is_touched
    union all
    select
        uid,
        false as is_touched,
        _only_version(
            version_order, deleted, spec_hash,
            hash(spec_hash, labels, fingerprints, change_cause, owner_uid, audit_user)
        ) as only_version
    from _raw_workloads
    where
        (in_namespace is null or namespace = in_namespace)
        and (of_kinds is null or _rarely(list_contains(of_kinds, kind)))
        and _is_named(name, of_names)
    group by uid
    having
        bool_or(kind not in ('Job', 'TaskRun', 'PipelineRun') or owner_kind is null or audit_user is not null)
        and (from_time is null or max(greatest(changed_at, observed_at)) >= from_time)
    union all
    select
        uid,
        false as is_touched,
        _only_version(
            version_order, deleted, spec_hash, hash(spec_hash, labels, allocatable, change_cause)
        ) as only_version
    from _raw_nodes
    where in_namespace is null and (of_kinds is null or list_contains(of_kinds, 'Node')) and _is_named(name, of_names)
    group by uid;

-- `controlled` marks an object that a recorded controller makes and removes.
create macro _change_sources(changeable_table, in_namespace, of_kinds, of_names) as table
    with deployments as (
        select uid from _raw_workloads
        where
            kind = 'Deployment'
            and (in_namespace is null or namespace = in_namespace)
            and (of_kinds is null or list_contains(of_kinds, 'ReplicaSet'))
    ),

    every_kind as not materialized (
        select _raw_pods.*, only_version, owner_kind is not null as controlled
        from _raw_pods
        inner join query_table(changeable_table) using (uid)
        where
            (in_namespace is null or namespace = in_namespace)
            and (of_kinds is null or list_contains(of_kinds, 'Pod'))
            and (owner_kind is null or is_touched)
        union all by name
        select
            _raw_workloads.*,
            only_version,
            coalesce(case
                -- A ReplicaSet stands in for a Deployment or Rollout that was not recorded.
                when kind = 'ReplicaSet' then owner_uid in (select deployments.uid from deployments)
                when kind in ('Job', 'TaskRun', 'PipelineRun') then owner_kind is not null
                else owner_kind = 'PipelineRun'
            end, false) as controlled
        from _raw_workloads
        inner join query_table(changeable_table) using (uid)
        where (in_namespace is null or namespace = in_namespace) and (not controlled or audit_user is not null)
        union all by name
        select _raw_nodes.*, only_version, false as controlled
        from _raw_nodes
        inner join query_table(changeable_table) using (uid)
        where in_namespace is null and (of_kinds is null or list_contains(of_kinds, 'Node'))
        union all by name
        select
            *,
            coalesce(
                json_extract_string(object, '$.metadata.ownerReferences[0].kind') in ('Pod', 'PipelineRun', 'TaskRun')
                or (kind = 'ServiceAccount' and name = 'default')
                or (kind = 'PersistentVolume' and regexp_matches(name, '^pvc-[0-9a-f-]{36}$')),
                false
            ) as controlled
        from _raw_objects
        where
            _rarely(kind not in ('EndpointSlice', 'Lease'))
            and (in_namespace is null or namespace = in_namespace or (kind = 'Namespace' and name = in_namespace))
    )

    select
        cluster, kind, namespace, name, uid, version_order, deleted, origin, created_at, observed_at, changed_at,
        object, managers, fingerprints, audit_user, controlled, node,
        spec_hash, labels, allocatable, change_cause, deletion_requested_at
    from every_kind
    where
        (of_kinds is null or _rarely(list_contains(of_kinds, kind)))
        and _is_named(name, of_names)
        and (coalesce(version_order = only_version, true) or deleted or deletion_requested_at is not null);
