"""Runs every detector over every window, and merges what they saw into findings.

There is one way to do this, whatever the executor, so sharded findings cannot differ from unsharded ones.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.detectors.base import Detector, Episode
from kubewake.analytics.engine.custom import CustomDetector, as_detector
from kubewake.analytics.engine.impact import OverShards, with_impact
from kubewake.analytics.engine.link import link
from kubewake.analytics.engine.merging import Failures, as_finding, finish, merge
from kubewake.analytics.engine.optional import optional_step
from kubewake.analytics.engine.runs import one_per_problem
from kubewake.analytics.engine.scanning import Scan, scan_shard
from kubewake.analytics.engine.settings import Settings
from kubewake.analytics.engine.settling import settled
from kubewake.analytics.engine.stored import adopt_ids, stored_findings
from kubewake.analytics.engine.stored_episodes import scan_with_stored
from kubewake.analytics.engine.symptoms import Named, without_explained
from kubewake.analytics.engine.triggers import with_triggers
from kubewake.analytics.engine.workers import check_executor, scan_on
from kubewake.analytics.findings.finding import SEVERITIES, Finding
from kubewake.analytics.history.shards import Shard, shards, split
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store


class Detection(NamedTuple):
    findings: list[Finding]  # worst first
    failures: dict[str, Failures]  # by cluster
    watching: list[Finding]  # wrong at the end of the data, but too young to judge


def detect(
    store: Store,
    extents: Sequence[Extent],
    settings: Settings,
    *,
    since: datetime | None = None,
    at: datetime | None = None,
    custom: Iterable[CustomDetector] = (),
    executor: Executor | None = None,
    watched_only: bool = False,
    last_check: bool = False,
) -> Detection:
    """The findings that lasted past `since`. A detector that fails in one window gives none for that cluster.

    `last_check` says that nobody will look at this data again, so an error cannot be left to grow older.
    """
    own_detectors = {each.name: each for each in map(as_detector, [*settings.detector_files, *custom])}
    detectors = DETECTORS | own_detectors
    if executor:
        check_executor(executor, detectors.values())

    def scan_with(chosen: Mapping[str, Detector], work: Sequence[Shard]) -> Iterable[Scan]:
        scan = partial(scan_shard, list(chosen.values()), settings.thresholds)
        return scan_on(executor, store, scan, work) if executor else map(scan, work)

    days = [shard for extent in extents for shard in shards(store, extent, since, at, watched_only)]
    parts = [part for day in days for part in split(store, day)]
    scanned = [(parts, scan_with_stored(store, parts, settings.thresholds, partial(scan_with, DETECTORS)))]
    if own_detectors:  # they may need any row, and an hourly checkpoint carries only what the built-in ones do
        scanned.append((days, list(scan_with(own_detectors, days))))

    findings, watching = [], []
    failures: dict[str, Failures] = {}
    over_shards: OverShards = partial(scan_on, executor, store) if executor else map
    for extent in extents:
        cluster = extent.cluster
        series = [[pair for pair in zip(*each, strict=True) if pair[0].extent is extent] for each in scanned]
        judged, young, symptoms, failures[cluster] = _merge_scans(series, detectors, last_check)
        merged, young = without_explained(judged, young)
        merged = one_per_problem(merged, detectors)
        with optional_step("Impacts", cluster):
            merged = with_impact(merged, _days_from_first_part(extent, days, parts), over_shards)
        young.sort(key=lambda each: not each[1].error_in_itself)
        watched = [replace(as_finding(cluster, *each), severity="info", peak_severity="info") for each in young]
        # Whoever has just broken a rollout asks at once. A follower shows nobody what it watches.
        errors = 0 if watched_only else sum(episode.error_in_itself for _, episode in young)
        stored = stored_findings(store, cluster, since)
        own = adopt_ids([as_finding(cluster, *each) for each in merged], [each.runs for _, each in merged], stored)
        blamed = with_triggers(store, extent, [*own, *watched[:errors]], stored, at, watched_only)
        watching += [*blamed[len(own) :], *watched[errors:]]
        own = blamed[: len(own)]
        findings += link(own, [episode for _, episode in merged], symptoms, detectors)
    return Detection(_shown(findings, settings), failures, _shown(watching, settings))


def _merge_scans(
    series: Iterable[Sequence[tuple[Shard, Scan]]], detectors: Mapping[str, Detector], last_check: bool
) -> tuple[list[Named], list[Named], list[Episode], Failures]:
    """One cluster's judged episodes, young ones, symptoms and failures. Each series is in order of time."""
    judged, young, symptoms, failures = list[Named](), list[Named](), list[Episode](), Failures()
    for pairs in filter(None, series):
        parts, scans = zip(*pairs, strict=True)
        windows = [[(name, _judged_now(each) if last_check else each) for name, each in scan.seen] for scan in scans]
        windows = settled(parts, windows)
        judged += merge([[(name, each) for name, each in seen if not each.too_young] for seen in windows], detectors)
        young += merge([[(name, each) for name, each in windows[-1] if each.too_young and each.ongoing]], detectors)
        symptoms += [episode for seen in windows for _, episode in seen if episode.symptom_of]
        failures |= {name: error for scan in scans for name, error in scan.failures.items()}
    return finish(judged, detectors, failures), young, symptoms, failures


def _days_from_first_part(extent: Extent, days: Sequence[Shard], parts: Sequence[Shard]) -> list[Shard]:
    """The same time as the cluster's `parts` in fewer windows, for a question about a few workloads."""
    own = [day for day in days if day.extent is extent]
    first = next((part for part in parts if part.extent is extent), None)
    return [replace(own[0], after=first.after), *own[1:]] if first else own


def _judged_now(episode: Episode) -> Episode:
    if not (episode.error_in_itself and episode.ongoing and (episode.too_young or episode.severity == "info")):
        return episode
    return replace(episode, too_young=False, severity="warning")


def _shown(findings: list[Finding], settings: Settings) -> list[Finding]:
    """Those that are not muted, worst first."""
    kept = [finding for finding in findings if not any(mute.matches(finding) for mute in settings.mutes)]
    return sorted(
        kept, key=lambda each: (SEVERITIES.index(each.severity), each.ended_at is not None, each.started_at, each.key)
    )
