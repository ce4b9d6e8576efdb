"""Two managers keep undoing each other's writes to one field."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import Detector, Episode, Reference
from kubewake.analytics.detectors.conflict.triggers import suspects
from kubewake.analytics.diagnosis.result import Cause
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl, moment
from kubewake.analytics.history.changes import read_changes
from kubewake.analytics.history.window import Window

_FOLDER = Path(__file__).parent
_REPLICAS = "spec.replicas"
_AUTOSCALERS = ("kube-controller-manager", "system:serviceaccount:kube-system:horizontal-pod-autoscaler")

RUNBOOK = """\
Two field managers, or two users in an audit log, take turns to set one field of one object, and each undoes what the
other did. An autoscaler that goes up and down by itself is no conflict, and neither is a revert. Data without managers,
such as a format 1 lake, cannot show a conflict.

**Harm.** Over replicas, pods are started and stopped at each turn, and the workload loses the capacity that its
autoscaler asked for. Over a pod template, each turn is a rollout.

**What to do.** Give the field one owner. If an autoscaler sets the replicas, take `replicas` out of the manifest, or
have the deploying tool ignore it.
"""

CAUSES = [
    Cause("replicas", "Two managers set different numbers of replicas, such as an autoscaler and a GitOps tool."),
    Cause("field", "Two managers want different values in another field."),
]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_reversals: Annotated[int, Meta(ge=2, description="How often in a row one must undo the other.")] = 4
    within: Annotated[timedelta, Meta(description="The longest time from a write to its reversal.")] = timedelta(
        minutes=15
    )


class _Write(NamedTuple):
    at: datetime
    by: str | None
    change: FieldChange


_Turn = list[_Write]
"""One manager's consecutive writes to a field. An autoscaler may take several steps before it is undone."""


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    writes, period = thresholds.min_reversals, thresholds.min_reversals * thresholds.within
    rewritten = window.run(_FOLDER / "rewritten.sql", writes=writes, period=period).fetchall()
    if not rewritten:
        return
    kinds, names = (set(column) for column in zip(*rewritten, strict=True))
    histories: defaultdict[tuple[Reference, str, str], list[_Write]] = defaultdict(list)
    for change in read_changes(window, kinds=kinds, names=names, actions=["changed"], routine=True):
        for each in change.changes:
            subject = Reference(change.namespace, change.kind, change.name)
            histories[subject, change.uid, each.field].append(_Write(change.at, change.by, each))
    for (subject, _, _), history in histories.items():
        for turns in _exchanges(history, thresholds.within):
            if len(turns) > thresholds.min_reversals and turns[-1][0].at + thresholds.within >= window.judged_from:
                yield _episode(subject, turns, ongoing=window.end - turns[-1][-1].at <= thresholds.within)


def _exchanges(history: list[_Write], within: timedelta) -> Iterator[list[_Turn]]:
    """Each longest run of turns in which the same two managers undo each other."""
    turns = [list(writes) for _, writes in groupby(history, lambda write: write.by)]
    run = turns[:1]
    for earlier, turn in pairwise(turns):
        if not _undoes(turn, earlier) or turn[0].at - earlier[-1].at > within:
            yield run
            run = []
        elif len(run) > 1 and run[-2][0].by != turn[0].by:
            yield run
            run = [earlier]
        run.append(turn)
    yield run


def _undoes(turn: _Turn, earlier: _Turn) -> bool:
    """Judged by the turn's first write, so that its later ones cannot take a finding back."""
    (_, by, change), undone = turn[0], earlier[-1]
    if not by or not undone.by:
        return False
    if change.field == _REPLICAS:
        # KEDA scales to zero and back while its HPA does the rest, so a turn that passes through zero is cooperation.
        if len(earlier) > 1 and undone.change.before == "0":
            return False
        return _is_increase(change) != _is_increase(undone.change)
    # Redacted values cannot be compared here, so for them it is enough that the two take turns.
    return change.before == "(hidden)" or change.after in [write.change.before for write in earlier]


def _is_increase(change: FieldChange) -> bool:
    return int(change.after or 0) > int(change.before or 0)


def _episode(subject: Reference, turns: list[_Turn], *, ongoing: bool) -> Episode:
    first, last, previous = turns[0][-1], turns[-1][0], turns[-2][-1]
    field, managers = first.change.field, [turn[0].by or "" for turn in turns[:2]]
    one, other = (_named(manager, field) for manager in managers)
    values = ""
    if "(hidden)" not in (last.change.before, last.change.after):
        values = (
            f" Most recently {previous.by} set it to {previous.change.after or 'nothing'},"
            f" and {last.by} to {last.change.after or 'nothing'}."
        )
    return Episode(
        namespace=subject.namespace,
        subject=Subject(subject.kind, subject.name),
        started_at=first.at,
        last_at=last.at,
        ongoing=ongoing,
        cause="replicas" if field == _REPLICAS else "field",
        severity="warning",
        summary=f"{one} and {other} keep undoing each other on {field}, last at {moment(last.at)}.{values}",
        steps=list(_steps(subject, field, managers)),
        evidence={"field": field, "managers": managers, "values": [previous.change.after, last.change.after]},
        members=frozenset(f"{field} {turn[0].at.isoformat()}" for turn in turns[1:]),
    )


def _named(manager: str, field: str) -> str:
    return f"{manager} (a HorizontalPodAutoscaler)" if field == _REPLICAS and manager in _AUTOSCALERS else manager


def _steps(subject: Reference, field: str, managers: list[str]) -> Iterator[Step]:
    if field == _REPLICAS:
        yield Step("Let one of them own the count: if an autoscaler should, remove spec.replicas from the manifest")
    else:
        yield Step(f"Let one of them own {field}: remove it from the other's configuration, or give both one value")
    if any("argocd" in manager for manager in managers):
        yield Step(
            f"To have Argo CD leave it alone, list {field} under the Application's ignoreDifferences,"
            " and set the sync option RespectIgnoreDifferences=true"
        )
    show = ("get", "--show-managed-fields", "--output=yaml")
    yield Step("See who owns which field", kubectl(subject.namespace, *show, names=[f"{subject.kind}/{subject.name}"]))


def finish(episode: Episode) -> Episode:
    reversals = len(episode.members)
    summary = f"{episode.summary} That makes {reversals:,} reversals."
    return replace(episode, summary=summary, evidence=episode.evidence | {"reversals": reversals})


DETECTOR = Detector(
    name="conflict",
    find=find,
    finish=finish,
    suspects=suspects,
    runbook=RUNBOOK,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=("Deployment",),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=_FOLDER / "evidence.sql",
)
