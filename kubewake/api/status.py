"""The state of a lake: what it holds, what it lacks, and what is wrong with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from kubewake import sql
from kubewake.analytics.engine.stored import stored_findings
from kubewake.lake import layout
from kubewake.lake.extent import read_extent
from kubewake.lake.health import damaged_files
from kubewake.lake.own_files import state_files
from kubewake.lake.reading import connect, retrying
from kubewake.lake.store import StorageError, Store
from kubewake.lake.streams import Gap
from kubewake.model import times
from kubewake.model.times import resolve, rfc3339

MOST_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class BadObjects:
    """Objects that were left out, or kept without an invalid value. Only an import counts several at once."""

    problem: str
    objects: int
    last_at: datetime


@dataclass(frozen=True)
class ClusterStatus:
    cluster: str
    since: datetime | None  # both are None if it holds no observation, or a damaged file hides them
    until: datetime | None
    kinds: list[str]
    files: int
    size_bytes: int
    open_findings: int | None  # None if no finding has been stored
    gaps: list[Gap]
    damaged: dict[str, str]  # what is wrong, by file
    bad_objects: list[BadObjects]  # newest first

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "since": self.since and rfc3339(self.since),
            "until": self.until and rfc3339(self.until),
            "gaps": [gap.to_dict() for gap in self.gaps],
            "bad_objects": sum(each.objects for each in self.bad_objects),
            "bad_object_problems": [each.problem for each in self.bad_objects[:MOST_PROBLEMS_SHOWN]],
        }


@dataclass(frozen=True)
class Status:
    """What `Lake.status` returns."""

    lake: str
    clusters: list[ClusterStatus]
    quarantine_files: int  # files of Kafka messages that could not be stored

    def to_dict(self) -> dict[str, Any]:
        """As `status --format json` prints it."""
        return vars(self) | {"clusters": [each.to_dict() for each in self.clusters]}


def lake_status(store: Store, names: Sequence[str], since: str | datetime | timedelta | None, verify: bool) -> Status:
    clusters = [_cluster_status(store, name, verify) for name in names]
    if since:
        # Not `Lake._time`: it fails on a damaged file, and those are what status must report.
        start = resolve(since, lambda: max((each.until for each in clusters if each.until), default=times.now()))
        clusters = [replace(each, gaps=[gap for gap in each.gaps if gap.until >= start]) for each in clusters]
    return Status(store.root, clusters, len(state_files(store, "quarantine")))


def _cluster_status(store: Store, cluster: str, verify: bool) -> ClusterStatus:
    files = layout.files_between(store, cluster)
    damaged = {file.key: fault for file, fault in damaged_files(store, files, verify=verify).items()}
    extent = open_findings = None
    bad_objects = []
    try:
        bad_objects = retrying(store, partial(_bad_objects, store, cluster))
        extent = retrying(store, partial(read_extent, store, cluster))
        if extent and any(file.table == "findings" for file in files):
            open_findings = _open_findings(store, cluster, extent.end)
    except StorageError:
        if not damaged:
            raise
    return ClusterStatus(
        cluster=cluster,
        since=extent.start if extent else None,
        until=extent.end if extent else None,
        kinds=sorted(extent.namespaces) if extent else [],
        files=len(files),
        size_bytes=sum(file.size for file in files),
        open_findings=open_findings,
        gaps=extent.gaps if extent else [],
        damaged=damaged,
        bad_objects=bad_objects,
    )


def _bad_objects(store: Store, cluster: str) -> list[BadObjects]:
    with connect(store, layout.files_between(store, cluster, tables=["coverage"]), views=False) as connection:
        return [BadObjects(*row) for row in connection.execute(sql.read("history/bad_objects")).fetchall()]


def _open_findings(store: Store, cluster: str, now: datetime) -> int:
    return sum(each.ended_at is None and each.severity != "info" for each in stored_findings(store, cluster, now))
