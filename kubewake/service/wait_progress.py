"""Assesses how far a pod has got towards running."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kubewake.analytics.diagnosis.containers import diagnose_containers
from kubewake.analytics.diagnosis.scheduling.diagnose import diagnose
from kubewake.analytics.findings.trigger import Trigger
from kubewake.analytics.findings.wording import listing
from kubewake.model.selectors import Object, dig
from kubewake.service.wait_reads import Reads

Result = Literal["started", "rolled_out", "succeeded", "failed", "timeout"]
_ORDINARY_WAITS = (None, "ContainerCreating", "PodInitializing")


@dataclass(frozen=True)
class Progress:
    summary: str
    cause: str | None = None
    outlook: str | None = None
    fix: Sequence[str] = ()
    node: str | None = None
    result: Result | None = None  # None while the wait goes on
    pod: str | None = None  # the one of a workload's pods that shows the cause
    trigger: Trigger | None = None
    needs_edit: bool = False  # it is blocked, and nothing that may be on its way would lift that


NOT_EXAMINED = Progress("It has not been examined yet.", outlook="depends")


def unavailable(error: Exception) -> Progress:
    return Progress(f"Nothing can be proved: {error}.", "api_unavailable", "depends")


def ending(pod: Object) -> Progress | None:
    """How the wait ends, if the pod alone shows that."""
    phase, node = dig(pod, "status", "phase"), dig(pod, "spec", "nodeName")
    if phase == "Succeeded" or (phase == "Running" and _all_started(pod)):
        return Progress(f"It has started on {node}.", node=node, result="started")
    if dig(pod, "metadata", "deletionTimestamp"):
        return Progress("It is being deleted.", "deleted", "blocked", node=node, result="failed")
    if phase != "Failed":
        return None
    # A pod has a reason of its own when it was rejected or evicted, and its containers then only show the kill.
    reason, diagnosis = dig(pod, "status", "reason"), diagnose_containers(pod)
    if diagnosis and not reason:
        return Progress(diagnosis.summary, diagnosis.cause, "blocked", diagnosis.fix, node, "failed")
    why = ": ".join(filter(None, ["It has failed", reason, dig(pod, "status", "message")]))
    return Progress(f"{why.rstrip('. ')}.", "pod_failed", "blocked", node=node, result="failed")


def stage(pod: Object) -> object:
    """A value that changes whenever the pod has progressed enough to be diagnosed again at once."""
    return dig(pod, "metadata", "uid"), dig(pod, "spec", "nodeName"), was_refused(pod), _is_stalled(pod)


def shows_trouble(pod: Object) -> bool:
    restarted = any(each.get("restartCount") for each in _container_statuses(pod))
    return was_refused(pod) or _is_stalled(pod) or restarted or dig(pod, "status", "phase") == "Failed"


def _is_stalled(pod: Object) -> bool:
    return any(dig(each, "state", "waiting", "reason") not in _ORDINARY_WAITS for each in _container_statuses(pod))


def _container_statuses(pod: Object) -> list[Object]:
    return [*(dig(pod, "status", "initContainerStatuses") or ()), *(dig(pod, "status", "containerStatuses") or ())]


def was_refused(pod: Object) -> bool:
    conditions = dig(pod, "status", "conditions") or ()
    return any((each.get("type"), each.get("status")) == ("PodScheduled", "False") for each in conditions)


async def assess(pod: Object, reads: Reads, *, current: bool) -> Progress:
    node = dig(pod, "spec", "nodeName")
    progress = await (_placed(pod, node, reads) if node else _unplaced(pod, reads, current))
    if reads.forbidden and not node:
        unread = f"Without permission to read {listing(sorted(reads.forbidden))}, less can be proved."
        return replace(progress, summary=f"{progress.summary} {unread}")
    return progress


def _all_started(pod: Object) -> bool:
    states = [each.get("state") or {} for each in dig(pod, "status", "containerStatuses") or ()]
    return all("running" in state or dig(state, "terminated", "exitCode") == 0 for state in states)


async def _placed(pod: Object, node: str, reads: Reads) -> Progress:
    if diagnosis := diagnose_containers(pod, await reads.events(pod)):
        return Progress(diagnosis.summary, diagnosis.cause, diagnosis.outlook, diagnosis.fix, node)
    return Progress(f"It is placed on {node}, and its containers have not started yet.", None, "depends", node=node)


async def _unplaced(pod: Object, reads: Reads, current: bool) -> Progress:
    state = await reads.state(pod, current=current)
    context = await reads.context(pod, state)
    diagnosis = diagnose(pod, state, context)
    if diagnosis.outlook == "blocked":
        with_autoscaler = diagnose(pod, replace(state, autoscaler_seen=True), context)
        # Finding an autoscaler's Events scans all Events, so it is done only when the verdict depends on it.
        seen = with_autoscaler.outlook != "blocked" and await reads.autoscaler_seen()
        if seen is not False:
            diagnosis = with_autoscaler if seen else replace(diagnosis, outlook="depends")
    if state.nodes is None and diagnosis.cause == "selector_matches_no_node":
        diagnosis = replace(diagnosis, outlook="depends")  # a message may be stale, so only objects end a wait
    return Progress(diagnosis.summary, diagnosis.cause, diagnosis.outlook, diagnosis.fix)
