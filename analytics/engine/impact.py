"""Gives each episode its impact, and the severity that follows from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from msgspec import structs

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.engine.impact_wording import describe_impact
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.findings.finding import Severity
from kubewake.analytics.history.shards import Shard
from kubewake.analytics.history.shortfalls import Scope, Shortfall, shortfalls_in
from kubewake.lake.extent import Extent

OverShards = Callable[[Callable[[Shard], list[Shortfall]], Sequence[Shard]], Iterable[list[Shortfall]]]

_SERVING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
_CRITICAL_AFTER_LOSS = timedelta(minutes=1)  # with none ready, for a workload that had been serving
_CRITICAL_AFTER_START = timedelta(minutes=5)  # for one that has not served yet, and may only be slow to start
_CRITICAL_FOR = timedelta(minutes=10)  # after the last outage, so that a pod that comes and goes pages once


def with_impact(episodes: list[Named], work: Sequence[Shard], over_shards: OverShards) -> list[Named]:
    """For one cluster, whose shards are in order of time."""
    if not episodes:
        return episodes
    extent = work[-1].extent
    parts = defaultdict(list)
    for _, episode in episodes:
        for zone_or_pool in episode.follows if episode.subject.kind == "Node" else ():
            parts[zone_or_pool].append(episode)
    scopes = [
        scope
        for index, (name, episode) in enumerate(episodes)
        for scope in _scopes(index, name, episode, parts[episode.reference])
    ]
    if not scopes or not any(map(extent.has, _SERVING_KINDS)):
        return episodes
    workloads: dict[int, dict[tuple[str, str, str], Shortfall]] = defaultdict(dict)
    for found in over_shards(partial(shortfalls_in, scopes), work):
        for each in found:
            seen, key = workloads[each.scope], (each.namespace, each.kind, each.name)
            seen[key] = _joined(seen[key], each) if key in seen else each
    gaps = _gaps(extent)
    return [
        (name, _assessed(name, episode, list(workloads[index].values()), gaps, extent.end))
        for index, (name, episode) in enumerate(episodes)
    ]


def _scopes(index: int, detector: str, episode: Episode, parts: Sequence[Episode]) -> Iterator[Scope]:
    """`parts` are the episodes of a zone's or a pool's nodes."""
    built_in = DETECTORS.get(detector)
    if built_in and not built_in.explains_symptoms:  # its pods work, so an outage at the same time has another cause
        return
    scope = partial(Scope, index, episode.started_at, None if episode.ongoing else episode.last_at)
    if built_in and built_in.reports_node_outages:
        for each in [episode, *parts]:
            if each.node and each.started_at <= episode.last_at and each.last_at >= episode.started_at:
                yield scope(None, "Node", each.node)
    else:
        yield from (scope(*each) for each in {episode.reference, *episode.explains} if each.kind in _SERVING_KINDS)


def _joined(earlier: Shortfall, later: Shortfall) -> Shortfall:
    worst = min(earlier, later, key=lambda each: each.ready / each.wanted)
    return structs.replace(
        later,
        ready=worst.ready,
        wanted=worst.wanted,
        lost_all=earlier.lost_all or later.lost_all,
        ready_between_crashes=earlier.ready_between_crashes or later.ready_between_crashes,
        outages=[*(earlier.outages or ()), *(later.outages or ())],
        emptied=tuple(sorted({*earlier.emptied, *later.emptied})),
    )


def _gaps(extent: Extent) -> list[tuple[datetime, datetime]]:
    """The times at which changes to pods may have been missed, without overlaps."""
    merged: list[tuple[datetime, datetime]] = []
    for since, until in sorted((gap.since, gap.until) for gap in extent.gaps if gap.kind in (None, "Pod")):
        if merged and since <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(until, merged[-1][1])
        else:
            merged.append((since, until))
    return merged


def _time_down(shortfall: Shortfall, gaps: Sequence[tuple[datetime, datetime]]) -> timedelta:
    total = nothing = timedelta(0)
    for since, until in shortfall.outages or ():
        missed = sum((max(nothing, min(until, end) - max(since, start)) for start, end in gaps), nothing)
        total += max(nothing, until - since - missed)
    return total


def _assessed(
    detector: str, episode: Episode, found: list[Shortfall], gaps: Sequence[tuple[datetime, datetime]], end: datetime
) -> Episode:
    if not found:
        return episode
    down = max(_time_down(each, gaps) for each in found)
    is_own = len(found) == 1 and (found[0].namespace, found[0].kind, found[0].name) == episode.reference
    episode = replace(episode, impact=describe_impact(found, down, is_own=is_own, ongoing=episode.ongoing))
    if not is_own or episode.severity == "info" or detector not in DETECTORS or DETECTORS[detector].keeps_severity:
        return episode
    severity, peak = _severities(episode, found[0], down, end)
    return replace(episode, severity=severity, peak_severity=peak)


def _severities(episode: Episode, shortfall: Shortfall, down: timedelta, end: datetime) -> tuple[Severity, Severity]:
    """The severity at the end of the data, and the worst that it was."""
    is_down = episode.ongoing and shortfall.ready_at_end == 0
    if is_down and not shortfall.lost_all:  # the outage may be older than the data, as it is in a dump
        down = max(down, end - episode.started_at)
    was_critical = down >= (_CRITICAL_AFTER_LOSS if shortfall.lost_all else _CRITICAL_AFTER_START) or (
        episode.severity == "critical"
        and shortfall.ready == 0
        and (is_down or shortfall.lost_all or not episode.ongoing)
    )
    was_just_down = shortfall.lost_all and any(end - until < _CRITICAL_FOR for _, until in shortfall.outages or ())
    peak: Severity = "critical" if was_critical else "warning"
    return peak if is_down or was_just_down else "warning", peak
