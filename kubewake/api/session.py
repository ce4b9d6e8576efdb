"""A connection that lasts, for the SQL shell: temporary tables and settings stay, while the views follow the lake."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import duckdb
import polars as pl

from kubewake.lake.catalog import add_comments, raw_view
from kubewake.lake.frames import query_frame
from kubewake.lake.layout import DataFile
from kubewake.lake.reading import Connection, connect, retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.tables import TABLES

Session = Callable[[str], pl.DataFrame]


@contextmanager
def open_session(store: Store, list_files: Callable[[], list[DataFile]]) -> Iterator[Session]:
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
