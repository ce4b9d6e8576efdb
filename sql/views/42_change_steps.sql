-- The steps from the rows of `_change_sources` to changes. They are separate macros so that a caller can leave out
-- `_edits`, whose planning alone costs more than most queries, where no version differs from the one before.

create macro _recording_starts() as table
    select cluster, date_trunc('second', min(since)) as recorded_since
    from _raw_coverage
    where type in ('heartbeat', 'imported', 'listed') and kind is distinct from 'Event'
    group by cluster;

-- Each version, reduced to a hash of what people set.
create macro _change_versions(sources_table) as table
    with parsed as (
        select
            * exclude (object),
            hash(_compared_parts(kind, unplaced)) as parts_hash,
            json_extract_string(object, [
                '$.metadata.annotations."kubernetes.io/change-cause"',
                '$.metadata.deletionTimestamp',
                '$.metadata.deletionGracePeriodSeconds'
            ]) as metadata
        from (
            -- Every pod gets a node, and that is nobody's change.
            select *, if(node is null, object, replace(object, ',"nodeName":"' || node || '"', '')) as unplaced
            from query_table(sources_table)
            where spec_hash is null
        )
    ),

    sightings as (
        select * exclude (object), hash(spec_hash, labels, allocatable) as parts_hash from query_table(sources_table)
        where spec_hash is not null
        union all by name
        select
            * replace (
                list_extract(metadata, 1) as change_cause,
                try_cast(list_extract(metadata, 2) as timestamptz)
                - to_seconds(coalesce(try_cast(list_extract(metadata, 3) as bigint), 0)) as deletion_requested_at
            )
        from parsed
    )

    select
        cluster,
        kind,
        namespace,
        name,
        uid,
        version_order,
        deleted,
        bool_or(controlled) as controlled,
        min(created_at) as created_at,
        min(observed_at) as observed_at,
        arg_min(origin, _preference(origin, changed_at)) as origin,
        arg_min(changed_at, _preference(origin, changed_at)) as changed_at,
        -- A write that changes nothing returns the same version, so the earliest user is the one who made it.
        arg_min(audit_user, observed_at) as audit_user,
        hash(
            min(parts_hash), max(parts_hash),
            min(if(fingerprints is null, null, hash(fingerprints))),
            max(if(fingerprints is null, null, hash(fingerprints)))
        ) as state_hash,
        max(change_cause) as cause,
        min(deletion_requested_at) as deletion_requested_at
    from sightings
    group by cluster, kind, namespace, name, uid, version_order, deleted;

-- The versions that are an object's first, or whose hash differs from that of the one before.
create macro _change_candidates(versions_table, from_time) as table
    with steps as (
        select
            *,
            lag(version_order) over history as previous_order,
            lag(changed_at) over history as previous_at,
            coalesce(state_hash <> lag(state_hash) over history, true) as differs,
            nullif(cause, lag(cause) over history) as new_cause
        from query_table(versions_table)
        where not deleted
        window history as (partition by cluster, uid order by version_order)
    ),

    streams as (
        select distinct cluster, kind, since, until from _raw_coverage
        where type = 'imported' and detail = 'stream'
    ),

    -- `kubectl annotate` often follows the edit that it describes, so a cause belongs to the edit just before it.
    noted as (
        select
            *,
            arg_min(new_cause, version_order) over same_state as next_cause,
            min(if(new_cause is null, null, changed_at)) over same_state as next_cause_at
        from (
            select *, sum(differs::integer) over (partition by cluster, uid order by version_order) as edit from steps
        )
        window same_state as (partition by cluster, uid, edit)
    )

    select
        noted.*,
        row_number() over (order by noted.cluster, noted.uid, noted.version_order) as pair,
        if(next_cause_at <= changed_at + interval 1 minute, next_cause, null) as note,
        origin <> 'watch' and not (origin = 'import' and exists (
            select 1 from streams
            where
                streams.cluster = noted.cluster and streams.kind = noted.kind
                and noted.observed_at between streams.since and streams.until
        )) as across_gap
    from noted
    left join _recording_starts() as recorded on noted.cluster = recorded.cluster
    where
        differs
        and (previous_order is not null or (created_at >= recorded_since and not controlled))
        and (from_time is null or greatest(changed_at, observed_at) >= from_time);

create macro _creations(candidates_table, sources_table) as table
    with first_versions as (
        select * from query_table(candidates_table)
        where previous_order is null
    ),

    first_managers as (
        select pair, first_versions.created_at, managers
        from query_table(sources_table) as source
        inner join first_versions using (cluster, uid, version_order)
        where not source.deleted
    ),

    creators as (
        select pair, arg_max(manager, concat(lpad(len(paths)::varchar, 6, '0'), manager)) as manager
        from (
            select pair, created_at, unnest(_manager_entries(managers), max_depth := 2) as entry
            from first_managers
        )
        where time <= created_at + interval 1 second
        group by pair
    )

    select
        cluster,
        created_at as changed_at,
        'created' as action,
        kind, namespace, name, uid,
        coalesce(if(observed_at <= created_at + interval 2 second, audit_user, null), manager) as changed_by,
        note, [] as fields, across_gap, version_order,
        kind <> 'Node' and _is_controller(changed_by) and kind <> 'ReplicaSet' as routine
    from first_versions
    left join creators using (pair);

create macro _deletions(versions_table) as table
    -- A deletion is dated by its request, which may come long before the object goes.
    with deletions as (
        select
            cluster,
            kind,
            namespace,
            name,
            uid,
            bool_or(controlled) as controlled,
            min(created_at) as created_at,
            min(version_order) as version_order,
            coalesce(
                min(deletion_requested_at), arg_min(changed_at, _preference(origin, changed_at))
            ) as changed_at,
            -- The user of a later version only repeated the request, or removed a finalizer.
            arg_min_null(audit_user, version_order) as changed_by,
            bool_and(origin = 'inferred' and audit_user is null and deletion_requested_at is null) as across_gap
        from query_table(versions_table)
        where deleted or deletion_requested_at is not null
        group by cluster, kind, namespace, name, uid
    ),

    deleted_namespaces as (
        select
            cluster,
            name,
            min(try_cast(json_extract_string(object, '$.metadata.deletionTimestamp') as timestamptz)) as deleted_at
        from _raw_objects
        where kind = 'Namespace'
        group by cluster, name, uid
    )

    select
        deletions.cluster, changed_at, 'deleted' as action, kind, namespace, name, uid, changed_by,
        null as note, [] as fields, across_gap, version_order,
        (kind <> 'Node' and _is_controller(changed_by))
        or (controlled and changed_by is null and kind <> 'ServiceAccount')
        or exists (
            select 1 from deleted_namespaces as gone
            where
                gone.cluster = deletions.cluster and gone.name = deletions.namespace
                and gone.deleted_at between deletions.created_at and deletions.changed_at
        ) as routine
    from deletions
    left join _recording_starts() as recorded on deletions.cluster = recorded.cluster
    where coalesce(changed_at >= recorded_since, true) or changed_by is not null;
