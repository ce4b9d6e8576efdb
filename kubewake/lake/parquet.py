"""Rows to frames, and frames to a published Parquet file."""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import msgspec
import polars as pl

from kubewake.lake.pages import RowGroup, read_footer, read_row_groups, write_file
from kubewake.lake.store import Store, staging
from kubewake.lake.thrift import Struct
from kubewake.model.rows import Row
from kubewake.model.tables import TABLES

TIME = pl.Datetime("us", "UTC")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_TYPES: dict[str, pl.DataType] = {
    "varchar": pl.String(),
    "timestamptz": TIME,
    "boolean": pl.Boolean(),
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
}
SCHEMAS = {
    table: pl.Schema({name: _TYPES[sql_type] for name, sql_type in columns.items()})
    for table, columns in TABLES.items()
}

FAST, SMALL = 1, 9
"""zstd levels: for a file that compaction will soon replace, and for one that stays."""

# These get no statistics, which would be large and of no use to any query.
_WIDE_COLUMNS = (b"object", b"finding", b"managers", b"fingerprints")
# A row has bytes for these, as the JSON encoder returns them.
_JSON_COLUMNS = ("object", "finding", "managers", "fingerprints", "labels", "footprint", "taints", "allocatable")


def to_frame(table: str, rows: Sequence[Row]) -> pl.DataFrame:
    """Built by column, which takes half as long as polars takes for rows."""
    schema, micros = SCHEMAS[table], _Microseconds().__getitem__
    if not rows:
        return pl.DataFrame(schema=schema)

    def column(name: str, values: Sequence[Any]) -> pl.Series:
        if name in _JSON_COLUMNS:
            return pl.Series(name, values, pl.Binary, strict=False).cast(pl.String)
        if schema[name] == TIME:
            return pl.Series(name, list(map(micros, msgspec.to_builtins(values))), pl.Int64).cast(TIME)
        return pl.Series(name, values, schema[name])

    return pl.DataFrame([column(*each) for each in zip(schema, zip(*rows, strict=True), strict=True)])


class _Microseconds(dict[str | None, int | None]):
    """Converts each time once, since rows that arrive together share most of theirs. Text is quicker to hash."""

    def __missing__(self, time: str | None) -> int | None:
        self[time] = micros = None if time is None else (datetime.fromisoformat(time) - _EPOCH) // _MICROSECOND
        return micros


def publish_parquet(store: Store, table: str, key: str, row_groups: Iterable[pl.DataFrame], level: int) -> int:
    """Writes one file, with one frame in memory at a time, and returns its number of rows."""
    groups = (group for frame in row_groups for group in _encoded(frame, table, level))
    with staging(store) as path:
        with path.open("wb") as file:
            rows = write_file(file, _empty_footer(table), groups, without_statistics=_WIDE_COLUMNS)
        store.publish(path, key)
    return rows


def _encoded(frame: pl.DataFrame, table: str, level: int) -> Iterator[RowGroup]:
    if frame.columns != SCHEMAS[table].names():
        raise ValueError(f"these are not the columns of the table {table}: {frame.columns}")
    if frame.dtypes != SCHEMAS[table].dtypes():
        frame = frame.cast(SCHEMAS[table])
    if frame.height:
        file = io.BytesIO()
        frame.write_parquet(file, compression_level=level, row_group_size=frame.height, data_page_size=4 * 2**20)
        yield from read_row_groups(file, read_footer(file))


@cache
def _empty_footer(table: str) -> Struct:
    file = io.BytesIO()
    to_frame(table, []).write_parquet(file)
    return read_footer(file)
