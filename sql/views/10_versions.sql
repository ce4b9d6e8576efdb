-- These views leave out the columns that format 2 added, so that `select *` returns the columns of release 1.
create view pod_versions as
select * exclude (kind, footprint, managers, fingerprints, audit_user, spec_hash, change_cause, ports)
from _versions('_raw_pods');

create view event_versions as
select * exclude (kind, managers, fingerprints, audit_user) from _versions('_raw_events');

create view node_versions as
select * exclude (kind, namespace, managers, fingerprints, audit_user, spec_hash, change_cause, deletion_requested_at)
from _versions('_raw_nodes');

create view workload_versions as
select * exclude (managers, fingerprints, audit_user, spec_hash, change_cause) from _versions('_raw_workloads');

create view object_versions as
select * exclude (managers, fingerprints, audit_user) from _versions('_raw_objects');

create macro pods_at(t) as table
    select * exclude (kind, footprint, managers, fingerprints, audit_user, spec_hash, change_cause, ports)
    from _current_at('_raw_pods', t);

create macro nodes_at(t) as table
    select
        * exclude (kind, namespace, managers, fingerprints, audit_user, spec_hash, change_cause, deletion_requested_at)
    from _current_at('_raw_nodes', t);
