"""Observations and marks as rows of the tables in `tables.py`. JSON columns are bytes until they reach a frame."""

from typing import Any

import msgspec

from kubewake.model.added_columns import added_values
from kubewake.model.marks import Mark
from kubewake.model.objects.event import Event, Reference
from kubewake.model.objects.meta import Condition
from kubewake.model.objects.node import Node
from kubewake.model.objects.pod import Pod
from kubewake.model.objects.workload import Workload
from kubewake.model.observation import BadRecord, Observation
from kubewake.model.pod_rows import pod_columns

Row = tuple[Any, ...]

_encode = msgspec.json.Encoder().encode
_NO_CONDITION = Condition()
_NO_REFERENCE = Reference()


def observation_row(observation: Observation) -> Row:
    obj, meta = observation.object, observation.object.metadata
    if isinstance(obj, Pod):
        table, typed = "pods", pod_columns(obj, observation.object_time)
    elif isinstance(obj, Event):
        table, typed = "events", _event_columns(obj, observation)
    elif isinstance(obj, Workload):
        table, typed = "workloads", _workload_columns(obj)
    elif isinstance(obj, Node):
        table, typed = "nodes", _node_columns(obj)
    else:
        table, typed = "objects", (_encode(meta.labels or {}),)
    try:
        text = _encode(obj)
    except UnicodeEncodeError as error:  # an importer builds some Events itself, from text that no decoder has checked
        raise BadRecord(f"not a valid {observation.kind}: {error.reason}") from None
    return (
        observation.kind,
        meta.namespace or None,
        meta.name,
        meta.uid,
        meta.resource_version,
        observation.version_order,
        observation.deleted,
        observation.origin,
        meta.creation_timestamp,
        observation.object_time,
        observation.observed_at,
        observation.changed_at,
        text,
        *typed,
        *added_values(table, observation),
    )


def mark_row(mark: Mark) -> Row:
    return (
        mark.type,
        mark.kind,
        mark.namespace,
        mark.since,
        mark.until,
        mark.source,
        mark.detail,
        mark.resource_version,
        mark.version_order,
        mark.objects,
        mark.part,
        mark.parts,
        mark.until,
    )


def _event_columns(event: Event, observation: Observation) -> Row:
    about = event.involved_object or _NO_REFERENCE
    last_at = event.last_at() or observation.object_time
    return (
        about.kind,
        about.name,
        about.uid or None,
        about.field_path,
        event.type,
        event.reason,
        event.message,
        event.source.component or event.reporting_component or None,
        event.source.host or event.reporting_instance or None,
        event.first_at() or last_at,
        last_at,
        event.occurrences(),
    )


def _node_columns(node: Node) -> Row:
    conditions = node.status.conditions or []
    ready = next((each for each in conditions if each.type == "Ready"), _NO_CONDITION)
    pressure = [each.type for each in conditions if each.status == "True" and each.type and "Pressure" in each.type]
    return (
        _encode(node.metadata.labels or {}),
        _encode(node.spec.taints or []),
        _encode(node.status.allocatable or {}),
        bool(node.spec.unschedulable),
        ready.status,
        ready.last_transition_time,
        ready.message,
        ",".join(pressure) or None,
    )


def _workload_columns(workload: Workload) -> Row:
    meta, spec, status = workload.metadata, workload.spec, workload.status
    owner, refusal, finished_at = meta.owner(), _NO_CONDITION, status.completion_time
    for condition in status.conditions or ():
        if condition.status != "True":
            continue
        if condition.type == "ReplicaFailure" and condition.reason == "FailedCreate":
            refusal = condition
        elif condition.type in ("Complete", "Failed"):
            finished_at = finished_at or condition.last_transition_time
    wanted = (0 if spec.suspend else None, spec.replicas, spec.parallelism, status.desired_number_scheduled)
    return (
        owner.kind,
        owner.name,
        owner.uid,
        _encode(meta.labels or {}),
        next((number for number in wanted if number is not None), None),
        status.ready_replicas or status.number_ready or 0,
        (spec.template.spec.node_name or None) if spec.template else None,
        meta.deletion_requested_at(),
        finished_at,
        refusal.message,
        refusal.last_transition_time,
    )
