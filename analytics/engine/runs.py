"""Makes one episode of those that tell of one problem with runs: a wait and its timeout, or runs that fail alike."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from kubewake.analytics.detectors.base import Detector, Episode, Outcome, Reference
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.findings.finding import SEVERITIES
from kubewake.analytics.findings.wording import listing
from kubewake.analytics.history.window import Window

_ASSISTANT = "affinity-assistant-"
# Evidence that names something which runs of different Pipelines can have in common.
_SHARED = ("claim", "quota", "service_account", "webhook", "image", "missing", "coschedule")
# Evidence that tells two problems of one Pipeline apart.
_PARTICULAR = ("step", "container", "wait_cause")
_CLAIM_OF_ONE_RUN = re.compile(r"pvc-[0-9a-f]{10}")
_GENERATED_SUFFIX = re.compile(r"-[b-df-hj-np-tv-xz24-9]{5}$")
_SLACK = timedelta(seconds=30)  # between the end of a pod's wait and the run's report of it


def with_likeness(window: Window, episodes: list[Episode]) -> list[Episode]:
    """Sets `alike` on the episodes of Tekton's runs and their assistants."""
    names = [each.subject.name for each in episodes if _is_of_a_run(each)]
    if not names:
        return episodes
    rows = window.run("history/run_definitions", names=names).fetchall()
    definitions = {Reference(namespace, kind, name): definition for kind, namespace, name, definition in rows}
    return [
        replace(each, alike=_likeness(each, definitions.get(each.reference))) if _is_of_a_run(each) else each
        for each in episodes
    ]


def _is_of_a_run(episode: Episode) -> bool:
    return episode.subject.kind in ("PipelineRun", "TaskRun") or episode.subject.name.startswith(_ASSISTANT)


def _likeness(episode: Episode, definition: str | None) -> str:
    for key in _SHARED:
        if (value := episode.evidence.get(key)) and not _CLAIM_OF_ONE_RUN.match(str(value)):
            return f"{key} {value}"
    name = episode.subject.name
    definition = definition or (_ASSISTANT if name.startswith(_ASSISTANT) else _GENERATED_SUFFIX.sub("", name))
    return repr([definition, episode.node, *map(episode.evidence.get, _PARTICULAR)])


def one_per_problem(episodes: Sequence[Named], detectors: Mapping[str, Detector]) -> list[Named]:
    return _join_alike(_without_tasks_of_refused_assistants(_attach_outcomes(episodes)), detectors)


def _attach_outcomes(episodes: Sequence[Named]) -> list[Named]:
    """Tells a run's end in the episode that led to it, and leaves out a container's episode that only repeats it."""
    kept = dict(enumerate(episodes))
    by_subject = defaultdict(list)
    for index, (_, episode) in kept.items():
        if episode.outcome is None:
            by_subject[episode.reference].append(index)
    for index, (_, end) in enumerate(episodes):
        if (outcome := end.outcome) is None:
            continue
        for other_index in by_subject[end.reference]:
            name, other = episodes[other_index]
            if other_index not in kept or other.started_at > outcome.at + _SLACK or other.last_at < outcome.since:
                continue
            repeats = other.severity == "info" or (other.cause == end.cause and name not in outcome.of)
            if name == "container_failure" and repeats and end.severity != "info":
                del kept[other_index]
                continue
            led_to_it = other.severity != "info" or other.last_at >= outcome.at - _SLACK
            if index in kept and name in outcome.of and led_to_it:
                kept[other_index] = name, _with_outcome(kept[other_index][1], end, outcome)
                del kept[index]
    return list(kept.values())


def _with_outcome(episode: Episode, end: Episode, outcome: Outcome) -> Episode:
    """A wait ends when its pod is deleted, but the problem stays open for as long as the failure of its run does."""
    whole = replace(
        episode,
        summary=f"{episode.summary} {outcome.sentence}",
        steps=list(dict.fromkeys([*episode.steps, *outcome.steps])),
        evidence=episode.evidence | {"run_outcome": end.cause},
    )
    if end.severity == "info":
        return whole
    return replace(
        whole,
        severity=episode.severity if episode.ongoing and episode.severity == "critical" else end.severity,
        ongoing=episode.ongoing or end.ongoing,
        last_at=max(episode.last_at, end.last_at),
    )


def _without_tasks_of_refused_assistants(episodes: list[Named]) -> list[Named]:
    """A task waits for an assistant whose pod the API server refuses. The refusal is the problem."""
    refused = {
        (each.namespace, each.subject.name): index
        for index, (name, each) in enumerate(episodes)
        if name == "rejected_create" and each.subject.name.startswith(_ASSISTANT) and each.severity != "info"
    }
    kept = dict(enumerate(episodes))
    for index, (name, wait) in enumerate(episodes):
        cause = refused.get((wait.namespace, wait.evidence.get("wanted", ""))) if name == "pending" else None
        if cause is not None and episodes[cause][1].ongoing >= wait.ongoing:
            detector, refusal = kept[cause]
            sentence = f"This is the affinity assistant of {wait.subject.name}, whose task cannot be placed without it."
            kept[cause] = detector, replace(refusal, summary=f"{refusal.summary} {sentence}")
            del kept[index]
    return list(kept.values())


def _join_alike(episodes: list[Named], detectors: Mapping[str, Detector]) -> list[Named]:
    joined = [(name, each) for name, each in episodes if not each.alike]
    groups: dict[tuple[str, str | None, str, str], list[list[Episode]]] = defaultdict(list)
    for name, episode in sorted(episodes, key=lambda each: (each[1].started_at, each[1].subject)):
        if episode.alike:
            series, gap = groups[name, episode.namespace, episode.cause, episode.alike], detectors[name].rejoin_within
            if series and any(each.ongoing or episode.started_at <= each.last_at + gap for each in series[-1]):
                series[-1].append(episode)
            else:
                series.append([episode])
    return joined + [(name, _as_one(runs)) for (name, *_), series in groups.items() for runs in series]


def _as_one(episodes: list[Episode]) -> Episode:
    """On the first run, so that the finding keeps its id as more runs join it."""
    first, names = episodes[0], list(dict.fromkeys(each.subject.name for each in episodes))
    if len(episodes) == 1:
        return replace(first, runs=frozenset(names))
    worst = min(episodes, key=lambda each: (not each.ongoing, SEVERITIES.index(each.severity)))
    alike = f" {len(names):,} runs have this problem: {listing(names, 3)}." if len(names) > 1 else ""
    return replace(
        worst,
        subject=first.subject,
        started_at=first.started_at,
        last_at=max(each.last_at for each in episodes),
        summary=worst.summary + alike,
        evidence=worst.evidence | {"runs": len(names), "run_names": names[-20:]},
        runs=frozenset(names),
    )
