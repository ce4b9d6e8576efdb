"""Finds files that cannot be read, and sets them aside."""

from collections.abc import Iterable
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from kubewake.lake.layout import CHECKPOINT, DataFile, checkpoint_note_key
from kubewake.lake.store import Store, storage_errors
from kubewake.lake.writer import Batch
from kubewake.model.marks import Mark
from kubewake.model.tables import TABLES
from kubewake.model.times import now

DAMAGED = "damaged"


def damaged_files(store: Store, files: Iterable[DataFile], *, verify: bool = False) -> dict[DataFile, str]:
    """Each with what is wrong. Reads only footers, unless `verify` asks for every page's checksum."""
    return {file: fault for file in files if (fault := _fault(store, file, verify))}


def _fault(store: Store, file: DataFile, verify: bool) -> str | None:
    url = store.url(file.key)
    with storage_errors(store.root):
        try:
            source = store.filesystem.open(url) if store.filesystem else pa.OSFile(url)
        except FileNotFoundError:
            return None  # compacted since it was listed
    with source:
        try:
            parquet = pq.ParquetFile(source, page_checksum_verification=True)
            if missing := [name for name in TABLES[file.table] if name not in parquet.schema_arrow.names]:
                return f"it lacks the column {missing[0]}"
            for _ in parquet.iter_batches(2048) if verify else ():
                pass
        except FileNotFoundError:
            return None  # the same, in an object store, where opening fetches nothing
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, ConnectionError | TimeoutError):
                raise
            return str(error).splitlines()[0]
    return None


def set_aside(store: Store, file: DataFile) -> None:
    """Moves a file out of every query's way, and records its hours as a gap. Nothing is deleted."""
    if file.slot == CHECKPOINT:
        store.delete(
            checkpoint_note_key(file.cluster, file.day)
        )  # upkeep makes it again, if the day before is still there
    if file.table != "findings":
        since, until = file.hours()
        gap = Batch()
        gap.add(
            Mark(
                file.cluster,
                "gap",
                since,
                min(until - timedelta(seconds=1), now()),
                source="lake",
                detail=f"a damaged {file.table} file was set aside",
            )
        )
        gap.write(store)
    store.move(file.key, f"{DAMAGED}/{file.key}")
