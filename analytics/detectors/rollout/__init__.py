"""A Deployment, StatefulSet or DaemonSet does not reach its spec."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import Detector, Episode, Lead, Reference
from kubewake.analytics.detectors.control_plane.components import CONTROLLER_MANAGER, SCHEDULER
from kubewake.analytics.detectors.rollout.causes import CAUSES, Pod, Stall, diagnose
from kubewake.analytics.detectors.rollout.triggers import suspects
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object, dig

_FOLDER = Path(__file__).parent
_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_STARTING = (None, "ContainerCreating", "PodInitializing")

RUNBOOK = """\
A Deployment, StatefulSet or DaemonSet is short of its spec and has stopped making progress. It is reported only when no
other finding explains it, and not when its unready pods are all on nodes that are down. A rollout that is paused,
partitioned, `OnDelete`, or slow but moving is not reported.

A StatefulSet does not replace an unready pod, even after its template is reverted. If that pod has a finding of its
own, the advice to delete it is given there.

**Harm.** The new version is not live, or fewer pods serve than were asked for.

**What to do.** Find out why the newest pod is not ready. If a StatefulSet's template is already corrected, delete the
pod that still has the old one.
"""

LEAD = Lead(
    words=r"(rollout|rolling update) .{0,30}(stuck|hangs|never)|ProgressDeadlineExceeded",
    symptom="a rollout that does not finish",
    explanation="It waits for its new pods, which may be refused, have no node or never become ready.",
    command="kubectl describe deployments,replicasets,pods",
)


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_duration: Annotated[timedelta, Meta(description="How long a workload may go without progress.")] = timedelta(
        minutes=15
    )
    past_deadline: Annotated[
        timedelta, Meta(description="The same, for a Deployment that has exceeded its own progress deadline.")
    ] = timedelta(minutes=5)


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not window.holds(*_KINDS):
        return
    shortest = min(thresholds.min_duration, thresholds.past_deadline)
    stalls = window.rows(Stall, _FOLDER / "stalls.sql", shortest=shortest)
    if not stalls:
        return
    moments = [each.until - timedelta(seconds=1) if each.until else window.end for each in stalls]
    at_end = _pods(window, stalls, moments)
    listed = [each.listed_at or each.since for each in stalls]
    at_start = _pods(window, stalls, listed) if any(each.listed_at for each in stalls) else at_end
    for index, stall in enumerate(stalls):
        unready = [pod for pod in at_end[index] if not pod.is_ready]
        on_live_nodes = [pod for pod in unready if not window.nodes.is_down(pod.node, moments[index])]
        if unready and not on_live_nodes and not stall.unobserved:
            continue
        workload = stored_object(stall.object)
        since, last_at = _began(stall, workload, at_start[index]), stall.until or window.end
        too_young = last_at - since < _patience(stall, workload, thresholds)
        if too_young and stall.until:
            continue
        diagnosis = diagnose(stall, workload, on_live_nodes)
        is_stuck = diagnosis.cause == "stuck_on_old_revision"
        yield Episode(
            namespace=stall.namespace,
            subject=Subject(stall.kind, stall.name),
            started_at=since,
            last_at=last_at,
            ongoing=stall.until is None,
            cause=diagnosis.cause,
            severity="critical" if stall.unready and not stall.ready else "warning",
            summary=diagnosis.summary,
            steps=[] if stall.until else diagnosis.steps,
            evidence={"ready": stall.ready, "wanted": stall.wanted} | diagnosis.evidence,
            too_young=too_young,
            error_in_itself=diagnosis.cause == "deadline_exceeded"
            or (is_stuck and any(pod.waiting_reason not in _STARTING for pod in on_live_nodes)),
            symptom_of=frozenset([Reference(stall.namespace, stall.kind, stall.name)]),
            replaces_advice=is_stuck,
            follows=[CONTROLLER_MANAGER] if diagnosis.cause == "not_observed" else (),
            may_follow=[CONTROLLER_MANAGER, *([SCHEDULER] if any(pod.awaits_scheduler for pod in unready) else [])],
        )


def _pods(window: Window, stalls: list[Stall], moments: list[datetime]) -> dict[int, list[Pod]]:
    """By the index of their stall."""
    found = defaultdict(list)
    for pod in window.rows(
        Pod,
        _FOLDER / "pods.sql",
        namespaces=[each.namespace for each in stalls],
        kinds=[each.kind for each in stalls],
        names=[each.name for each in stalls],
        moments=moments,
    ):
        found[pod.stall].append(pod)
    return found


def _began(stall: Stall, workload: Object, pods: list[Pod]) -> datetime:
    """A listed status does not say how old its counts are. The last change among the pods dates the last progress."""
    if stall.listed_at is None:
        return stall.since
    if stall.began_past_deadline:  # the condition was set one deadline after the last progress
        return stall.since - _deadline(workload)
    if stall.unobserved or all(pod.is_ready for pod in pods):
        return stall.listed_at
    return max([stall.since, *(pod.since for pod in pods if pod.since)])


def _deadline(workload: Object) -> timedelta:
    return timedelta(seconds=dig(workload, "spec", "progressDeadlineSeconds") or 0)


def _patience(stall: Stall, workload: Object, thresholds: Thresholds) -> timedelta:
    if stall.past_deadline:
        return thresholds.past_deadline
    # A workload may declare that its steps take long. Only a Deployment in mid-rollout is held to its deadline.
    pause = timedelta(seconds=dig(workload, "spec", "minReadySeconds") or 0)
    return max(thresholds.min_duration + pause, _deadline(workload) if stall.outdated else timedelta(0))


DETECTOR = Detector(
    name="rollout",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=_KINDS,
    evidence_query=_FOLDER / "evidence.sql",
    evidence_needs_pods=False,
)
