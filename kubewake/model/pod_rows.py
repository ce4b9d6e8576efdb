"""The typed columns of a pod. This runs for every frame, hence the single passes and the cache."""

from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar

import msgspec

from kubewake.model.footprint import footprint
from kubewake.model.objects.pod import Pod, PodSpec, PodStatus, Run
from kubewake.model.owners import guess_workload

_NO_STATUS = PodStatus()
_NO_RUN = Run()
_STARTING = ("ContainerCreating", "PodInitializing")
_ENDED = ("Succeeded", "Failed")
_encode = msgspec.json.Encoder().encode

SpecColumns = tuple[str | None, int | None, int, int, bytes, str | None]
"""The image, priority, CPU request, memory request, footprint and node."""


class SpecSummary(msgspec.Struct, gc=False):
    columns: SpecColumns
    spec_hash: int
    ports: str


class StatusSummary(msgspec.Struct, gc=False):
    """The columns as far as the status alone tells them."""

    phase: str | None
    reason: str | None
    has_scheduling_condition: bool
    scheduled_at: datetime | None
    condition_columns: tuple[Any, ...]  # from `scheduling_message` to `disrupted_at`
    started_at: datetime | None
    finished_at: datetime | None  # of the last container, unless the pod failed for a reason of its own
    container_columns: tuple[Any, ...]  # from `restarts` to `last_exit_at`


class EncodedPod(Pod, dict=True, gc=True):
    """A pod from a watch, which is only stored or sent. Its `spec` and `status` are redacted JSON, without fields."""

    spec_summary: ClassVar[SpecSummary]
    status_summary: ClassVar[StatusSummary]
    status_time: ClassVar[datetime | None]  # the newest

    def times(self) -> list[datetime | None]:
        return [self.status_time]


def spec_columns(spec: PodSpec) -> SpecColumns:
    image = spec.containers[0].image if spec.containers else None
    return image, spec.priority, *_footprint_columns(spec), spec.node_name or None


def summarize_status(status: PodStatus | None) -> StatusSummary:
    status = status or _NO_STATUS
    return StatusSummary(status.phase, status.reason, *_of_conditions(status), *_of_containers(status))


def pod_columns(pod: Pod, object_time: datetime) -> tuple[Any, ...]:
    if isinstance(pod, EncodedPod):
        of_spec, status = pod.spec_summary.columns, pod.status_summary
    else:
        of_spec, status = spec_columns(pod.spec), summarize_status(pod.status)
    meta, node = pod.metadata, of_spec[-1]
    owner, labels = meta.owner(), meta.labels or {}
    # Binding always writes PodScheduled, so a new pod with a node and without that condition bypassed the scheduler.
    pinned = not status.has_scheduling_condition and status.phase == "Pending" and bool(node)
    return (
        owner.kind,
        owner.name,
        owner.uid,
        *guess_workload(meta.name, owner, labels),
        labels.get("pod-template-hash") or labels.get("controller-revision-hash"),
        _encode(labels),
        *of_spec,
        status.phase,
        status.reason,
        meta.deletion_requested_at(),
        pinned,
        meta.creation_timestamp if pinned else status.scheduled_at,
        *status.condition_columns,
        status.started_at,
        (status.finished_at or object_time) if status.phase in _ENDED else None,
        *status.container_columns,
    )


def _of_conditions(status: PodStatus) -> tuple[bool, datetime | None, tuple[Any, ...]]:
    scheduled_at = scheduling_message = ready_changed_at = disruption_reason = disrupted_at = None
    ready = judged = False
    for condition in status.conditions or ():
        if condition.type == "PodScheduled":
            judged = True
            if condition.status == "True":
                scheduled_at = condition.last_transition_time
            else:
                scheduling_message = condition.message or condition.reason
        elif condition.type == "Ready":
            ready, ready_changed_at = condition.status == "True", condition.last_transition_time
        elif condition.type == "DisruptionTarget" and condition.status == "True":
            disruption_reason, disrupted_at = condition.reason, condition.last_transition_time
    return judged, scheduled_at, (scheduling_message, ready, ready_changed_at, disruption_reason, disrupted_at)


def _of_containers(status: PodStatus) -> tuple[datetime | None, datetime | None, tuple[Any, ...]]:
    restarts, waiting_reason, last_exit = 0, None, _NO_RUN
    starts, ends = [], []
    for container in status.containers():
        restarts += container.restart_count
        state = container.state
        if state.waiting and (waiting_reason is None or waiting_reason in _STARTING):
            waiting_reason = state.waiting.reason
        ended = state.terminated or container.last_state.terminated
        if (run := state.running or ended) and run.started_at and run.started_at.year > 1970:
            starts.append(run.started_at)
        if ended and ended.finished_at:
            ends.append(ended.finished_at)
            # An init container or a step that exited with 0 and never restarted does not count as the last exit.
            notable = ended.exit_code or container.restart_count
            if notable and (last_exit.finished_at is None or ended.finished_at > last_exit.finished_at):
                last_exit = ended
    return (
        min(starts) if starts else None,
        max(ends) if ends and not status.reason else None,
        (restarts, waiting_reason, last_exit.reason, last_exit.exit_code, last_exit.finished_at),
    )


def _footprint_columns(spec: PodSpec) -> tuple[int, int, bytes]:
    parts = (
        [(each.resources, each.ports, None) for each in spec.containers or ()],
        [(each.resources, each.ports, each.restart_policy) for each in spec.init_containers or ()],
        spec.resources,
        spec.overhead,
        spec.affinity and spec.affinity.pod_anti_affinity,
    )
    return _footprint_of(_encode(parts))


@lru_cache(maxsize=8192)
def _footprint_of(parts: bytes) -> tuple[int, int, bytes]:
    """The footprint columns, cached on the JSON of the relevant parts of the spec, which a workload's pods share."""
    containers, init_containers, resources, overhead, anti_affinity = msgspec.json.decode(parts)

    def named(group: list[list[Any]]) -> list[dict[str, Any]]:
        return [{"resources": needs, "ports": ports, "restartPolicy": policy} for needs, ports, policy in group]

    taken = footprint(
        {
            "containers": named(containers),
            "initContainers": named(init_containers),
            "resources": resources,
            "overhead": overhead,
            "affinity": {"podAntiAffinity": anti_affinity},
        }
    )
    return taken.requests.get("cpu", 0), taken.requests.get("memory", 0), _encode(taken)
