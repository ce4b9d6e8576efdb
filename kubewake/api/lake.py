"""The object that `kubewake.open` returns."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from datetime import datetime, timedelta
from functools import partial

import duckdb
import polars as pl

from kubewake.analytics.custom import CustomDetector
from kubewake.analytics.detection import detect
from kubewake.analytics.explanation import Explanation, explain
from kubewake.analytics.settings import load_settings
from kubewake.api.results import Coverage, Findings
from kubewake.lake import layout
from kubewake.lake.catalog import add_comments
from kubewake.lake.extent import Extent, read_extent
from kubewake.lake.frames import Parameters, query_frame
from kubewake.lake.reading import connect, files_for, retrying
from kubewake.lake.store import open_store
from kubewake.model import times
from kubewake.model.errors import InputError
from kubewake.model.observation import check_cluster_name
from kubewake.model.times import resolve, rfc3339

When = str | datetime | timedelta
"""A time, or a duration such as `2h` that counts back from the end of the data."""


class Lake:
    """A lake, opened for reading. It holds no file open, and each call sees what has been stored by then."""

    def __init__(self, path: str | os.PathLike[str], cluster: str | None = None) -> None:
        self._store = open_store(path)
        layout.check_format(self._store)
        self._cluster = check_cluster_name(cluster) if cluster else None
        if cluster and cluster not in (known := layout.clusters(self._store)):
            raise InputError(f"{self.path} has no cluster named {cluster}; it has {', '.join(known) or 'none'}")

    def __repr__(self) -> str:
        return f"kubewake.open({self.path!r}{f', cluster={self._cluster!r}' if self._cluster else ''})"

    @property
    def path(self) -> str:
        return self._store.root

    @property
    def clusters(self) -> list[str]:
        return [self._cluster] if self._cluster else layout.clusters(self._store)

    def sql(
        self, query: str, params: Parameters = None, *, since: When | None = None, until: When | None = None
    ) -> pl.DataFrame:
        """Runs DuckDB SQL over the views. `params` fills `$name` or `?`.

        `since` and `until` make a query on a large or remote lake cheap: it then sees only the files that this time
        needs. They are no exact filter, so keep your `where`.
        """
        start, end = self._time(since), self._time(until)

        def run() -> pl.DataFrame:
            with connect(self._store, files_for(self._store, self._cluster, start, end)) as connection:
                if "duckdb_" in query.lower() or "information_schema" in query.lower():
                    add_comments(connection)
                return query_frame(connection, query, params)

        try:
            return retrying(self._store, run)
        except duckdb.Error as error:
            raise InputError(str(error).partition("\n\nLINE")[0]) from None

    def detect(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        at: When | None = None,
        config: str | os.PathLike[str] | None = None,
        detectors: Iterable[CustomDetector] = (),
        executor: Executor | None = None,
    ) -> Findings:
        """The incidents that overlap `since` to `until`, as they were known at `at`.

        `config` is a TOML file of thresholds and mutes. `detectors` are your own: functions, or paths of `.sql` or
        `.py` files. With an `executor`, each cluster's days are scanned in parallel.
        """
        settings = load_settings(config)
        now = self._time(at)
        extents = self._extents(now)
        if not extents:
            return Findings([], [])
        end = max(extent.end for extent in extents)
        start, stop = (None if when is None else resolve(when, lambda: end) for when in (since, until))
        if start and stop and start > stop:
            raise InputError(f"since ({rfc3339(start)}) is after until ({rfc3339(stop)})")
        extents = [each for each in extents if each.end >= (start or each.end)]
        found = detect(self._store, extents, settings, since=start, at=now, custom=detectors, executor=executor)
        found = [finding for finding in found if stop is None or finding.started_at <= stop]
        return Findings(found, [_coverage(extent, start, stop) for extent in extents])

    def explain(self, pod: str, *, at: When | None = None) -> Explanation:
        """Why `namespace/name` does not, or did not, run."""
        namespace, _, name = pod.replace("/pod/", "/").replace("/Pod/", "/").partition("/")
        if not namespace or not name or "/" in name:
            raise InputError(f"name the pod as NAMESPACE/POD, not {pod!r}")
        now = self._time(at)
        found = [
            answer for extent in self._extents(now) if (answer := explain(self._store, extent, namespace, name, now))
        ]
        if len(found) > 1:
            raise InputError(
                f"{pod} is in the clusters {', '.join(each.cluster for each in found)}; choose one with --cluster"
            )
        if not found:
            raise InputError(f"there is no pod {pod} in the data" + (f" up to {rfc3339(now)}" if now else ""))
        return found[0]

    def pods_at(self, at: When | None = None) -> pl.DataFrame:
        """The pods that existed at that time, each in the version that it had."""
        return self._current("from pods_at($t) order by cluster, namespace, name", at)

    def nodes_at(self, at: When | None = None) -> pl.DataFrame:
        """The nodes that existed at that time, each in the version that it had."""
        return self._current("from nodes_at($t) order by cluster, name", at)

    def _current(self, query: str, at: When | None) -> pl.DataFrame:
        time = self._time(timedelta(0) if at is None else at)
        return self.sql(query, {"t": time}, since=time, until=time)

    def _extents(self, at: datetime | None = None) -> list[Extent]:
        read = (retrying(self._store, partial(read_extent, self._store, cluster, at)) for cluster in self.clusters)
        return [extent for extent in read if extent]

    def _time(self, when: When | None) -> datetime | None:
        if when is None:
            return None
        return resolve(when, lambda: max((extent.end for extent in self._extents()), default=times.now()))


def _coverage(extent: Extent, since: datetime | None, until: datetime | None) -> Coverage:
    start, end = max(extent.start, since or extent.start), min(extent.end, until or extent.end)
    gaps = [gap for gap in extent.gaps if gap.until >= start and gap.since <= end]
    return Coverage(extent.cluster, start, end, sorted(extent.namespaces), gaps)
