"""Findings kept in the lake, so that an incident keeps its id however much of it a later run looks at."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

from msgspec import json

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.findings.finding import SEVERITIES, Finding
from kubewake.lake.horizon import is_ahead
from kubewake.lake.layout import days, files_between, midnight
from kubewake.lake.reading import connect, retrying
from kubewake.lake.store import Store
from kubewake.lake.writer import Batch


def store_findings(store: Store, findings: Iterable[Finding], now: datetime) -> None:
    """Each id's row with the latest `now` is its state. Store an open finding at least daily, or retention drops it."""
    batch = Batch()
    for finding in findings:
        batch.add_row("findings", finding.cluster, now, (finding.id, json.encode(finding.to_dict()), now))
    batch.write(store)


def stored_findings(store: Store, cluster: str, since: datetime | None = None) -> list[Finding]:
    """The latest state of each finding that was stored since the day before `since`."""
    return [finding for finding, _ in _read(store, cluster, (since - timedelta(days=1)).date() if since else date.min)]


def latest_stored(store: Store, cluster: str) -> list[tuple[Finding, datetime]]:
    """The findings of the last days that have any, which include all that are open, each with when it was stored."""
    stored = days(store, "findings", cluster)
    past = [day for day in stored if not is_ahead(midnight(day))]
    return _read(store, cluster, past[-1] - timedelta(days=2) if past else date.min) if stored else []


def _read(store: Store, cluster: str, first_day: date) -> list[tuple[Finding, datetime]]:
    def read() -> list[tuple[Finding, datetime]]:
        files = files_between(store, cluster, first_day, tables=["findings"])
        if not files:
            return []
        with connect(store, files, views=False) as connection:
            rows = connection.execute(
                "select arg_max(finding, observed_at), max(observed_at) from _raw_findings group by id order by id"
            ).fetchall()
        return [(Finding.from_dict(json.decode(text)), stored_at) for text, stored_at in rows]

    return retrying(store, read)


def adopt_ids(findings: list[Finding], runs: Sequence[Collection[str]], stored: Iterable[Finding]) -> list[Finding]:
    """Gives each finding the id, the subject and the earlier start of the stored one that it continues.

    `runs` has, for each finding, the Tekton runs that it joins. Its subject is the first that is still in view, so
    where no stored finding has its key, it continues one that shares a run with it.
    """
    by_key, by_run = defaultdict(list), defaultdict(list)
    for old in sorted(stored, key=lambda old: old.started_at, reverse=True):
        by_key[old.key].append(old)
        for name in [old.subject.name, *old.evidence.get("run_names", ())] if old.detector in DETECTORS else ():
            by_run[old.detector, old.namespace, name].append(old)
    # Newest first: of two episodes, it is the later that an open finding stands for.
    newest_first = sorted(zip(findings, runs, strict=True), key=lambda pair: pair[0].started_at, reverse=True)
    candidates = [(new, old) for new, _ in newest_first for old in by_key[new.key]] + [
        (new, old)
        for new, names in newest_first
        for name in sorted(names)
        for old in by_run.get((new.detector, new.namespace, name), ())
        if old.cause == new.cause
    ]
    adopted, taken = dict[str, Finding](), set[str]()
    for new, old in candidates:
        if new.id not in adopted and old.id not in taken and _overlap(old, new):
            taken.add(old.id)
            adopted[new.id] = replace(
                new,
                id=old.id,
                key=old.key,
                subject=old.subject,
                started_at=min(old.started_at, new.started_at),
                peak_severity=min(old.peak_severity, new.peak_severity, key=SEVERITIES.index),
            )
    return [adopted.get(finding.id, finding) for finding in findings]


def _overlap(one: Finding, other: Finding) -> bool:
    later_start = max(one.started_at, other.started_at)
    return all(each.ended_at is None or each.ended_at >= later_start for each in (one, other))
