"""How far a cluster's data reaches, and what it covers. "Now" is the end of the data, never the wall clock."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from kubewake import sql
from kubewake.lake.inference import unreconciled
from kubewake.lake.layout import DataFile, days, files_between
from kubewake.lake.reading import connect
from kubewake.lake.store import Store
from kubewake.model.tables import OBSERVATION_TABLES
from kubewake.model.times import rfc3339

_LONGEST_RECONCILIATION = timedelta(minutes=3)


@dataclass(frozen=True)
class Gap:
    """A time in which changes may have been lost. A kind or namespace of None stands for all."""

    kind: str | None
    namespace: str | None
    since: datetime
    until: datetime
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"since": rfc3339(self.since), "until": rfc3339(self.until)}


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

    def has(self, kind: str) -> bool:
        return kind in self.namespaces


def read_extent(store: Store, cluster: str, at: datetime | None = None) -> Extent | None:
    """None if nothing had been recorded by `at`."""
    files = files_between(store, cluster, tables=["coverage"])
    first_days = []
    for table in OBSERVATION_TABLES:
        if stored := days(store, table, cluster):
            first_days.append(stored[0])
            files += _last_hour(files_between(store, cluster, stored[-1], stored[-1], [table]))
    with connect(store, files, views=False) as connection:
        connection.execute(sql.read("views/20_coverage"))
        streams = connection.execute(sql.read("history/streams")).fetchall()
        gaps = [Gap(*row) for row in connection.execute(sql.read("history/gaps")).fetchall()]
    if not streams or not first_days:
        return None

    namespaces: dict[str, set[str | None]] = {}
    for kind, namespace, *_ in streams:
        namespaces.setdefault(kind, set()).add(namespace)
    start, end = min(row[2] for row in streams), max(row[3] for row in streams)
    pods_end = max((row[3] for row in streams if row[0] == "Pod"), default=end)
    nodes_start = min((row[2] for row in streams if row[0] == "Node"), default=end)
    if at is not None:
        if at.date() < min(first_days):
            return None
        start, end, pods_end = min(start, at), min(end, at), min(pods_end, at)
    recorded = {kind: frozenset(names) for kind, names in namespaces.items()}
    audited = any(row[0] == "Pod" and row[4] for row in streams)
    gaps = [gap for gap in gaps if gap.since <= end]
    return Extent(cluster, start, end, pods_end, nodes_start, recorded, gaps, audited)


def _last_hour(files: list[DataFile]) -> list[DataFile]:
    newest = max((file.hours()[0] for file in files), default=None)
    return [file for file in files if file.hours()[0] == newest or not file.slot.isdigit()]


def watermark(store: Store, cluster: str) -> datetime | None:
    """The time up to which every live stream has been stored in full. None for a cluster that is not being watched."""
    covered = days(store, "coverage", cluster)
    files = files_between(store, cluster, covered[-2] if len(covered) > 1 else date.min, tables=["coverage"])
    with connect(store, files, views=False) as connection:
        [(complete,)] = connection.execute(sql.read("history/watermark")).fetchall()
    if not isinstance(complete, datetime):
        return None
    # Until a list's deletes are inferred, pods that vanished during the outage before it would look stuck.
    waiting = [each.listed_at for each in unreconciled(store, cluster)]
    return min(
        [complete, *(time - timedelta(microseconds=1) for time in waiting if time > complete - _LONGEST_RECONCILIATION)]
    )
