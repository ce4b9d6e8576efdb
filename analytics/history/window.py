"""A window is one cluster from one checkpoint to the next. Nothing reads more than that at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import polars as pl

from kubewake import sql
from kubewake.analytics.history.nodes import NodeHistory
from kubewake.analytics.history.rows import Row, rows_of
from kubewake.analytics.history.shards import LATE, Shard, shard_files, shards, split
from kubewake.analytics.history.versions import Version
from kubewake.lake.frames import held_result, hold_result, query_frame
from kubewake.lake.hourly_checkpoints import files_within, read_checkpoint
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import Connection, Slice, connect, narrow
from kubewake.lake.statements import execute
from kubewake.lake.store import Store, open_store

T = TypeVar("T")
Query = str | Path
"""A name under `sql/`, such as `history/one_pod`, or the path of a `.sql` file in a detector's folder."""

Shared = Literal["table", "view"]
"""How `window_pods` and its like are made. Views suit a question that needs few of their rows or columns."""

_SHARED_TABLE = re.compile(r"\b(?:from|join) (window_pods|owners|pods_from_events)\b")


@contextmanager
def open_window(shard: Shard, shared_as: Shared = "table") -> Iterator["Window"]:
    store = open_store(shard.lake)
    files = shard_files(store, shard)
    checkpoint = read_checkpoint(store, files, shard.first_day, shard.after) if shard.after else {}
    files, part = files_within(files, shard.after, shard.before), Slice(checkpoint, shard.before)
    with ExitStack() as cleanup:
        connection = cleanup.enter_context(
            connect(store, files, at=shard.at, part=part, views=False, many_queries=True)
        )
        narrow(connection, shard.namespaces, hide_imported=shard.watched_only and bool(shard.extent.imported_until))
        yield Window(shard, store, connection, cleanup, shared_as)


@cache
def _read(query: Query) -> tuple[str, list[str]]:
    """The query's text, and the shared temporary tables that it names."""
    text = query.read_text(encoding="utf-8") if isinstance(query, Path) else sql.read(query)
    return text, _SHARED_TABLE.findall(text)


class Window:
    """A detector's data. `cluster`, `start`, `end` and `sql` are public; the rest is for built-in code."""

    def __init__(
        self, shard: Shard, store: Store, connection: Connection, cleanup: ExitStack, shared_as: Shared
    ) -> None:
        self.extent = shard.extent
        self.cluster = shard.extent.cluster
        self.start = shard.since
        # Episodes that ended since then are wanted too, as the previous window may have taken them to be ongoing.
        self.judged_from = shard.news_from - LATE
        self.end = shard.end
        self.pods_end = min(self.end, shard.extent.pods_end)
        self._results: dict[Callable[..., Any], tuple[tuple[Any, ...], Any]] = {}
        self._shard, self._store, self._connection, self._cleanup = shard, store, connection, cleanup
        self._views = LazyViews(connection, store, [self.cluster])
        self._shared_as, self._tables = shared_as, set[str]()
        self._earlier: dict[datetime, Window] = {}

    def sql(self, query: str, /, **parameters: Any) -> pl.DataFrame:
        """Runs a query against the lake's views, which here hold this window only."""
        self._views.define_for(query)
        return query_frame(self._connection, query, parameters)

    def run(self, query: Query, /, **parameters: Any) -> Connection:
        """Runs one of our `.sql` files. Fetch its rows before the next query."""
        return execute(self._connection, self._prepared(query), parameters)

    def frame(self, query: Query, /, **parameters: Any) -> pl.DataFrame:
        hold_result(self._connection, self._prepared(query), parameters)
        return held_result(self._connection)

    def _prepared(self, query: Query) -> str:
        """The query's text, once the views and temporary tables that it reads are made."""
        text, tables = _read(query)
        for table in tables:
            if table not in self._tables:
                self._tables.add(table)
                rows = self._prepared(f"history/{table}")
                execute(self._connection, f"create temp {self._shared_as} {table} as\n{rows}")
        self._views.define_for(text)
        return text

    def rows(self, shape: type[Row], query: Query, /, **parameters: Any) -> list[Row]:
        found = hold_result(self._connection, self._prepared(query), parameters)
        return rows_of(shape, held_result(self._connection)) if found else []

    def cached(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """`function(window, *arguments)`. Each function's last result is cached for the life of the window."""
        if function not in self._results or self._results[function][0] != arguments:
            self._results[function] = arguments, function(self, *arguments)
        result: T = self._results[function][1]
        return result

    def holds(self, *kinds: str) -> bool:
        """Whether one of these kinds is recorded and has a row here. If not, a query about them can be skipped."""
        return any(self.extent.has(kind) and kind in self._kinds for kind in kinds)

    @cached_property
    def _kinds(self) -> set[str]:
        return {kind for (kind,) in self.run("history/kinds").fetchall()}

    @cached_property
    def nodes(self) -> NodeHistory:
        return NodeHistory(self.run("history/node_changes").fetchall())

    def versions(self, table: str, names: Collection[str], uids: Collection[str]) -> dict[str, list[Version]]:
        """The histories of some objects by uid. `names` speeds up the scan, since files are sorted by name."""
        histories = defaultdict(list)
        if uids:
            found = self.run("history/versions", raw=f"_raw_{table}", names=list(names), uids=list(uids))
            for uid, *version in found.fetchall():
                histories[uid].append(Version(*version))
        return histories

    def covering(self, time: datetime) -> "Window":
        """This window, or the earlier one that holds `time`, for finding the cause at the start of a long episode."""
        if time >= self._shard.start:
            return self
        day = shards(self._store, self.extent, time, self._shard.at, self._shard.watched_only)[0]
        shard = split(self._store, day)[0]
        if shard.start not in self._earlier:
            self._earlier[shard.start] = self._cleanup.enter_context(open_window(shard))
        return self._earlier[shard.start]
