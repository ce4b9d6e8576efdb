"""Moves rows between DuckDB and polars.

Both directions use Arrow's C stream interface, since `relation.pl()` and registering a frame would need pyarrow.
"""

import re
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import duckdb
import polars as pl

from kubewake.lake.databases import forbid_reuse_unless_select
from kubewake.lake.read_errors import store_errors_restored
from kubewake.lake.reading import Connection
from kubewake.lake.statements import execute

Parameters = Mapping[str, Any] | Sequence[Any] | None

_DUCKDB_ERROR = re.compile(r"got external error: (([\w ]+) Error: .*)", re.DOTALL)
_DUCKDB_ERROR_TYPES = {name.lower(): getattr(duckdb, name) for name in dir(duckdb) if name.endswith("Exception")}


def to_polars(relation: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    if len(set(relation.columns)) < len(relation.columns):
        relation = relation.select("*")  # gives the second `name` the name `name_1`
    try:
        return pl.DataFrame(relation)
    except pl.exceptions.ComputeError as error:
        # Of an error after the first rows, the stream passes on only the text.
        if not (found := _DUCKDB_ERROR.match(str(error))):
            raise
        kind = _DUCKDB_ERROR_TYPES.get(f"{found[2].replace(' ', '').lower()}exception", duckdb.Error)
        raise kind(found[1]) from None


def hold_result(connection: Connection, query: str, parameters: Mapping[str, Any]) -> int:
    """Runs one of our own queries for `held_result`, and returns the number of its rows.

    A relation over the query itself would be bound twice, which on a small lake is a fifth of the cost.
    """
    [(count,)] = execute(connection, f"create or replace temp table _result as\n{query}", parameters).fetchall()
    return int(count)


def held_result(connection: Connection) -> pl.DataFrame:
    return to_polars(connection.table("_result"))


def register_frame(connection: Connection, name: str, frame: pl.DataFrame) -> None:
    """Makes the frame a view of the connection."""
    connection.register(name, SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__))


@store_errors_restored()
def query_frame(
    connection: Connection, query: str, parameters: Parameters = None, *, most_rows: int | None = None
) -> pl.DataFrame:
    forbid_reuse_unless_select(connection, query)
    relation = connection.sql(query, params=dict(parameters) if isinstance(parameters, Mapping) else parameters)
    if relation is None:  # a statement without a result
        return pl.DataFrame()
    if most_rows is not None:
        relation = relation.limit(most_rows)
    names, types = relation.columns, [str(kind) for kind in relation.types]
    # polars has no interval type, and reads the result of an integer `sum` as a decimal.
    casts = {"INTERVAL": "epoch_us(#{})", "HUGEINT": "#{}::bigint", "JSON": "#{}::varchar", "UUID": "#{}::varchar"}
    if casts.keys().isdisjoint(types):
        return to_polars(relation)
    columns = [
        duckdb.SQLExpression(casts.get(kind, "#{}").format(position)).alias(name)
        for position, (name, kind) in enumerate(zip(names, types, strict=True), start=1)
    ]
    frame = to_polars(relation.select(*columns))
    durations = [name for name, kind in zip(frame.columns, types, strict=True) if kind == "INTERVAL"]
    return frame.with_columns(frame[name].cast(pl.Duration("us")) for name in durations)
