"""Picks a finding's trigger among the changes that its detector suspects."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from kubewake.analytics.detectors.base import Reference
from kubewake.analytics.detectors.suspects import FieldTest, Revision, Suspect
from kubewake.analytics.engine.triggers.nodes import was_taken_away
from kubewake.analytics.engine.triggers.records import Records
from kubewake.analytics.engine.triggers.revisions import Rollout, failed_rollout
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import Trigger
from kubewake.analytics.history.changes import Change

_SAME_DEPLOYMENT = timedelta(seconds=10)  # objects that are made this close together were applied together


class Candidate(NamedTuple):
    suspect: Suspect
    change: Change
    fields: Sequence[FieldChange]  # those of the change that would cause the finding
    rollout: Rollout | None = None
    is_named: bool = True  # the cause names one of `fields`

    @property
    def trigger(self) -> Trigger:
        change = self.change
        fields = [*self.fields, *(each for each in change.changes if each not in self.fields)]
        return Trigger(
            change.at, change.action, change.kind, change.namespace, change.name, change.by, change.note, fields
        )


def choose(finding: Finding, suspects: Sequence[Suspect], records: Records) -> Candidate | None:
    """Of the changes that were in force when the finding began and would cause it, the last."""
    candidates = [
        candidate
        for suspect in suspects
        for history in records.changes_of(suspect.namespace, suspect.kind, suspect.name)
        for candidate in _candidates(finding, suspect, history, records)
    ]
    candidates = [each for each in candidates if not any(_reverts(each, other) for other in candidates)]
    return max(candidates, key=_rank, default=None)


def _rank(candidate: Candidate) -> tuple[bool, bool, datetime, str]:
    return candidate.suspect.comes_first, candidate.is_named, candidate.change.at, candidate.change.name


def _reverts(later: Candidate, earlier: Candidate) -> bool:
    """A pod that was created in the second of a revert cannot be dated before it, so the revert looks guilty too."""
    undone = {(each.field, each.after, each.before) for each in earlier.fields}
    is_later = later.change.uid == earlier.change.uid and later.change.at > earlier.change.at
    return is_later and bool(undone) and undone == {(each.field, each.before, each.after) for each in later.fields}


def _candidates(finding: Finding, suspect: Suspect, history: Sequence[Change], records: Records) -> Iterator[Candidate]:
    overwritten: set[str] = set()
    for change in reversed(history):
        if change.at > finding.started_at + suspect.clock_error:
            continue
        if change.at < finding.started_at - suspect.within - suspect.clock_error:
            return
        if change.action != "changed":
            if change.action == suspect.action and _is_borne_out(finding, suspect, change, records):
                yield Candidate(suspect, change, [])
            return
        in_force = [each for each in change.changes if each.field not in overwritten]
        # A StatefulSet keeps a pod that is not ready, so a template stays in force on it after a revert.
        if not (isinstance(suspect, Revision) and change.kind == "StatefulSet"):
            overwritten.update(each.field for each in change.changes)
        named = _picked(suspect.edits, in_force)
        if isinstance(suspect, Revision):
            fields = named or _picked(suspect.may_cause, in_force)
            if fields and (rollout := failed_rollout(finding, suspect, change, records, is_named=bool(named))):
                yield Candidate(suspect, change, fields, rollout, bool(named))
        elif named and _is_borne_out(finding, suspect, change, records):
            yield Candidate(suspect, change, named)


def _picked(test: FieldTest | None, fields: Sequence[FieldChange]) -> list[FieldChange]:
    return list(filter(test, fields)) if test else []


def _is_borne_out(finding: Finding, suspect: Suspect, change: Change, records: Records) -> bool:
    if suspect.taken_from:
        step = records.node_steps.get((change.uid, change.version_order))
        spec = records.pod_specs.get((finding.namespace, suspect.taken_from))
        return step is not None and was_taken_away(spec, change, step)
    if not suspect.stops_admission:
        return True
    created = [pod.created_at for pod in records.pods_of(finding, Reference(finding.namespace, *finding.subject))]
    admitted_since = any(change.at < time < finding.started_at - _SAME_DEPLOYMENT for time in created)
    return not admitted_since and any(time < change.at - _SAME_DEPLOYMENT for time in created)


def later_changes(chosen: Candidate, records: Records) -> list[Change]:
    change = chosen.change
    (history,) = records.changes_of(change.namespace, change.kind, change.name)
    return history[history.index(change) + 1 :]


def is_superseded(chosen: Candidate, records: Records) -> bool:
    """Whether the change was already undone or replaced, so that going back one step would not undo it."""
    later = later_changes(chosen, records)
    edited = {each.field for change in later for each in change.changes}
    is_replaced = any(change.action != "changed" for change in later)
    return is_replaced or (bool(chosen.fields) and all(each.field in edited for each in chosen.fields))
