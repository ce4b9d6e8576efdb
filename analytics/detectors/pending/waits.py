"""Joins the waits of a workload's pods into episodes, and weighs each by its diagnosis."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

from kubewake.analytics.detectors.base import (
    WORKLOAD,
    Episode,
    episode_rows,
    number_episodes,
    replayable_from,
)
from kubewake.analytics.detectors.control_plane.components import SCHEDULER
from kubewake.analytics.detectors.pending.links import blamed_nodes, lost_capacity
from kubewake.analytics.detectors.pending.rows import PodWait, Thresholds
from kubewake.analytics.detectors.pending.starvation import HANDOVER, STARVED, as_starvation
from kubewake.analytics.detectors.pending.triggers import closed_nodes
from kubewake.analytics.diagnosis.messages import parse_scheduling
from kubewake.analytics.diagnosis.scheduling.lookalikes import diagnose_all
from kubewake.analytics.diagnosis.scheduling.replayed_pod import WaitDiagnosis
from kubewake.analytics.findings.finding import Severity
from kubewake.analytics.findings.wording import count, span
from kubewake.analytics.history.moments import moment_to_judge, states_at
from kubewake.analytics.history.pods import PodHistories
from kubewake.analytics.history.preemptions import preemptions
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import dig

REJOIN_WITHIN = timedelta(minutes=2)

_FOLDER = Path(__file__).parent
_QUEUES = ("scheduling_gate", "gang")
_BATCH_KINDS = ("Job", "CronJob", "TaskRun", "PipelineRun")
_WORST_FIRST = ("blocked", "depends", "transient")
_REVISIONS_JUDGED = 3
_SAME_MOMENT = timedelta(seconds=2)  # a file that ends this soon after a wait began is dated by that wait alone
_AUTOSCALER_DELAY = timedelta(seconds=20)  # by then an autoscaler has said whether it adds a node
# The scheduler tries a pod again every 5 minutes, and writes a repeated Event only every 30.
_EVENT_LAG = timedelta(minutes=35)


def pod_waits(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    waits = window.frame(
        _FOLDER / "waits.sql",
        min_wait=thresholds.min_wait,
        audited=window.extent.audited,
        start=replayable_from(window),
        data_end=window.end,
        event_lag=_EVENT_LAG,
        pods_end=window.pods_end,
        pods_recorded=None in window.extent.namespaces.get("Pod", ()),
        listed_namespaces=sorted(filter(None, window.extent.namespaces.get("Pod", ()))),
    )
    # A starved workload may get a node for a moment, only to be preempted again, and that is still one episode.
    reach = pl.col("waited_until") + pl.when("displaced").then(REJOIN_WITHIN).otherwise(timedelta(0))
    numbered = number_episodes(waits.with_columns(reach=reach), WORKLOAD, "waiting_since", "reach", timedelta(0))
    episodes = [
        rows for rows in episode_rows(PodWait, numbered) if not all(_was_brief_queue(row, thresholds) for row in rows)
    ]
    samples = [_samples(rows) for rows in episodes]
    diagnoses = _diagnose(window, [wait for chosen in samples for wait in chosen])
    for rows, chosen in zip(episodes, samples, strict=True):
        worst = min(chosen, key=lambda wait: _WORST_FIRST.index(diagnoses[id(wait)].outlook))
        yield _episode(window, rows, worst, diagnoses[id(worst)], thresholds)


def _was_brief_queue(wait: PodWait, thresholds: Thresholds) -> bool:
    """A busy CI cluster has thousands of these a day, and none is worth a replay."""
    message = wait.scheduling_message
    return bool(
        wait.placed
        and not wait.displaced
        and wait.length < thresholds.patience
        and (not message or parse_scheduling(message).outlook == "transient")
    )


def _samples(waits: list[PodWait]) -> list[PodWait]:
    """The longest wait of each of a few revisions: pods of one revision wait for the same reason."""
    still = [wait for wait in waits if wait.waiting]
    longest: dict[str | None, PodWait] = {}
    for wait in sorted(still or waits, key=lambda wait: wait.length, reverse=True):
        longest.setdefault(wait.revision, wait)
    return list(longest.values())[:_REVISIONS_JUDGED]


def _diagnose(window: Window, waits: list[PodWait]) -> dict[int, WaitDiagnosis]:
    histories = PodHistories(window, waits)
    by_moment = defaultdict(list)
    for wait in waits:
        by_moment[moment_to_judge(wait.waiting_since, wait.waited_until, waiting=wait.waiting)].append(wait)
    displaced = {wait.namespace for wait in waits if wait.displaced}
    preempted = preemptions(window, displaced) if displaced else {}
    diagnoses: dict[int, WaitDiagnosis] = {}
    for state in states_at(window, by_moment):
        judged = by_moment[state.at]
        pods = ((histories.waiting_pod(wait, state.at), histories.context(wait, state.at)) for wait in judged)
        diagnoses.update(zip(map(id, judged), diagnose_all(pods, state), strict=True))
        for wait in (wait for wait in judged if wait.displaced):
            priority = dig(histories.pod(wait, state.at), "spec", "priority")
            own = preempted.get((wait.namespace, *wait.workload), [])
            diagnoses[id(wait)] = as_starvation(diagnoses[id(wait)], own, priority, state.at)
    return diagnoses


def _judged_length(waits: list[PodWait], sample: PodWait, cause: str, thresholds: Thresholds) -> timedelta:
    """How long the workload counts as having waited. A new pod in the place of one that waited starts no new wait."""
    if cause == STARVED:
        return max(wait.waited_until for wait in waits) - min(wait.waiting_since for wait in waits)
    if sample.length >= thresholds.min_wait:
        return sample.length
    return max(wait.length for wait in waits if not _was_brief_queue(wait, thresholds))


def _severity(wait: PodWait, length: timedelta, diagnosis: WaitDiagnosis, thresholds: Thresholds) -> Severity:
    if length < thresholds.min_wait or _is_placeholder(diagnosis):
        return "info"
    if diagnosis.outlook == "blocked" and not wait.placed:
        return "critical"
    if wait.placed and diagnosis.cause == "unknown":  # it is over, and there is nothing to act on
        return "info"
    if _is_starved_service(wait, diagnosis):
        return "warning"
    is_queue = diagnosis.cause in _QUEUES or (diagnosis.outlook == "transient" and diagnosis.cause != "nodes_not_ready")
    return "warning" if length >= (thresholds.long_queue if is_queue else thresholds.patience) else "info"


def _is_placeholder(diagnosis: WaitDiagnosis) -> bool:
    """A negative priority is how pods that only reserve room ask to be preempted."""
    return diagnosis.cause == STARVED and (diagnosis.evidence["priority"] or 0) < 0


def _is_starved_service(wait: PodWait, diagnosis: WaitDiagnosis) -> bool:
    """Batch work can bear a wait, and so can a pod for which an autoscaler may add a node."""
    can_wait = wait.workload_kind in _BATCH_KINDS or "autoscaler" in diagnosis.evidence or _is_placeholder(diagnosis)
    return diagnosis.cause == STARVED and not can_wait


def _is_error(wait: PodWait, length: timedelta, diagnosis: WaitDiagnosis) -> bool:
    if diagnosis.outlook == "blocked" or diagnosis.needs_action:
        return not _is_placeholder(diagnosis)
    is_shut_out = diagnosis.cause == "nodes_cordoned" or bool(diagnosis.evidence.get("held_by_services"))
    if is_shut_out and diagnosis.cause != STARVED:
        return length >= _AUTOSCALER_DELAY and "autoscaler" not in diagnosis.evidence
    return length >= _AUTOSCALER_DELAY and _is_starved_service(wait, diagnosis)


def _awaits_scheduler(wait: PodWait, diagnosis: WaitDiagnosis) -> bool:
    """Whether all that is known to be wrong is that the default scheduler has not looked at the pod."""
    by_default = diagnosis.evidence.get("scheduler", "default-scheduler") == "default-scheduler"
    return by_default and not wait.scheduling_message and diagnosis.cause in ("scheduler_silent", "unknown")


def _episode(
    window: Window, waits: list[PodWait], sample: PodWait, diagnosis: WaitDiagnosis, thresholds: Thresholds
) -> Episode:
    still = [wait for wait in waits if wait.waiting]
    counted = still or waits
    judged_length = _judged_length(waits, sample, diagnosis.cause, thresholds)
    is_young = judged_length < thresholds.min_wait
    last_at = max(wait.waited_until for wait in waits)
    may_be_preempted_again = diagnosis.cause == STARVED and sample.placed and window.pods_end - last_at < HANDOVER
    who = f"Pod {sample.name}" if len(counted) == 1 else count(len(counted), "pod")
    length = ("" if len(counted) == 1 else "up to ") + span(max(wait.length for wait in counted))
    if still and sample.doubt == "warnings_only":
        lasted = f" for {length}" if sample.length >= _SAME_MOMENT else ""
        opening = f"{who} found no node{lasted}, and may have one by now: the data holds only Warning Events."
    elif still and is_young and sample.doubt == "undated" and sample.length >= _SAME_MOMENT:
        opening = f"{who} found no node for {length}, as far as the data shows."
    elif still and is_young and sample.doubt == "undated":
        opening = f"{who} found no node. The file does not show for how long; give its time with --captured-at."
    elif still:
        opening = f"{who} {'has' if len(still) == 1 else 'have'} waited {length} for a node."
    else:
        end = "placed" if sample.placed else "deleted" if sample.uid else "the last Event"
        opening = f"{who} waited {length} for a node, until {end}. At the time:"
    return Episode(
        namespace=sample.namespace,
        subject=sample.workload,
        started_at=min(wait.waiting_since for wait in waits),
        last_at=last_at,
        ongoing=bool(still) or may_be_preempted_again,
        cause=diagnosis.cause,
        severity=_severity(sample, judged_length, diagnosis, thresholds),
        summary=f"{opening} {diagnosis.summary}",
        steps=diagnosis.steps,
        evidence={"pod": sample.name, "pods": len(counted), "waited_seconds": round(sample.length.total_seconds())}
        | diagnosis.evidence
        | closed_nodes(diagnosis)
        | ({"not_judged": diagnosis.unjudged} if diagnosis.unjudged else {}),
        node=diagnosis.node,
        outlook=diagnosis.outlook,
        follows=blamed_nodes(diagnosis),
        may_follow=lost_capacity(diagnosis),
        symptom_of=frozenset([SCHEDULER] if _awaits_scheduler(sample, diagnosis) else ()),
        too_young=is_young and sample.doubt != "undated",
        error_in_itself=sample.doubt != "warnings_only" and _is_error(sample, judged_length, diagnosis),
    )
