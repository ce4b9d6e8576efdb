"""Reuses in-memory DuckDB databases, because starting one and defining its views takes longer than a small query.

A database keeps its macros, the views that `LazyViews` has defined, and its `_raw_` sources in the catalog `memory`.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakSet

import duckdb

from kubewake import sql
from kubewake.lake.catalog import checkpoint_macro, new_connection, read_from
from kubewake.lake.raw_sources import RawSource, RawSources
from kubewake.lake.statements import execute
from kubewake.lake.store import Store
from kubewake.sql import literal

# A database is closed after reading this much, since it caches file footers and frees memory only on closing.
_MOST_BYTES_READ = 32 * 2**20
_MOST_BYTES_HELD = 32 * 2**20  # by the tables of an idle database
# With one thread an idle database runs none of its own, so the process can fork or exit safely.
_RELEASE = """
    detach borrowed; set temp_directory = ''; set threads = 1; reset allocator_bulk_deallocation_flush_threshold;
    set enable_external_file_cache = false;
"""
_BYTES_HELD = "select sum(memory_usage_bytes) from duckdb_memory()"

MAY_WRITE = re.compile(
    r"^(?![ \t]*--).*\b(alter|delete|drop|insert|merge|truncate|update)\b", re.IGNORECASE | re.MULTILINE
)
"""Finds SQL that may change a table. DuckDB takes a statement for a SELECT even if its `with` deletes rows."""


@dataclass
class _Database:
    connection: duckdb.DuckDBPyConnection
    sources: RawSources = field(default_factory=RawSources)
    views: set[str] = field(default_factory=set)
    bytes_read: int = 0


# By memory limit. Upkeep uses 4 at once.
_idle: defaultdict[str, deque[_Database]] = defaultdict(lambda: deque(maxlen=4))
_views: WeakKeyDictionary[duckdb.DuckDBPyConnection, set[str]] = WeakKeyDictionary()
_not_to_reuse: WeakSet[duckdb.DuckDBPyConnection] = WeakSet()


@contextmanager
def borrow_connection(
    store: Store,
    sources: Mapping[str, RawSource],
    to_copy: set[str],
    spill: str,
    memory_limit: str,
    bytes_read: int,
    *,
    one_thread: bool,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with these sources and the basic macros, to a database that nobody else is using.

    What the borrower creates goes into a catalog that is dropped afterwards. A database that met an error is closed.
    """
    try:
        database = _idle[memory_limit].pop()
    except IndexError:
        database = _Database(new_connection(store, spill, memory_limit))
        macros = sql.read("views/00_macros")
    else:
        read_from(database.connection, store)
        macros = ""
    statements = [f"set temp_directory = {literal(spill)};"]
    # Setting the limit makes DuckDB return its free pages, which a small query would only have to fetch again.
    statements.append(
        "set threads = 1;" if one_thread else f"reset threads; set memory_limit = {literal(memory_limit)};"
    )
    statements += database.sources.switch_to(sources, to_copy)
    statements += [checkpoint_macro({}), macros]
    # Most names in a query are of DuckDB's own functions, and each is looked for along this path.
    statements.append("attach ':memory:' as borrowed; set search_path = 'borrowed.main,system.main,memory.main'")
    database.bytes_read += bytes_read

    with ExitStack() as closing:
        closing.enter_context(database.connection)
        with database.connection.cursor() as connection:
            connection.execute("\n".join(statements))
            _views[connection] = database.views
            yield connection
        if database.bytes_read <= _MOST_BYTES_READ and connection not in _not_to_reuse:
            with suppress(duckdb.Error):  # a database that has spilled cannot give up its temporary directory
                execute(database.connection, _RELEASE)
                if _is_small_enough(database):
                    if store.filesystem is not None:
                        database.connection.unregister_filesystem(store.filesystem.protocol)
                    closing.pop_all()
                    _idle[memory_limit].append(database)


def _is_small_enough(database: _Database) -> bool:
    """Whether it holds little enough to stay open, if need be after dropping its spare tables."""
    [(held,)] = execute(database.connection, _BYTES_HELD).fetchall()
    if held > _MOST_BYTES_HELD:
        [(held,)] = database.connection.execute("\n".join([*database.sources.drop_spare(), _BYTES_HELD])).fetchall()
    return bool(held <= _MOST_BYTES_HELD)


def defined_views(connection: duckdb.DuckDBPyConnection) -> set[str]:
    """The names that `LazyViews` has defined in the connection's database. It adds to the set."""
    return _views.setdefault(connection, set())


def forbid_reuse_unless_select(connection: duckdb.DuckDBPyConnection, query: str) -> None:
    """Call it before running a user's SQL, whose writes, settings and secrets must not reach a later borrower."""
    types = {statement.type for statement in connection.extract_statements(query)}
    if types - {duckdb.StatementType.SELECT} or MAY_WRITE.search(query):
        _not_to_reuse.add(connection)
