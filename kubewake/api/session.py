"""Runs a user's SQL: one query, or the statements of a shell."""

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import duckdb
import polars as pl

from kubewake.lake.catalog import add_comments, raw_view
from kubewake.lake.databases import MAY_WRITE
from kubewake.lake.frames import Parameters, query_frame
from kubewake.lake.layout import DataFile
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import Connection, connect, retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.tables import TABLES

# A line that is a comment does not count: "how many to show" would make a query wait for every view.
ABOUT_THE_SCHEMA = re.compile(
    r"^(?![ \t]*--).*(duckdb_|information_schema|sqlite_|pg_|pragma|\b(show|describe|export)\b)",
    re.IGNORECASE | re.MULTILINE,
)


def query_once(store: Store, list_files: Callable[[], list[DataFile]], query: str, params: Parameters) -> pl.DataFrame:
    def run() -> pl.DataFrame:
        files = list_files()
        # A reused database may hold copies of the files as tables, which a write would seem to change.
        if not ABOUT_THE_SCHEMA.search(query) and not MAY_WRITE.search(query):
            # If a name is not found, the query runs again with every view defined, so that DuckDB can suggest one.
            with suppress(duckdb.CatalogException), connect(store, files, views=False) as connection:
                LazyViews(connection, store, {file.cluster for file in files}).define_for(query)
                return query_frame(connection, query, params)
        with connect(store, files) as connection:
            add_comments(connection)
            return query_frame(connection, query, params)

    return _run_users_sql(store, run)


class Session:
    """One DuckDB connection. Temporary tables and settings last from one statement to the next."""

    def __init__(
        self,
        store: Store,
        connection: Connection,
        files: list[DataFile],
        list_files: Callable[[], list[DataFile]],
        namespace: str | None = None,
    ) -> None:
        self._store, self._connection, self._files, self._list_files = store, connection, files, list_files
        self._namespace = namespace
        if namespace:
            self._define_views(files)

    def sql(self, query: str, params: Parameters = None) -> pl.DataFrame:
        """Like `Lake.sql`. The views show what has been stored by now."""

        def run() -> pl.DataFrame:
            self._refresh_views()
            return query_frame(self._connection, query, params)

        return _run_users_sql(self._store, run)

    def _refresh_views(self) -> None:
        """Intake adds files and compaction removes them between two statements."""
        if (files := self._list_files()) != self._files:
            self._define_views(files)

    def _define_views(self, files: list[DataFile]) -> None:
        for table in TABLES:
            urls = [glob.escape(self._store.url(file.key)) for file in files if file.table == table]
            self._connection.execute(f"drop view _raw_{table}; {raw_view(table, urls, self._condition(table))}")
        self._files = files

    def _condition(self, table: str) -> str:
        """Keeps the rows of the session's namespace, and those of objects that are in none, such as nodes."""
        if not self._namespace:
            return "true"
        column = "json_extract_string(finding, '$.namespace')" if table == "findings" else "namespace"
        name = duckdb.ConstantExpression(self._namespace)
        return f"coalesce({column}, {name}) = {name}"


@contextmanager
def open_session(
    store: Store, list_files: Callable[[], list[DataFile]], namespace: str | None = None
) -> Iterator[Session]:
    files = list_files()
    with connect(store, files) as connection:
        add_comments(connection)
        yield Session(store, connection, files, list_files, namespace)


def _run_users_sql(store: Store, query: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """A user wrote the SQL, so a DuckDB error is reported as bad input and not as a bug."""
    try:
        return retrying(store, query)
    except duckdb.Error as error:
        raise InputError(str(error).partition("\n\nLINE")[0]) from None


def statements_in(script: str) -> list[str]:
    try:
        return [statement.query for statement in duckdb.extract_statements(script)]
    except duckdb.Error as error:
        raise InputError(str(error).partition("\n\nLINE")[0]) from None
