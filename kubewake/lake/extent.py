"""How far a cluster's data reaches, and what it covers. "Now" is the end of the data, never the wall clock."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from kubewake import sql
from kubewake.lake.horizon import first_recent_day, horizon, is_ahead
from kubewake.lake.inference import unreconciled
from kubewake.lake.layout import DataFile, days, files_between
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import connect
from kubewake.lake.statements import execute
from kubewake.lake.store import Store, open_store
from kubewake.lake.streams import Gap, Stream, stalls
from kubewake.model.tables import OBSERVATION_TABLES

_LONGEST_RECONCILIATION = timedelta(minutes=3)


@dataclass(frozen=True)
class Extent:
    cluster: str
    start: datetime
    end: datetime
    pods_end: datetime  # how long a pod is known to have stayed in its last state
    nodes_start: datetime  # before this, a node is known only by what it looked like later
    namespaces: dict[str, frozenset[str | None]]  # by kind, those that were recorded; None among them stands for all
    gaps: list[Gap]
    audited: bool  # some pods come from an audit log, which shows their creation and not their progress
    imported_until: datetime | None = None  # the end of the latest import, if there has been one

    def has(self, kind: str) -> bool:
        return kind in self.namespaces

    def has_all(self, kind: str, namespace: str | None = None) -> bool:
        """Whether the kind was listed completely there. Only then does a missing object prove that there is none."""
        return bool({None, namespace} & self.namespaces.get(kind, frozenset()))


class _Recorded(NamedTuple):
    first_day: date
    streams: list[Stream]
    gaps: list[Gap]


def read_extent(store: Store, cluster: str, at: datetime | None = None) -> Extent | None:
    """None if nothing had been recorded by `at`."""
    recorded = _read_recorded(store, cluster, None)
    if recorded and any(is_ahead(stream.until) for stream in recorded.streams):
        recorded = _read_recorded(store, cluster, horizon(store, cluster)) or recorded
    if recorded is None or (at is not None and at.date() < recorded.first_day):
        return None

    streams = recorded.streams
    namespaces: dict[str, frozenset[str | None]] = {}
    for stream in streams:
        namespaces[stream.kind] = namespaces.get(stream.kind, frozenset()) | {stream.namespace}
    start, end = min(each.since for each in streams), max(each.until for each in streams)
    pods_end = max((each.until for each in streams if each.kind == "Pod"), default=end)
    nodes_start = min((each.since for each in streams if each.kind == "Node"), default=end)
    if at is not None:
        start, end, pods_end = min(start, at), min(end, at), min(pods_end, at)
    gaps = [gap for gap in recorded.gaps if gap.since <= end]
    audited = any(each.kind == "Pod" and each.audited for each in streams)
    imported_until = max((each.until for each in streams if each.imported), default=None)
    return Extent(cluster, start, end, pods_end, nodes_start, namespaces, gaps, audited, imported_until)


def _read_recorded(store: Store, cluster: str, latest: datetime | None) -> _Recorded | None:
    files = files_between(store, cluster, tables=["coverage"])
    first_days = []
    for table in OBSERVATION_TABLES:
        if stored := [day for day in days(store, table, cluster) if not latest or day <= latest.date()]:
            first_days.append(stored[0])
            of_last_day = files_between(store, cluster, stored[-1], stored[-1], [table])
            files += _last_hour([file for file in of_last_day if not latest or file.hours()[0] <= latest])
    streams, gaps = _read_coverage(store.root, tuple(files), latest)
    return _Recorded(min(first_days), streams, gaps) if streams and first_days else None


@lru_cache(maxsize=16)
def _read_coverage(root: str, files: tuple[DataFile, ...], latest: datetime | None) -> tuple[list[Stream], list[Gap]]:
    """The streams and gaps in these files. Cached, since every query needs them and a lake's files never change."""
    store = open_store(root)
    with connect(store, files, where=_observed_by(latest), views=False, reads_little=True) as connection:
        LazyViews(connection, store, ()).define_for("coverage")
        rows = execute(connection, sql.read("history/streams")).fetchall()
    streams = [Stream(*row) for *row, reason in rows if reason is None]
    gaps = [
        Gap(kind, namespace, since, until, reason)
        for kind, namespace, since, until, *_, reason in rows
        if reason is not None
    ]
    stalled = sorted(stalls(streams, gaps), key=lambda gap: (gap.kind or "", gap.namespace or ""))
    return streams, sorted([*gaps, *stalled], key=lambda gap: gap.since)


def _observed_by(latest: datetime | None) -> str:
    return f"observed_at <= timestamptz '{latest.isoformat()}'" if latest else "true"


def _last_hour(files: list[DataFile]) -> list[DataFile]:
    newest = max((file.hours()[0] for file in files), default=None)
    return [file for file in files if file.hours()[0] == newest or not file.slot.isdigit()]


def watermark(store: Store, cluster: str) -> datetime | None:
    """The time up to which every live stream has been stored in full. None for a cluster that is not being watched."""
    files = files_between(store, cluster, first_recent_day(store, "coverage", cluster), tables=["coverage"])

    def complete_until(latest: datetime | None) -> datetime | None:
        with connect(store, files, where=_observed_by(latest), views=False) as connection:
            [(time,)] = connection.execute(sql.read("history/watermark")).fetchall()
        return time if isinstance(time, datetime) else None

    complete = complete_until(None)
    if complete and is_ahead(complete):
        complete = complete_until(horizon(store, cluster)) or complete
    if complete is None:
        return None
    # Until a list's deletes are inferred, pods that vanished during the outage before it would look stuck.
    waiting = [each.listed_at for each in unreconciled(store, cluster)]
    return min(
        [complete, *(time - timedelta(microseconds=1) for time in waiting if time > complete - _LONGEST_RECONCILIATION)]
    )
