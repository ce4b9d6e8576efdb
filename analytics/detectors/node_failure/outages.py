"""The times at which a node was not Ready, and why."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.detectors.node_failure.thresholds import Thresholds
from kubewake.analytics.findings.finding import Severity, Subject
from kubewake.analytics.findings.wording import Step, count, kubectl, listing, moment
from kubewake.analytics.history.nodes import NodeState
from kubewake.analytics.history.window import Window
from kubewake.model.text import truncated

_FOLDER = Path(__file__).parent
JOINING = timedelta(minutes=2)  # a condition that dates from this soon after a node's creation has held from the start
RESTART_RUNTIME = "Restart the container runtime on the machine, and read its log (journalctl -u containerd, or crio)"


class Outage(NamedTuple):
    node: str
    since: datetime
    until: datetime | None
    state: NodeState | None  # None if only Events report it
    planned: bool = False
    removed: bool = False
    never_ready: bool = False
    starting: bool = False  # a new node that still has time to become Ready


class _Reason(NamedTuple):
    name: str
    pattern: str
    meaning: str
    advice: str


# The kubelet joins all its complaints in one message. A dead runtime also fails the other two checks, so it is first.
_REASONS = [
    _Reason("runtime_down", "container runtime (is down|not ready)", "Its container runtime is down.", RESTART_RUNTIME),
    _Reason(
        "pleg_unhealthy",
        "PLEG is not healthy",
        "The container runtime does not list its containers in time: it hangs, or the machine is overloaded.",
        "Check the machine's load and disk, and restart the container runtime if `crictl ps` hangs there",
    ),
    _Reason(
        "no_network_plugin",
        "NetworkPluginNotReady|network plugin is not ready|cni (plugin|config)",
        "No network plugin (CNI) is set up on it.",
        "Install a network plugin, or find out why its pod on this node has not written /etc/cni/net.d",
    ),
]


def find_outages(window: Window, thresholds: Thresholds) -> list[Outage]:
    if window.extent.has("Node"):
        found = [each for states in window.nodes.states.values() for each in _outages(states, window.end, thresholds)]
    else:
        found = [
            Outage(node, since, until, None) for node, since, until in window.run(_FOLDER / "events.sql").fetchall()
        ]
    return [outage for outage in found if (outage.until or window.end) >= window.judged_from]


def _outages(states: list[NodeState], end: datetime, thresholds: Thresholds) -> Iterator[Outage]:
    runs = [(down, list(run)) for down, run in groupby(states, lambda state: state.down)]
    for index, (down, run) in enumerate(runs):
        if not down:
            continue
        first, after = run[0], runs[index + 1][1][0] if index + 1 < len(runs) else None
        since = min(first.ready_changed_at or first.since, first.since)
        until = None
        if after:
            until = after.since if after.deleted else max(since, after.ready_changed_at or after.since)
        is_new = first.created_at is not None and since - first.created_at < JOINING
        was_ready = index > 0 and runs[index - 1][1][-1].ready == "True" and not runs[index - 1][1][-1].deleted
        never_ready = is_new and not was_ready and first.ready == "False"
        starting = never_ready and (until or end) - since < thresholds.startup
        if not (starting and until):
            planned, removed = first.rewound(since).draining, bool(after and after.deleted)
            yield Outage(first.name, since, until, run[-1], planned, removed, never_ready, starting)


class Residents(NamedTuple):
    """The pods that a node was running when it failed."""

    pods: int = 0
    displaced: int = 0  # those that are not a DaemonSet's
    workloads: Sequence[str] = ()  # of the displaced pods


def find_residents(window: Window, outages: Sequence[Outage]) -> list[Residents]:
    """In the order of the outages."""
    if not outages:
        return []
    pods = window.frame(
        _FOLDER / "residents.sql", nodes=[each.node for each in outages], moments=[each.since for each in outages]
    )
    displaced = pl.col("workload_kind") != "DaemonSet"
    workloads = pl.format("{}/{}", "namespace", "workload_name").filter(displaced).unique(maintain_order=True)
    totals = pods.group_by("node", "failed_at").agg(pl.len(), displaced.sum(), workloads.drop_nulls())
    found = {(node, since): Residents(*rest) for node, since, *rest in totals.rows()}
    return [found.get((each.node, each.since), Residents()) for each in outages]


def _is_only_a_row(state: NodeState) -> bool:
    """A kubelet always reports its resources, and says why it is not ready. `kubectl get nodes` shows neither."""
    return not state.ready_message and not state.allocatable


def explain(outage: Outage) -> tuple[str, str, _Reason | None]:
    """The cause, a summary, and the reason that the kubelet gives, if it is a known one."""
    if outage.state is None:
        summary = "An Event reports it NotReady. Node objects would show why, and whether that was planned."
        return "unknown", summary, None
    if outage.state.ready == "Unknown":
        return "unreachable", "Its kubelet stopped reporting.", None
    if _is_only_a_row(outage.state):
        summary = (
            "It is NotReady. A row does not show since when, nor whether its kubelet has stopped reporting or reports "
            "a fault, such as a missing network plugin (CNI) or a container runtime that is down."
        )
        return "unknown", summary, None
    message = outage.state.ready_message or "no message"
    reason = next((each for each in _REASONS if re.search(each.pattern, message)), None)
    sentences = [
        "It has not been Ready since it joined the cluster." if outage.never_ready else "",
        reason.meaning if reason else "",
        f"Its kubelet reports that it is not ready: {truncated(message.rstrip('.'))}.",
    ]
    return "not_ready", " ".join(filter(None, sentences)), reason


def outage_episode(
    outage: Outage, residents: Residents, end: datetime, thresholds: Thresholds, *, may_delete: bool
) -> Episode:
    name, last_at = outage.node, outage.until or end
    cause, summary, reason = explain(outage)
    if residents.workloads:
        summary += f" It was running {count(residents.displaced, 'pod')} of {listing(residents.workloads)}."
    if outage.planned:
        summary += " It had been taken out of service first, so this looks like maintenance."
    if outage.removed:
        summary += " The Node has since been deleted."

    is_brief = last_at - outage.since < thresholds.min_duration
    severity: Severity = "info" if outage.planned or is_brief else "critical" if residents.workloads else "warning"
    steps = [Step("Check the machine, its network and its kubelet", kubectl(None, "describe", f"node/{name}"))]
    if reason:
        pods = kubectl(None, "get", "pods", "--all-namespaces", f"--field-selector=spec.nodeName={name}")
        steps.insert(0, Step(reason.advice, pods if reason.name == "no_network_plugin" else None))
    if cause == "unreachable" and not is_brief and may_delete:
        warning = "only if the machine is really off: its pods start elsewhere"
        steps.append(Step("If it is gone for good, release its pods", kubectl(None, "delete", f"node/{name}"), warning))
    message = outage.state and outage.state.ready_message
    return Episode(
        namespace=None,
        subject=Subject("Node", name),
        started_at=outage.since,
        last_at=last_at,
        ongoing=outage.until is None,
        cause=cause,
        severity=severity,
        summary=summary,
        steps=steps if outage.until is None else [],
        evidence={"pods": residents.pods, "workloads": list(residents.workloads[:20]), "message": message}
        | ({"reason": reason.name} if reason else {}),
        node=name,
        members=frozenset(() if outage.planned else [moment(outage.since)]),
        too_young=outage.starting,
        error_in_itself=not (outage.planned or outage.starting),
    )
