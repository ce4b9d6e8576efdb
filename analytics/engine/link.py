"""Links each finding to the one that caused it, by what its episode says that it depends on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from kubewake.analytics.detectors.base import Detector, Episode, Reference
from kubewake.analytics.findings.finding import SEVERITIES, Finding
from kubewake.analytics.findings.incidents import AFTERMATH, SHARED_CAUSE, with_roots

# A failure is noticed a little after its first effects: a node turns NotReady most of a minute after it dies.
_NOTICED_WITHIN = timedelta(minutes=1)


def link(
    findings: Sequence[Finding],
    episodes: Sequence[Episode],
    symptoms: Iterable[Episode],
    detectors: Mapping[str, Detector],
) -> list[Finding]:
    """The findings of one cluster with `caused_by` and `incident` set. `episodes` are theirs, in the same order.

    A link passes through `symptoms`, which may have no finding: what depends on an empty Service follows from the
    finding on the workload behind that Service.
    """
    by_subject = defaultdict(list)
    for index, (finding, episode) in enumerate(zip(findings, episodes, strict=True)):
        detector = detectors[finding.detector]
        if detector.reports_node_outages if episode.subject.kind == "Node" else detector.explains_symptoms:
            by_subject[episode.reference].append(index)
    behind: dict[Reference, set[Reference]] = defaultdict(set)
    for symptom in symptoms:
        behind[symptom.reference] |= symptom.symptom_of

    def about(references: Iterable[Reference]) -> Iterator[int]:
        for reference in references:
            for subject in (reference, *sorted(behind.get(reference, ()), key=str)):
                yield from by_subject.get(subject, ())

    causes: dict[int, int] = {}
    for index, effect in enumerate(episodes):
        began_by = effect.started_at + _NOTICED_WITHIN
        earlier = (each for each in about(effect.may_follow) if episodes[each].started_at <= began_by)
        candidates = [each for each in (*about(effect.follows), *earlier) if _accounts_for(episodes[each], effect)]
        # A node in maintenance is `info` and can still be a cause. Any other `info` finding is about what works.
        candidates = [each for each in candidates if findings[each].severity != "info" or not findings[each].namespace]
        # A stuck claim waits for the stuck pod of a workload, whatever else is wrong with that workload.
        own = findings[index].detector
        candidates.sort(key=lambda each: (findings[each].severity == "info", findings[each].detector != own))
        _set_cause(causes, index, candidates)
    _link_to_first_of_shared_cause(episodes, causes)

    linked = [
        replace(
            finding,
            caused_by=findings[causes[index]].id if index in causes else None,
            evidence=finding.evidence | ({SHARED_CAUSE: episode.shared_cause} if episode.shared_cause else {}),
        )
        for index, (finding, episode) in enumerate(zip(findings, episodes, strict=True))
    ]
    _raise_severities(linked, causes)
    return with_roots(linked)


def _accounts_for(cause: Episode, effect: Episode) -> bool:
    """An effect that outlasts its cause is a problem of its own."""
    if effect.ongoing:
        return cause.ongoing
    if cause.started_at > effect.last_at:
        return False
    return cause.ongoing or (effect.started_at <= cause.last_at and effect.last_at <= cause.last_at + AFTERMATH)


def _chain(causes: Mapping[int, int], index: int) -> Iterator[int]:
    """A finding, its cause, that one's cause, and so on."""
    yield index
    while index in causes:
        index = causes[index]
        yield index


def _set_cause(causes: dict[int, int], effect: int, candidates: Iterable[int]) -> None:
    """Takes the first candidate that closes no cycle."""
    for candidate in candidates:
        if effect not in _chain(causes, candidate):
            causes[effect] = candidate
            return


def _link_to_first_of_shared_cause(episodes: Sequence[Episode], causes: dict[int, int]) -> None:
    firsts: dict[str, list[int]] = defaultdict(list)
    for index, episode in sorted(enumerate(episodes), key=lambda pair: (pair[1].started_at, pair[1].subject)):
        if episode.shared_cause and episode.severity != "info" and index not in causes:
            earlier = firsts[episode.shared_cause]
            _set_cause(causes, index, (each for each in earlier if _accounts_for(episodes[each], episode)))
            if index not in causes:
                earlier.append(index)


def _raise_severities(findings: list[Finding], causes: Mapping[int, int]) -> None:
    """A cause that lasts is as severe as its worst effect, since the effect is shown and sent under it."""
    for effect in causes:
        severity = findings[effect].severity
        for index in _chain(causes, causes[effect]):
            cause = findings[index]
            if cause.ended_at is None and SEVERITIES.index(severity) < SEVERITIES.index(cause.severity):
                findings[index] = replace(cause, severity=severity)
