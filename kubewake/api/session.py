"""Runs a user's SQL: one query, or the statements of a shell."""

import glob
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import duckdb
import polars as pl

from kubewake.lake.catalog import add_comments, raw_view
from kubewake.lake.frames import Parameters, query_frame
from kubewake.lake.layout import DataFile
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import Connection, connect, retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.tables import TABLES

Session = Callable[[str], pl.DataFrame]


_ABOUT_THE_SCHEMA = re.compile(
    r"duckdb_|information_schema|sqlite_|pg_|pragma|\b(show|describe|export)\b", re.IGNORECASE
)


def query_once(store: Store, list_files: Callable[[], list[DataFile]], query: str, params: Parameters) -> pl.DataFrame:
    def run() -> pl.DataFrame:
        files = list_files()
        if not _ABOUT_THE_SCHEMA.search(query):
            # A name that is not found gets a second try with every view, from which DuckDB can suggest one.
            with suppress(duckdb.CatalogException), connect(store, files, views=False) as connection:
                LazyViews(connection, store, {file.cluster for file in files}).define_for(query)
                return query_frame(connection, query, params)
        with connect(store, files) as connection:
            add_comments(connection)
            return query_frame(connection, query, params)

    return checked(store, run)


@contextmanager
def open_session(store: Store, list_files: Callable[[], list[DataFile]]) -> Iterator[Session]:
    """Temporary tables and settings stay, while the views follow the lake."""
    in_use = list_files()

    def run(connection: Connection, statement: str) -> pl.DataFrame:
        # Ingest adds files and compaction removes them while a person thinks.
        if (files := list_files()) != in_use:
            for table in TABLES:
                urls = [glob.escape(store.url(file.key)) for file in files if file.table == table]
                connection.execute(f"drop view _raw_{table}; {raw_view(table, urls)}")
            in_use[:] = files
        return query_frame(connection, statement)

    with connect(store, in_use) as connection:
        add_comments(connection)
        yield lambda statement: checked(store, partial(run, connection, statement))


def checked(store: Store, query: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Runs SQL that a user wrote, whose faults are bad input."""
    try:
        return retrying(store, query)
    except duckdb.Error as error:
        raise InputError(str(error).partition("\n\nLINE")[0]) from None


def statements_in(script: str) -> list[str]:
    try:
        return [statement.query for statement in duckdb.extract_statements(script)]
    except duckdb.Error as error:
        raise InputError(str(error).partition("\n\nLINE")[0]) from None
