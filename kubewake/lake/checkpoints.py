"""Starts each day with a copy of the objects that were alive at midnight, so that no question needs an earlier day."""

import hashlib
from datetime import date

import msgspec

from kubewake import sql
from kubewake.lake.layout import CHECKPOINT, DataFile, checkpoint_note_key, midnight, new_key, retire
from kubewake.lake.parquet import SMALL
from kubewake.lake.rewriting import rewrite, upkeep_connection
from kubewake.lake.store import Store, write_bytes
from kubewake.model.tables import STATE_TABLES


class _Note(msgspec.Struct):
    inputs: str = ""  # a digest of the names of the files that it was made from; late data changes it
    contents: dict[str, str] = {}  # a digest of each table's rows
    sealed: bool = False  # retention has dropped the days before, so it can never be made again


def refresh_checkpoints(store: Store, cluster: str, files: list[DataFile]) -> int:
    """Makes the checkpoints that are missing or outdated, oldest first, and returns their number."""
    state = [file for file in files if file.table in STATE_TABLES]
    if not state:
        return 0
    first_day = min(file.day for file in state)
    # A day with only heartbeats gets one too, or a quiet cluster's old days could never be dropped.
    days = sorted({file.day for file in files if file.table in (*STATE_TABLES, "coverage") and file.day > first_day})
    made, previous = 0, first_day
    for day in days:
        inputs = [file for file in state if previous <= file.day < day]
        digest = hashlib.sha256(" ".join(sorted(file.key for file in inputs)).encode()).hexdigest()
        note = _read_note(store, cluster, day)
        if not note.sealed and note.inputs != digest:
            note.inputs = digest
            for table in STATE_TABLES:
                outdated = [file for file in state if (file.table, file.day, file.slot) == (table, day, CHECKPOINT)]
                if fresh := _make(store, [file for file in inputs if file.table == table], day, note):
                    retire(store, outdated)
                    state = [*(file for file in state if file not in outdated), fresh]
            write_bytes(store, checkpoint_note_key(cluster, day), msgspec.json.encode(note))
            made += 1
        previous = day
    return made


def _make(store: Store, inputs: list[DataFile], day: date, note: _Note) -> DataFile | None:
    """Publishes one table's checkpoint, unless the one that the note describes holds the same rows."""
    if not inputs:
        return None
    table, cluster = inputs[0].table, inputs[0].cluster
    with upkeep_connection(store, inputs) as connection:
        connection.execute(
            f"create temp table carried as {sql.read('upkeep/checkpoint')}",
            {"raw_table": f"_raw_{table}", "midnight": midnight(day)},
        )
        content = str(connection.sql("select count(*), bit_xor(hash(carried)) from carried").fetchall())
        if note.contents.get(table) == content:
            return None
        key = new_key(table, cluster, day, CHECKPOINT, final=True)
        rows = f"_raw_{table} semi join carried using (uid, version_order, deleted, origin, observed_at)"
        rewrite(store, connection, table, rows, key, SMALL)
    note.contents[table] = content
    return DataFile(key, 0, 0, table, cluster, day, CHECKPOINT)


def seal(store: Store, cluster: str, day: date) -> None:
    note = _read_note(store, cluster, day)
    if not note.sealed:
        note.sealed = True
        write_bytes(store, checkpoint_note_key(cluster, day), msgspec.json.encode(note))


def _read_note(store: Store, cluster: str, day: date) -> _Note:
    try:
        return msgspec.json.decode(store.read(checkpoint_note_key(cluster, day)) or b"{}", type=_Note)
    except msgspec.DecodeError:
        return _Note()
