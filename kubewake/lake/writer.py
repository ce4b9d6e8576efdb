"""The one path by which rows enter a lake."""

from collections import defaultdict
from datetime import UTC, date, datetime
from functools import partial
from itertools import groupby

import polars as pl

from kubewake.lake.layout import new_key
from kubewake.lake.parquet import FAST, publish_parquet, to_frame
from kubewake.lake.store import Store, in_parallel
from kubewake.model.kinds import kind_named
from kubewake.model.observation import Observation
from kubewake.model.rows import Row, mark_row, observation_row
from kubewake.model.wire import Record

_ROWS_PER_CHUNK = 1024  # Python rows take several times the memory of a frame's, so few are kept

_Place = tuple[str, str, date, int]  # table, cluster, day, hour


class Batch:
    """Rows on their way to a lake. Fill it in one thread, then hand it to another for `write`."""

    def __init__(self) -> None:
        self._rows: defaultdict[_Place, list[Row]] = defaultdict(list)
        self._chunks: defaultdict[_Place, list[pl.DataFrame]] = defaultdict(list)
        self._length = 0
        self.size_bytes = 0  # of the rows that are in frames, which is all but the last few

    def __len__(self) -> int:
        return self._length

    def add(self, record: Record) -> None:
        """Adds the record. Raises BadRecord, and leaves the batch unchanged, if the record cannot be stored."""
        if isinstance(record, Observation):
            self.add_row(kind_named(record.kind).table, record.cluster, record.observed_at, observation_row(record))
        else:
            self.add_row("coverage", record.cluster, record.until, mark_row(record))

    def add_row(self, table: str, cluster: str, observed_at: datetime, row: Row) -> None:
        time = observed_at.astimezone(UTC)
        place = (table, cluster, time.date(), time.hour)
        rows = self._rows[place]
        rows.append(row)
        self._length += 1
        if len(rows) == _ROWS_PER_CHUNK:
            self._seal(place)

    def _seal(self, place: _Place) -> None:
        chunk = to_frame(place[0], self._rows.pop(place))
        self._chunks[place].append(chunk)
        self.size_bytes += int(chunk.estimated_size())

    def write(self, store: Store) -> None:
        """Makes every row durable. After a StorageError, call it again: it goes on with what is left."""
        for place in list(self._rows):
            self._seal(place)
        # Marks are written last, so that a reader that sees a heartbeat also sees the rows that it covers.
        for _, places in groupby(sorted(self._chunks, key=_write_order), _write_order):
            in_parallel(store, partial(self._write_place, store), places)

    def _write_place(self, store: Store, place: _Place) -> None:
        table, cluster, day, hour = place
        rows = pl.concat(self._chunks[place])
        publish_parquet(store, table, new_key(table, cluster, day, f"{hour:02}"), [rows], FAST)
        del self._chunks[place]


def _write_order(place: _Place) -> tuple[bool, date, int]:
    return place[0] == "coverage", *place[2:]
