"""Sorts wide rows in little memory.

DuckDB's sort needs memory in proportion to the width of the rows, even when it spills, and an object is kilobytes wide.
So DuckDB sorts only the keys, to cut their range into parts that fit. The rows are distributed into those parts on
disk, and each part is then sorted on its own.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl

from kubewake.lake.frames import to_polars
from kubewake.lake.reading import Connection
from kubewake.lake.spill import Ticket, gathered, get_frame, put_frame
from kubewake.lake.store import spill_folder

_PART_BYTES = 8 * 2**20
_ROWS_AT_ONCE = 1024
_IDLE_MEMORY = "30MB"

_ROW_BYTES = "strlen(object) + 800"  # the other columns take about that much
_IS_ONE_PART = f"select coalesce(sum(bytes), 0) < {_PART_BYTES} from _held"
_LAST_KEYS = f"""
    with parts as (select sort_key, sum(bytes) over (order by sort_key) // {_PART_BYTES} as part from _held)
    select max(sort_key) as last_key from parts group by part order by last_key
"""


def sorted_parts(connection: Connection, rows: str) -> Iterator[pl.DataFrame]:
    """The result of the query `rows` in the order of its column `sort_key`, a few megabytes at a time."""
    count = _hold(connection, f"select *, {_ROW_BYTES} as bytes from ({rows})")
    # Most merges and checkpoints are small, and cutting the keys would cost them more than the rest.
    if connection.execute(_IS_ONE_PART).fetchall() == [(True,)]:
        yield to_polars(connection.sql("from _held")).drop("bytes").sort("sort_key")
        return
    last_keys = [key for (key,) in connection.execute(_LAST_KEYS).fetchall()]
    parts: list[list[Ticket]] = [[] for _ in last_keys]
    with spill_folder() as folder, (folder / "parts.arrow").open("w+b") as spill:
        for part, piece in _deal(_held_batches(connection, count, _ROWS_AT_ONCE), last_keys):
            parts[part].append(put_frame(spill, piece.drop("bytes")))
        for tickets in filter(None, parts):
            yield pl.concat(get_frame(spill, ticket) for ticket in tickets).sort("sort_key")


def batches(connection: Connection, query: str, rows_at_once: int) -> Iterator[pl.DataFrame]:
    """The query's result in its order."""
    yield from _held_batches(connection, _hold(connection, query), rows_at_once)


def _hold(connection: Connection, query: str) -> int:
    """Keeps the result in a table that spills, since DuckDB would stream 131,072 rows at once. Returns their number."""
    [(count,)] = connection.execute(f"create or replace table _held as {query}").fetchall()
    return int(count)


def _held_batches(connection: Connection, count: int, rows_at_once: int) -> Iterator[pl.DataFrame]:
    [(limit,)] = connection.sql("select current_setting('memory_limit')").fetchall()
    for start in range(0, count, rows_at_once):
        batch = to_polars(connection.sql(f"from _held where rowid >= {start} and rowid < {start + rows_at_once}"))
        # DuckDB would keep as much of the table in memory as its limit allows, on top of what the caller needs.
        connection.execute(f"set memory_limit = '{_IDLE_MEMORY}'; set memory_limit = '{limit}'")
        yield batch
    connection.execute("drop table _held")


def _deal(frames: Iterable[pl.DataFrame], last_keys: list[bytes]) -> Iterator[tuple[int, pl.DataFrame]]:
    for run in gathered(frames, _PART_BYTES):
        run = run.sort("sort_key")
        keys = run["sort_key"].to_list()
        for part, (start, end) in enumerate(pairwise([0, *(bisect_right(keys, key) for key in last_keys)])):
            if start < end:
                yield part, run.slice(start, end - start)
