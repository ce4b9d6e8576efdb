"""Gives each finding the change that triggered it, and the step that undoes that change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.detectors.suspects import Suspect
from kubewake.analytics.engine.optional import optional_step
from kubewake.analytics.engine.triggers.choice import choose, is_superseded
from kubewake.analytics.engine.triggers.records import Records, read_records
from kubewake.analytics.engine.triggers.revisions import compared_with_previous
from kubewake.analytics.engine.triggers.undo import undo_step
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.shards import shards
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store

_SEARCHED_FOR = timedelta(minutes=10)


def with_triggers(
    store: Store,
    extent: Extent,
    findings: Sequence[Finding],
    stored: Iterable[Finding],
    at: datetime | None = None,
    watched_only: bool = False,
) -> list[Finding]:
    """The same findings in the same order. A stored finding keeps its trigger, even if the change has left the lake."""
    known = {each.id: each for each in stored}
    kept = [replace(each, trigger=known[each.id].trigger) if each.id in known else each for each in findings]
    with optional_step("Triggers", extent.cluster):
        unsettled = [each for each in kept if not (watched_only and _has_no_trigger(known.get(each.id), each, extent))]
        suspected = [(each, suspects) for each in unsettled if (suspects := _suspects(each))]
        if not suspected:
            return kept
        since = min(_search_from(each, suspects, watched_only and each.id in known) for each, suspects in suspected)
        records = retrying(
            store, lambda: read_records(store, shards(store, extent, since, at, watched_only), suspected)
        )
        resolved = {each.id: _resolved(each, suspects, records) for each, suspects in suspected}
        return [resolved.get(each.id, each) for each in kept]
    return kept


def _has_no_trigger(stored: Finding | None, finding: Finding, extent: Extent) -> bool:
    """Whether a follower's earlier checks have searched in vain. Later data holds no change from before the start."""
    if stored is None or stored.trigger or extent.end - finding.started_at < _SEARCHED_FOR:
        return False
    return (stored.cause, stored.started_at) == (finding.cause, finding.started_at)


def _suspects(finding: Finding) -> list[Suspect]:
    detector = DETECTORS.get(finding.detector)
    return list(detector.suspects(finding)) if detector and detector.suspects else []


def _search_from(finding: Finding, suspects: Sequence[Suspect], was_searched: bool) -> datetime:
    """A follower searches the earlier days once, when the finding is new, and not at every check."""
    if was_searched:
        return finding.trigger.at if finding.trigger else finding.started_at
    return finding.started_at - max(each.within for each in suspects)


def _resolved(finding: Finding, suspects: Sequence[Suspect], records: Records) -> Finding:
    chosen = choose(finding, suspects, records)
    if chosen is None or (finding.trigger and finding.trigger.title != chosen.trigger.title):
        return finding
    trigger = chosen.trigger
    comparison = compared_with_previous(chosen.rollout) if chosen.rollout else ""
    fix = list(finding.fix)
    if chosen.suspect.can_be_undone and not finding.ended_at and not is_superseded(chosen, records):
        undo = undo_step(chosen, records)
        if not (undo.command and any(step.endswith(f"\n{undo.command}") for step in fix)):
            fix.insert(1, str(undo))  # the first step shows the fault, and an alert shows only a few
    return replace(finding, trigger=trigger, summary=f"{finding.summary} {comparison}".rstrip(), fix=fix)
