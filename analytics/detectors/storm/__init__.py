"""A controller keeps replacing pods that are taken from it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import polars as pl
from msgspec import Meta, Struct, structs

from kubewake.analytics.detectors.base import Detector, Episode, Lead, Reference, episode_rows, number_episodes
from kubewake.analytics.detectors.storm.causes import CAUSES, explain_loop
from kubewake.analytics.detectors.storm.causes.loop import Loop, usual_loss
from kubewake.analytics.detectors.storm.causes.maintenance import was_tainted_later, went_with_its_node
from kubewake.analytics.detectors.storm.causes.taints import eviction_by_taint
from kubewake.analytics.detectors.storm.pinned_templates import pinned_templates
from kubewake.analytics.detectors.storm.replica_sets import replica_set_storms
from kubewake.analytics.detectors.storm.rows import OwnedPod, PodLoss, Replacement
from kubewake.analytics.detectors.storm.triggers import suspects
from kubewake.analytics.findings.wording import count, span
from kubewake.analytics.history.pods import PodHistories
from kubewake.analytics.history.rows import rows_of
from kubewake.analytics.history.tables import finds_any
from kubewake.analytics.history.window import Window

_FOLDER = Path(__file__).parent

RUNBOOK = """\
A workload's pods are evicted, preempted or refused by a kubelet, their replacements meet the same end, and so on.
Rate does not define a storm. A rollout, a scale-down or a Job's completions may churn far faster and are never one,
and a drain or a node failure that costs each pod once is not either. One pod replaced every five minutes on a dead
node is, and is reported as soon as the first replacement lands there.

**Harm.** The workload is down or degraded, and Terminating or Failed pods pile up in etcd and count against quotas.

**What to do.** Stop the loop first, by scaling to zero; then remove the cause; then clear the pile. The finding gives
the commands. It offers those that stop or delete pods only when the cause is shown for most of the pods counted, and
scaling to zero only while the storm lasts. Force-delete pods only when their node is really off.
"""

LEAD = Lead(
    words=r"(hundreds|thousands|\d{3,6}) (of )?(\w{1,20} )?pods|pods? .{0,40}(recreated|re-created|"
    r"replaced) .{0,20}(loop|again)|"
    r"(endless|keeps?) .{0,20}(creating|spawning) .{0,20}pods",
    symptom="pods that are replaced without end",
    explanation="That happens when spec.nodeName skips the scheduler, and a node that is down or tainted evicts each "
    "replacement; a nodeSelector makes one pod wait instead.",
    command="kubectl get deploy,pods,nodes,events -o yaml",
)


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_generations: Annotated[
        int,
        Meta(
            ge=2,
            description="Replacements lost in a row; one more if evicted or preempted, two if unexplained.",
        ),
    ] = 3
    min_duration: Annotated[timedelta, Meta(description="A shorter burst is a race that has healed itself.")] = (
        timedelta(seconds=10)
    )
    max_lifetime: Annotated[
        timedelta, Meta(description="A replacement that ran for longer than this was a success.")
    ] = timedelta(minutes=15)
    min_replica_sets: Annotated[
        int, Meta(ge=2, description="ReplicaSets of one Deployment, each within a minute of the last.")
    ] = 10


_QUIET = timedelta(minutes=15)
_SETTLED = timedelta(minutes=1)
_DAEMON_BACKOFF = timedelta(minutes=17)  # a DaemonSet keeps a failed pod for up to 15 minutes before it replaces it
_STARVED_AFTER = timedelta(minutes=1)
_OWNER = ["namespace", "owner_kind", "owner_name"]
_EXTRA_GENERATIONS = {"eviction": 1, "preempted": 1, "deleted": 2}  # these also happen to healthy workloads
_LARGE_BURST = 20
_EVENTS_ONLY = "Some are known only from Events, which get dropped in a burst; recorded pods would give the full count."


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    storms = list(_pod_storms(window, thresholds))
    yield from storms
    reported = {each.reference for each in storms}
    yield from (each for each in pinned_templates(window) if each.reference not in reported)
    yield from replica_set_storms(window, thresholds.min_replica_sets)


def _pod_storms(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not finds_any(window, _FOLDER / "any_loss.sql", max_lifetime=thresholds.max_lifetime):
        return
    pods = window.frame(_FOLDER / "pods.sql", max_lifetime=thresholds.max_lifetime)
    if pods.is_empty():
        return
    # A pinned pod on a dead node is doomed from birth, however long its toleration lets it wait.
    doomed = (pl.col("ended_at") - pl.col("created_at") <= thresholds.max_lifetime) | (
        pl.col("pinned") & ~pl.col("started")
    )
    losses = pods.filter(pl.col("how").is_not_null()).with_columns(doomed=doomed & pl.col("created_at").is_not_null())
    losses = losses.with_columns(since=pl.when("doomed").then("created_at").otherwise("ended_at"))
    # Before 1.26 only an Event, which may be missing, tells a taint's eviction from any other delete.
    losses = losses.with_columns(
        maybe_taint=(pl.col("how") == "taint") | ((pl.col("how") == "deleted") & pl.col("pinned"))
    )
    suspicious = (pl.len() >= thresholds.min_generations) | pl.col("maybe_taint").any()
    slack = pl.when(pl.col("owner_kind") == "DaemonSet").then(_DAEMON_BACKOFF - _QUIET).otherwise(timedelta(0))
    losses = losses.with_columns(reach=pl.col("ended_at") + slack)
    numbered = number_episodes(losses, _OWNER, "since", "reach", _QUIET).filter(suspicious.over("episode"))

    siblings = pods.partition_by(_OWNER, as_dict=True)
    candidates = []
    for rows in episode_rows(PodLoss, numbered.sort("episode", "ended_at", "created_at", "name")):
        lost: list[PodLoss] = [
            structs.replace(row, tainted_later=was_tainted_later(window, row))
            for row in rows
            if not went_with_its_node(window, row)
        ]
        if not lost:
            continue
        of_owner = siblings[lost[0].namespace, lost[0].owner_kind, lost[0].owner_name]
        made_since = rows_of(Replacement, of_owner.filter(pl.col("created_at") >= lost[0].ended_at))
        at_risk = [pod for pod in made_since if _is_on_evicting_node(window, pod)] if lost[-1].maybe_taint else []
        if at_risk or (lost[-1].ended_at >= window.judged_from - _QUIET and _is_loop(lost, made_since, thresholds)):
            candidates.append((lost, made_since, at_risk))

    samples = [_sample(lost, made_since) for lost, made_since, _ in candidates]
    histories = PodHistories(window, samples)
    for (lost, made_since, at_risk), sample in zip(candidates, samples, strict=True):
        pod = histories.pod(sample, window.end)
        waiting = [each for each in at_risk if _will_be_evicted(window, pod, each, lost[-1])]
        if waiting or _is_loop(lost, made_since, thresholds):
            loop = Loop(lost, waiting, pod, histories.events(sample, window.end), _period(lost))
            yield _episode(window, loop, made_since)


def _is_on_evicting_node(window: Window, pod: OwnedPod) -> bool:
    node = window.nodes.get(pod.node, window.end) if pod.ended_at is None else None
    return node is not None and node.evicts


def _will_be_evicted(window: Window, pod: Any, replacement: Replacement, last_loss: PodLoss) -> bool:
    """The proof that needs no repetition: a replacement was put on a node that was already set to evict it."""
    born = replacement.created_at
    return (
        abs(born - last_loss.ended_at) <= _QUIET
        and not replacement.owner_stopped
        and all(eviction_by_taint(pod, window.nodes.get(replacement.node, time)) for time in (born, window.end))
    )


def _generations(lost: list[PodLoss]) -> list[datetime]:
    """The longest run of losses in which each pod was made after the one before it was lost."""
    chain = [lost[0].ended_at]
    for loss in lost[1:]:
        doomed = loss.doomed and not loss.tainted_later
        if doomed and loss.created_at and loss.created_at >= chain[-1] and loss.ended_at > chain[-1]:
            chain.append(loss.ended_at)
    return chain


def _is_loop(lost: list[PodLoss], made_since: list[Replacement], thresholds: Thresholds) -> bool:
    first, last = lost[0].ended_at, lost[-1].ended_at
    if last - first < thresholds.min_duration and len(lost) < _LARGE_BURST:
        return False
    # In a large, busy workload some losses follow each other by chance, while most new pods do well.
    if 2 * len(lost) < sum(pod.created_at <= last for pod in made_since):
        return False
    how = usual_loss(lost)
    if how == "preempted" and _is_starved(lost):
        return False
    if len(_generations(lost)) >= thresholds.min_generations + _EXTRA_GENERATIONS.get(how, 0):
        return True
    # Controllers stop announcing pods after 25, so Events alone show only the losses. A failed node costs its pods
    # in one wave, and they had been placed by the scheduler.
    waves = {int(loss.ended_at.timestamp()) // 5 for loss in lost if loss.created_at is None and not loss.started}
    return how == "taint" and len(waves) >= 3 * thresholds.min_generations


def _is_starved(lost: list[PodLoss]) -> bool:
    """Whether most replacements waited long for a node, and held it for less. `pending` reports that as starvation."""
    replacements = [
        (timedelta(seconds=loss.waited_seconds or 0), loss.ended_at - loss.created_at)
        for loss in lost
        if loss.created_at and loss.created_at >= lost[0].ended_at
    ]
    return 2 * sum(wait >= _STARVED_AFTER > lifetime - wait for wait, lifetime in replacements) > len(replacements)


def _period(lost: list[PodLoss]) -> timedelta | None:
    chain = _generations(lost)
    steps = [(later - earlier).total_seconds() for earlier, later in pairwise(chain)]
    return timedelta(seconds=median(steps)) if steps else None


def _sample(lost: list[PodLoss], made_since: list[Replacement]) -> OwnedPod:
    """The pod whose spec and Events stand for all: the last that was lost in the usual way, if one is on record."""
    how = usual_loss(lost)
    usual = [loss for loss in lost if loss.how == how]
    return next((pod for pod in reversed([*made_since, *lost, *usual]) if pod.uid), usual[-1])


def _identity(pod: OwnedPod) -> str:
    """A StatefulSet's pods reuse their names."""
    return str(pod.uid or (f"{pod.name} {pod.ended_at}" if pod.owner_kind == "StatefulSet" else pod.name))


def _episode(window: Window, loop: Loop, made_since: list[Replacement]) -> Episode:
    lost, latest, waiting = loop.lost, loop.latest, loop.waiting
    end = window.pods_end if latest.uid else window.end
    # Where the nodes are known, `waiting` has already said whether a taint will strike again.
    by_taint = latest.how == "taint" and window.extent.has("Node")
    # A controller that backs off doubles each pause, so the last one says more than the usual one.
    last_pause = latest.ended_at - lost[-2:][0].ended_at
    patience = _SETTLED if by_taint else max(_SETTLED, 3 * (loop.period or _SETTLED), min(3 * last_pause, _QUIET))
    if latest.owner_kind == "DaemonSet" and any(pod.failed for pod in lost):
        patience = _DAEMON_BACKOFF
    ongoing = bool(waiting) or (not latest.owner_stopped and end - latest.ended_at <= patience)
    horizon = end if ongoing else latest.ended_at + timedelta(seconds=5)
    pods = {_identity(pod): pod for pod in [*(pod for pod in made_since if pod.created_at <= horizon), *lost]}
    diagnosis = explain_loop(window, loop, list(pods.values()), ongoing=ongoing)
    # Events do not show how long each pod waited, so `pending` may be reporting the same preemptions as starvation.
    may_be_starved = diagnosis["cause"] == "preempted" and any(loss.uid is None for loss in lost)
    return Episode(
        namespace=latest.namespace,
        subject=latest.workload,
        started_at=lost[0].ended_at,
        last_at=max(pod.created_at for pod in waiting) if waiting else latest.ended_at,
        ongoing=ongoing,
        members=frozenset(pods),
        symptom_of=frozenset([Reference(latest.namespace, *latest.workload)] if may_be_starved else []),
        **diagnosis,
    )


def finish(episode: Episode) -> Episode:
    if episode.cause == "pinned_template":
        return episode
    evidence, created = episode.evidence, len(episode.members)
    length = episode.last_at - episode.started_at
    rate = created / max(length / timedelta(minutes=1), 1 / 60)
    pace = ""
    if created > 2 and length:
        pace = f" ({rate:,.0f} a minute)" if rate >= 2 else f" in {span(length)}"
    left = [
        f"{evidence[key]:,} {state}"
        for key, state in (("terminating", "stuck Terminating"), ("failed", "left Failed"))
        if evidence.get(key)
    ]
    tally = ", ".join([f"{count(created, 'pod')} created{pace}", *left]) + "."
    if evidence.get("lower_bound"):
        tally = f"At least {tally} {_EVENTS_ONLY}"
    return replace(episode, summary=f"{episode.summary} {tally}", evidence={"pods_created": created} | evidence)


DETECTOR = Detector(
    name="storm",
    keeps_severity=True,
    find=find,
    finish=finish,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    rejoin_within=_QUIET,
    needs=("Pod",),
    chart="churn",
    evidence_query=_FOLDER / "evidence.sql",
)
