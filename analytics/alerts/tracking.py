"""Carries findings from one evaluation to the next. What only a follower can know goes into their evidence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from kubewake.analytics.alerts.visibility import Visibility
from kubewake.analytics.engine.settings import Mute
from kubewake.analytics.findings.finding import SEVERITIES, Finding, Severity
from kubewake.analytics.findings.incidents import AFTERMATH, shares_cause, with_roots
from kubewake.analytics.findings.wording import moment
from kubewake.lake.streams import Gap

_LONGEST_PATIENCE = timedelta(minutes=20)  # no detector needs a longer silence to call something over
_RELIST = timedelta(seconds=5)  # what a list shows is dated just after the gap that the list ends


def worst(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


def peak_severity(finding: Finding) -> Severity:
    peak = finding.evidence.get("peak_severity")
    return worst([finding.severity, *(each for each in SEVERITIES if each == peak)])


def is_muted(finding: Finding) -> bool:
    return finding.evidence.get("closed_because") == "muted"


@dataclass(frozen=True)
class Evaluation:
    """From one evaluation to the next, which is at the end of the visibility's extent."""

    previous: datetime
    visibility: Visibility
    mutes: Sequence[Mute]
    quiet: timedelta  # how much data must follow a gap before anything is called over

    @property
    def at(self) -> datetime:
        return self.visibility.extent.end


def advance(known: Mapping[str, Finding], seen: Iterable[Finding], evaluation: Evaluation) -> dict[str, Finding]:
    """`seen` is what the detectors report now, muted findings included, under the ids of those that they continue."""
    latest = {finding.id: finding for finding in seen}
    after = {id_: kept for id_ in {**known, **latest} if (kept := _next(known.get(id_), latest.get(id_), evaluation))}
    for id_, finding in after.items():
        cause = after.get(known[id_].caused_by or "") if id_ in known else None
        if cause and not finding.caused_by and _still_follows(finding, cause, known[id_], evaluation.at):
            after[id_] = replace(finding, caused_by=cause.id)
    after |= _replaced(known, latest, after)
    return {finding.id: finding for finding in with_roots(list(after.values()))}


def _replaced(
    known: Mapping[str, Finding], latest: Mapping[str, Finding], after: Mapping[str, Finding]
) -> dict[str, Finding]:
    """Links a finding that has just given way to a new one on its subject, as repeated evictions do to a storm."""
    successors = {
        (each.namespace, each.subject): each.id
        for id_, each in after.items()
        if id_ not in known and each.ended_at is None and each.severity != "info"
    }
    return {
        id_: replace(after[id_], caused_by=successor)
        for id_, old in known.items()
        if id_ not in latest and old.ended_at is None and old.caused_by is None
        if (successor := successors.get((old.namespace, old.subject)))
    }


def _still_follows(finding: Finding, cause: Finding, before: Finding, at: datetime) -> bool:
    """Whether a link that the detectors have dropped is kept."""
    # The first workload that a quota refused stands for the quota for as long as that refuses any of the others.
    if shares_cause(finding, cause) and not before.ended_at:
        return True
    # The last eviction often comes just after the node is back, and is no new incident.
    return (finding.ended_at or at) - (cause.ended_at or at) <= AFTERMATH


def _next(old: Finding | None, new: Finding | None, evaluation: Evaluation) -> Finding | None:
    current = new or old
    if current and any(mute.matches(current) for mute in evaluation.mutes):
        return _closed(old, evaluation.at, "muted", "It has been muted.") if old and not old.ended_at else old
    if new is None:
        return _vanished(old, evaluation) if old and not old.ended_at else old
    if old and not new.is_at_least(peak_severity(old)):
        new = _noting(new, peak_severity=peak_severity(old))
    if new.ended_at is None:
        return new
    if old and old.ended_at and (old.ended_at >= new.ended_at or is_muted(old)):
        return old  # keep the stored finding: later evaluations read less of its time span
    gap = evaluation.visibility.last_gap(
        new, new.ended_at - _RELIST, min(evaluation.at, new.ended_at + _LONGEST_PATIENCE)
    )
    if old and not old.ended_at and _must_stay_open(old, gap, evaluation):
        return _noting(old, data_missing=True)
    return _doubting(new, gap)


def _vanished(finding: Finding, evaluation: Evaluation) -> Finding:
    """Some things are reported only while they last, such as a short queue; and thresholds can be changed."""
    gap = evaluation.visibility.last_gap(finding, evaluation.previous - evaluation.quiet, evaluation.at)
    if _must_stay_open(finding, gap, evaluation):
        return _noting(finding, data_missing=True)
    return _doubting(_closed(finding, evaluation.at, "vanished", "It is no longer found."), gap)


def _must_stay_open(finding: Finding, gap: Gap | None, evaluation: Evaluation) -> bool:
    return evaluation.visibility.lacks_data_for(finding) or (
        gap is not None and evaluation.at < gap.until + evaluation.quiet
    )


def _closed(finding: Finding, at: datetime, because: str, sentence: str) -> Finding:
    evidence = {key: value for key, value in finding.evidence.items() if key != "data_missing"}
    return replace(
        finding,
        ended_at=at,
        severity="warning" if finding.severity == "critical" else finding.severity,
        summary=f"{sentence} When last seen: {finding.summary}",
        evidence=evidence | {"closed_because": because, "peak_severity": peak_severity(finding)},
    )


def _doubting(finding: Finding, gap: Gap | None) -> Finding:
    if gap is None:
        return finding
    doubt = f"When it ended is uncertain: data is missing from {moment(gap.since)} to {moment(gap.until)}."
    return _noting(replace(finding, summary=f"{finding.summary} {doubt}"), end_uncertain=True)


def _noting(finding: Finding, **evidence: Any) -> Finding:
    return replace(finding, evidence=finding.evidence | evidence)
