"""Keeps redacted rows on disk until the whole input has been read, and then writes them to the lake."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kubewake.lake.layout import WHOLE_DAY, new_key
from kubewake.lake.parquet import FAST, publish_parquet
from kubewake.lake.store import Store, storage_errors

_GROUP_BYTES = 32 * 2**20
_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Ticket(NamedTuple):
    offset: int
    size: int


class Spool:
    def __init__(self, store: Store) -> None:
        self._store = store
        with storage_errors(store.root):
            # On the lake's disk, since /tmp is often memory. The file has no name, so no crash leaves it behind.
            self._file: IO[bytes] = tempfile.TemporaryFile(dir=store.scratch(), buffering=0)  # noqa: SIM115
        self._days: defaultdict[tuple[str, str], defaultdict[date, list[Ticket]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def close(self) -> None:
        self._file.close()

    def put(self, rows: pa.Table | pa.RecordBatch) -> Ticket:
        packed = pa.BufferOutputStream()
        with pa.ipc.new_stream(packed, rows.schema, options=_PACKED) as writer:
            writer.write(rows)
        with storage_errors(self._store.root):
            offset = self._file.seek(0, 2)
            left = memoryview(packed.getvalue())
            while left:
                left = left[self._file.write(left) :]
            return Ticket(offset, self._file.tell() - offset)

    def get(self, ticket: Ticket) -> pa.Table:
        with storage_errors(self._store.root):
            self._file.seek(ticket.offset)
            return pa.ipc.open_stream(self._file.read(ticket.size)).read_all()

    def file_by_day(self, table: str, cluster: str, pieces: Iterable[pa.Table]) -> None:
        """Takes rows whose times are final. However they are shuffled, each day will be one file."""
        for rows in _grouped(pieces):
            days = rows["observed_at"].cast(pa.timestamp("us")).cast(pa.date32())
            distinct = pc.unique(days)
            for day in distinct:
                part = rows if len(distinct) == 1 else rows.filter(pc.equal(days, day)).combine_chunks()
                self._days[table, cluster][day.as_py()].append(self.put(part))

    def places(self) -> list[tuple[str, str]]:
        """Each table and cluster that has rows."""
        return list(self._days)

    def rows(self, table: str, cluster: str) -> Iterator[pa.Table]:
        for tickets in self._days[table, cluster].values():
            yield from map(self.get, tickets)

    def publish(self) -> None:
        for (table, cluster), days in self._days.items():
            for day, tickets in sorted(days.items()):
                key = new_key(table, cluster, day, WHOLE_DAY)
                publish_parquet(self._store, table, key, _grouped(map(self.get, tickets)), FAST)


def _grouped(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group, size = [], 0
    for piece in pieces:
        group.append(piece)
        size += piece.nbytes
        if size >= _GROUP_BYTES:
            yield pa.concat_tables(group)
            group, size = [], 0
    if group:
        yield pa.concat_tables(group)
