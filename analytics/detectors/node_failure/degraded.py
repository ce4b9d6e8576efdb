"""Nodes that may be Ready and still cannot take pods: under pressure, without a runtime, or full."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.detectors.node_failure.outages import JOINING, RESTART_RUNTIME, Outage
from kubewake.analytics.detectors.node_failure.thresholds import Thresholds
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, count, kubectl, listing
from kubewake.analytics.history.window import Window
from kubewake.model.text import truncated

_FOLDER = Path(__file__).parent
_NETWORK_TAINT = "node.kubernetes.io/network-unavailable"
_EVENT_SILENCE = timedelta(minutes=6)  # a kubelet that has used up its burst writes one Event in five minutes
_NEARLY_FULL = 0.95

# The cause, what the condition means, and what to do.
_CONDITIONS = {
    "DiskPressure": (
        "disk_pressure",
        "It is short of disk space or inodes",
        "Find what fills the disk (emptyDir volumes, container files, logs, images), and set ephemeral-storage limits",
    ),
    "MemoryPressure": (
        "memory_pressure",
        "It is short of memory",
        "Find the pods that use more memory than they request, and make their requests match",
    ),
    "PIDPressure": (
        "pid_pressure",
        "It is short of process ids",
        "Find the pod that leaks processes or threads, and set the kubelet's podPidsLimit",
    ),
    "NetworkUnavailable": (
        "network_unavailable",
        "Its pod network is not set up",
        "Check the network plugin's pod on this node, and the cloud's route to it",
    ),
}


class _Pressure(Struct, frozen=True, kw_only=True):
    """A row of `pressure.sql`."""

    node: str
    condition: str
    created_at: datetime | None
    since: datetime
    until: datetime | None
    message: str | None
    evicted: list[str] | None


def pressure_episodes(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    nodes = [
        name
        for name, states in window.nodes.states.items()
        if any(each.pressure or any(taint.get("key") == _NETWORK_TAINT for taint in each.taints) for each in states)
    ]
    for row in window.rows(_Pressure, _FOLDER / "pressure.sql", nodes=nodes) if nodes else ():
        cause, meaning, advice = _CONDITIONS[row.condition]
        last_at, evicted = max(row.since, row.until or window.end), row.evicted or []
        is_network = row.condition == "NetworkUnavailable"
        joining = bool(is_network and row.created_at and row.since - row.created_at < JOINING)
        state = window.nodes.get(row.node, row.since)
        is_brief = not evicted and last_at - row.since < (thresholds.startup if joining else thresholds.min_duration)
        if (is_brief and row.until) or (is_network and state and (state.draining or state.ready == "Unknown")):
            continue
        summary = f"{meaning} ({row.condition}), which keeps new pods off it."
        if is_network and row.message:
            summary += f" The condition says: {truncated(row.message.rstrip('.'))}."
        if evicted:
            summary += f" Its kubelet evicted {count(len(evicted), 'pod')}: {listing(evicted)}."
        yield Episode(
            namespace=None,
            subject=Subject("Node", row.node),
            started_at=row.since,
            last_at=last_at,
            ongoing=row.until is None,
            cause=cause,
            severity="warning",
            summary=summary,
            steps=[Step(advice, kubectl(None, "describe", f"node/{row.node}"))],
            evidence={"condition": row.condition, "evictions": len(evicted), "evicted": evicted[:20]},
            node=row.node,
            too_young=is_brief,
            error_in_itself=not joining,
        )


def runtime_episodes(window: Window, outages: Sequence[Outage], thresholds: Thresholds) -> Iterator[Episode]:
    """A runtime that is down shows in Events before the node turns NotReady, and in data that has no Nodes."""
    if not window.holds("Event"):
        return
    for node, since, last_at, until, message in window.run(_FOLDER / "runtime.sql").fetchall():
        ongoing = until is None and window.end - last_at < _EVENT_SILENCE
        is_brief = last_at - since < thresholds.min_duration
        is_reported = any(
            each.node == node and each.since - _EVENT_SILENCE <= last_at and (each.until or window.end) >= since
            for each in outages
        )
        if is_reported or (is_brief and not ongoing):
            continue
        yield Episode(
            namespace=None,
            subject=Subject("Node", node),
            started_at=since,
            last_at=window.end if ongoing else last_at,
            ongoing=ongoing,
            cause="runtime_down",
            severity="warning",
            summary="Its kubelet cannot reach the container runtime, so no pod can start or stop: "
            + truncated(message),
            steps=[Step(RESTART_RUNTIME)],
            evidence={"message": message},
            node=node,
            too_young=is_brief,
            error_in_itself=True,
        )


def capacity_episodes(window: Window) -> Iterator[Episode]:
    """A full node harms nothing until a pod must wait, which `pending` reports, so it is only watched."""
    if window.end < window.extent.end or not (window.extent.has("Node") and window.extent.has("Pod")):
        return
    for node, pods, last_placed_at in window.run(_FOLDER / "pod_counts.sql").fetchall():
        state = window.nodes.get(node, window.end)
        allowed = str(state.allocatable.get("pods", "")) if state else ""
        if allowed.isdecimal() and int(allowed) > 1 and pods > _NEARLY_FULL * int(allowed):  # Fargate's nodes take one
            yield Episode(
                namespace=None,
                subject=Subject("Node", node),
                started_at=last_placed_at or window.end,
                last_at=window.end,
                ongoing=True,
                cause="pod_capacity",
                severity="info",
                summary=f"It holds {pods:,} of the {allowed} pods that it allows.",
                steps=[Step("If pods wait for room, raise the kubelet's maxPods or spread them over more nodes")],
                evidence={"pods": pods, "allowed": int(allowed)},
                node=node,
                too_young=True,
            )
