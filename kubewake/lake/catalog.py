"""Defines the views over a lake's files, in a connection of ours or in `kubewake.duckdb`."""

import glob
import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date

import duckdb

from kubewake import sql
from kubewake.lake.layout import CATALOG, CATALOG_STAMP, checkpoint_days, clusters, schema_key
from kubewake.lake.own_files import DATA_FILE
from kubewake.lake.read_errors import store_errors_restored
from kubewake.lake.store import StorageError, Store, spill_folder, staging, write_bytes
from kubewake.model.compared import compared_macros
from kubewake.model.tables import TABLES
from kubewake.model.wordings import cause_macro
from kubewake.sql import literal

_DAY_FOLDERS = "cluster=*/day=[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]"

# DuckDB 2 stores `if(...)` in a view as a call of a function, which DuckDB 1 does not have.
_IF_MACRO = 'create macro "if"(test, yes, no) as case when test then yes else no end;'


def new_connection(store: Store, spill: str, memory_limit: str) -> duckdb.DuckDBPyConnection:
    settings = {"autoinstall_known_extensions": "false", "temp_directory": spill, "memory_limit": memory_limit}
    connection = duckdb.connect(config=dict(settings))
    # Files never change, so their footers can be kept; their content is left to the operating system's cache.
    connection.execute("set global TimeZone = 'UTC'; set global parquet_metadata_cache = true")
    # DuckDB turns an `asof` join into a nested loop if it expects few rows, and after a filter it often guesses wrong.
    connection.execute("set global asof_loop_join_threshold = 0")
    with suppress(duckdb.InvalidInputException):  # in Jupyter without ipywidgets it is off, and cannot be set
        connection.execute("set enable_progress_bar = false")
    read_from(connection, store)
    return connection


def read_from(connection: duckdb.DuckDBPyConnection, store: Store) -> None:
    """Lets the connection's database read the store's files. It caches the content of remote ones only."""
    connection.execute(f"set enable_external_file_cache = {store.is_remote}")
    if store.filesystem is not None:
        connection.register_filesystem(store.filesystem)


def _schema(table: str) -> str:
    """The `schema` option of `read_parquet`, with which a column that an older file lacks reads as null.

    It is cast from one string, since every query evaluates it, and an expression for each column is much slower.
    """
    columns = (f"{name}={{name: {name}, type: {kind}, default_value: null}}" for name, kind in TABLES[table].items())
    return f"'{{{', '.join(columns)}}}'::map(varchar, struct(name varchar, type varchar, default_value varchar))"


def raw_view(table: str, patterns: Sequence[str], condition: str = "true") -> str:
    """The statement for `_raw_TABLE`, on which all other views build."""
    return f"create view _raw_{table} as {raw_rows(table, patterns, condition)};"


def raw_rows(table: str, patterns: Sequence[str], condition: str) -> str:
    """The query for a table's rows in these files, which may hold duplicates."""
    columns = {"cluster": "varchar", "day": "date", **TABLES[table]}
    if not patterns:
        return f"select {', '.join(f'null::{kind} as {name}' for name, kind in columns.items())} where false"
    return f"""select {", ".join(columns)}
        from read_parquet([{", ".join(map(literal, patterns))}], schema = {_schema(table)},
            hive_partitioning = true, hive_types = {{'cluster': 'varchar', 'day': 'date'}})
        where {condition}"""


def _raw_view_of_folder(store: Store, table: str) -> str:
    """A view that finds a table's files at each query, and opens none that is not ours.

    No glob can tell our names from all others, but DuckDB applies a filter on `filename` before it opens a file. Only
    the first file is opened regardless, for its columns, so the schema file is named first. The cluster and the day
    are cut from `filename`, because DuckDB 1.4 refuses `hive_partitioning` together with `schema`.
    """
    root = glob.escape(store.root)
    patterns = [f"{root}/{schema_key(table)}", f"{root}/{table}/{_DAY_FOLDERS}/*.parquet"]
    return f"""create view _raw_{table} as
        select
            regexp_extract(filename, '/cluster=([^/]+)/[^/]+/[^/]+$', 1) as cluster,
            try_cast(regexp_extract(filename, '/day=([^/]+)/[^/]+$', 1) as date) as day,
            {", ".join(TABLES[table])}
        from read_parquet(
            [{", ".join(map(literal, patterns))}], schema = {_schema(table)}, filename = true, hive_partitioning = false
        )
        where regexp_matches(filename, {literal(f"/{DATA_FILE.pattern}$")});"""


def checkpoint_macro(days_by_cluster: Mapping[str, Sequence[date]]) -> str:
    """The `_checkpoint_day` macro. Its days are constants, since DuckDB skips folders only for a constant filter."""
    cases = [
        f"when cluster_name = {literal(cluster)} and wanted_day >= date '{day}' then date '{day}'"
        for cluster, days in days_by_cluster.items()
        for day in sorted(days, reverse=True)
    ]
    body = f"case {' '.join(cases)} else date '0001-01-01' end" if cases else "date '0001-01-01'"
    return f"create or replace macro _checkpoint_day(cluster_name, wanted_day) as {body};"


def view_statements() -> str:
    views = (sql.read(f"views/{name}") for name in sql.names_in("views"))
    return "\n".join([cause_macro() + ";", compared_macros(), *views])


def add_comments(connection: duckdb.DuckDBPyConnection) -> None:
    glossary = sql.glossary()
    statements = [f"comment on macro table {name} is {literal(text)}" for name, text in glossary["macros"].items()]
    statements += [f"comment on view {name} is {literal(text)}" for name, text in glossary["views"].items()]
    columns = "select table_name, column_name from duckdb_columns() where list_contains(?, table_name)"
    for view, column in connection.execute(columns, [list(glossary["views"])]).fetchall():
        if text := glossary["overrides"].get(view, {}).get(column) or glossary["columns"].get(column):
            statements.append(f'comment on column {view}."{column}" is {literal(text)}')
    connection.execute(";".join(statements))


@store_errors_restored()
def refresh_catalog(store: Store) -> None:
    """Replaces `kubewake.duckdb` if the lake has moved, has new checkpoints, or was last opened by another release.

    Its views expand their globs at each query, so new files need no refresh, and no writer ever holds it open.
    """
    statements = "\n".join(
        [
            _IF_MACRO,
            *(_raw_view_of_folder(store, table) for table in TABLES),
            checkpoint_macro({cluster: checkpoint_days(store, cluster) for cluster in clusters(store)}),
            view_statements(),
        ]
    )
    stamp = hashlib.sha256(f"{statements}{sql.glossary()}".encode()).hexdigest().encode()
    if store.read(CATALOG_STAMP) == stamp and store.read(CATALOG):
        return
    with staging(store) as path, spill_folder() as spill:
        try:
            with new_connection(store, str(spill), "256MB") as connection:
                connection.execute(
                    f"attach {literal(str(path))} as staged (storage_version 'v1.4.0', block_size 16384)"
                )
                connection.execute(f"use staged; {statements}")
                add_comments(connection)
                connection.execute("checkpoint staged")
        except duckdb.Error as error:
            path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
            raise StorageError(f"cannot write {store.url(CATALOG)}: {error}") from error
        store.publish(path, CATALOG)
    write_bytes(store, CATALOG_STAMP, stamp)
