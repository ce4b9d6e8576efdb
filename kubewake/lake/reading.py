"""DuckDB connections over a chosen set of a lake's files."""

import glob
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from typing import NamedTuple, TypeVar

import duckdb

from kubewake import sql
from kubewake.lake.catalog import checkpoint_macro, new_connection, raw_rows, view_statements
from kubewake.lake.databases import borrow_connection
from kubewake.lake.derived import DerivedFile
from kubewake.lake.layout import DataFile, checkpoint_days, clusters, files_between, first_day_for
from kubewake.lake.raw_sources import RawSource
from kubewake.lake.read_errors import store_errors_restored
from kubewake.lake.store import Entry, StorageError, Store, spill_folder
from kubewake.model.tables import OBSERVATION_TABLES, STATE_TABLES, TABLES

T = TypeVar("T")
Connection = duckdb.DuckDBPyConnection

_ATTEMPTS = 3
# Up to this size, planning a scan of Parquet files and waking threads cost each query more than its work does.
_SMALL_BYTES = 2**20
# The versions of an object are so alike that a table in memory can be 250 times the size of its files.
_MOST_BYTES_COPIED = 384 * 2**10
_FOOTER_BYTES = 64 * 2**10


class Slice(NamedTuple):
    """Narrows the observations of a day to those between two of its hourly checkpoints."""

    checkpoint: Mapping[str, DerivedFile]  # by table; it stands for the files of the hours before it
    before: datetime | None


@contextmanager
def connect(
    store: Store,
    files: Iterable[DataFile],
    *,
    at: datetime | None = None,
    where: str = "true",
    part: Slice | None = None,
    views: bool = True,
    many_queries: bool = False,
    reads_little: bool = False,
    memory_limit: str | None = None,
) -> Iterator[Connection]:
    """The views over these files only, and without the changes after `at`. With `views` off, just the `_raw_` ones.

    `where` is a further condition on the rows of every table. With `many_queries`, a small table is read once, into
    memory. `reads_little` says that the queries need little besides the files' footers, which are then kept.
    """
    files, sources = list(files), {}
    for table in TABLES:
        own, conditions = [file for file in files if file.table == table], [where]
        entries = {store.url(file.key): Entry(file.key, file.size, file.modified) for file in own}
        if part and (carried := part.checkpoint.get(table)):
            entries = {carried.url: carried.entry} | entries
        if table in OBSERVATION_TABLES:
            if at:
                conditions.append(f"changed_at <= timestamptz '{at.isoformat()}'")
            if part and part.before and any(file.hours()[1] > part.before for file in own):
                conditions.append(f"observed_at < timestamptz '{part.before.isoformat()}'")
        query = raw_rows(table, [*map(glob.escape, entries)], " and ".join(conditions))
        sources[table] = RawSource(query, tuple(entries.values()))
    limit = memory_limit or os.environ.get("KUBEWAKE_QUERY_MEMORY", "1500MB")
    with store_errors_restored(), spill_folder() as spill:
        if views:
            in_use = {file.cluster for file in files}
            statements = [
                *(f"create view _raw_{table} as {source.query};" for table, source in sources.items()),
                checkpoint_macro({cluster: checkpoint_days(store, cluster) for cluster in in_use}),
                view_statements(),
            ]
            with new_connection(store, str(spill), limit) as connection:
                connection.execute("\n".join(statements))
                yield connection
        else:
            sizes = [file.size for source in sources.values() for file in source.files]
            read = sum(min(size, _FOOTER_BYTES) if reads_little else size for size in sizes)
            one_thread = sum(sizes) <= _SMALL_BYTES
            to_copy = {table for table, each in sources.items() if not each.files or (many_queries and _is_small(each))}
            with borrow_connection(
                store, sources, to_copy, str(spill), limit, read, one_thread=one_thread
            ) as connection:
                yield connection


def _is_small(source: RawSource) -> bool:
    return sum(file.size for file in source.files) <= _MOST_BYTES_COPIED


def narrow(connection: Connection, namespaces: Collection[str], *, hide_imported: bool) -> None:
    """Takes rows out of the `_raw_` sources, by temporary views of the same names.

    If there are `namespaces`, the pods and workloads of others go; their files are sorted by it. With `hide_imported`,
    so do the objects that only an import has seen.
    """
    narrowed = dict.fromkeys(OBSERVATION_TABLES, "") if hide_imported else {}
    if namespaces:
        condition = f"where namespace in ({', '.join(map(sql.literal, namespaces))})"
        narrowed |= {"pods": condition, "workloads": condition}
    if hide_imported:
        every_row = " union all ".join(f"select uid, origin from _raw_{name} {rows}" for name, rows in narrowed.items())
        connection.execute(
            f"create temp table _imported as select uid from ({every_row})"
            " group by uid having not bool_or(origin in ('watch', 'list'))"
        )
    join = "anti join _imported using (uid)" if hide_imported else ""
    for table, rows in narrowed.items():
        connection.execute(
            f"create temp view _raw_{table} with (defer_binding) as from memory.main._raw_{table} {join} {rows}"
        )


def files_for(
    store: Store, cluster: str | None = None, since: datetime | None = None, until: datetime | None = None
) -> list[DataFile]:
    """The files that a query about that time needs: those of its hours, and for objects all since the checkpoint."""
    files = []
    for name in [cluster] if cluster else clusters(store):
        first = first_day_for(store, name, since.date()) if since else date.min
        for file in files_between(store, name, first, until.date() if until else date.max):
            if not since or file.table in STATE_TABLES or file.hours()[1] > since:
                files.append(file)
    return files


def retrying(store: Store, read: Callable[[], T]) -> T:
    """Runs a read that lists its own files, and again if compaction removed one of them meanwhile."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return read()
        except (duckdb.Error, OSError) as error:
            if not _is_about_a_file(error):
                raise
            if attempt == _ATTEMPTS:
                cause = str(error).splitlines()[0]
                raise StorageError(
                    f"cannot read {store.root}: {cause}. `kubewake status --verify` names damaged files"
                ) from error
    raise AssertionError("unreachable")


def _is_about_a_file(error: Exception) -> bool:
    text = str(error)
    return (
        isinstance(error, OSError)
        or type(error) is duckdb.Error  # the decoders of Parquet's pages give their errors no class, and name no file
        or ("/cluster=" in text and ".parquet" in text)
        or any(sign in text for sign in ("TProtocolException", "ZSTD Decompression failure", "FileNotFoundError"))
    )
