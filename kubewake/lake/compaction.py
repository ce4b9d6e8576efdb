"""Merges small files into few.

A merged file is published beside its inputs, a note retires them, and a sweep deletes them after a grace period. Since
duplicates change no answer, this survives a crash at any step, a writer adding files meanwhile, a second compactor
merging the same inputs, and any reader that lists and opens its files within the grace period.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from kubewake.lake.health import damaged_files
from kubewake.lake.layout import CHECKPOINT, WHOLE_DAY, DataFile, new_key, retirement_notes
from kubewake.lake.own_files import state_files
from kubewake.lake.parquet import FAST, SMALL
from kubewake.lake.rewriting import rewrite, upkeep_connection
from kubewake.lake.store import StorageError, Store

GRACE = timedelta(minutes=1)

_QUIET = timedelta(minutes=2)  # with no new file for this long, a past hour is unlikely to get more
_SMALL_DAY_BYTES = 32 * 2**20
_FEWEST_TO_MERGE = 8
_ABANDONED = timedelta(hours=6)

# Only the latest heartbeat or gap of a series is kept, since each repeats the one before with a later end.
_LATEST_MARKS = """(
    select * from _raw_coverage
    qualify type not in ('heartbeat', 'gap')
        or until = max(until) over (partition by type, kind, namespace, since, source, part, parts)
)"""


class Merge(NamedTuple):
    inputs: list[DataFile]
    slot: str
    final: bool


def plan(files: Iterable[DataFile], now: datetime, *, everything: bool = False) -> Iterator[Merge]:
    """The merges worth doing now; with `everything`, also of hours that may still get files."""
    by_day = defaultdict(list)
    for file in files:
        if file.slot != CHECKPOINT:
            by_day[file.table, file.cluster, file.day].append(file)

    def is_over(group: list[DataFile], end: datetime) -> bool:
        return everything or max(end.timestamp(), *(file.modified for file in group)) < (now - _QUIET).timestamp()

    for of_day in by_day.values():
        day_end = of_day[0]._replace(slot=WHOLE_DAY).hours()[1]
        if day_end < now and is_over(of_day, day_end) and sum(file.size for file in of_day) < _SMALL_DAY_BYTES:
            if len(of_day) > 1 or not of_day[0].final:
                yield Merge(of_day, WHOLE_DAY, final=True)
            continue
        for slot in sorted({file.slot for file in of_day}):
            group = [file for file in of_day if file.slot == slot]
            if is_over(group, group[0].hours()[1]):
                if len(group) > 1 or not group[0].final:
                    yield Merge(group, slot or WHOLE_DAY, final=True)
            elif peers := _peers(group):
                yield Merge(peers, slot or WHOLE_DAY, final=False)


def _peers(files: list[DataFile]) -> list[DataFile]:
    """The most files whose merge is at least four times the largest, so that a row is rewritten only a few times."""
    chosen = sorted(files, key=lambda file: file.size)
    while len(chosen) >= _FEWEST_TO_MERGE and 4 * chosen[-1].size > sum(file.size for file in chosen):
        chosen.pop()
    return chosen if len(chosen) >= _FEWEST_TO_MERGE else []


def merge(store: Store, planned: Merge) -> None:
    """Publishes the merged file. The caller retires the inputs."""
    first = planned.inputs[0]
    store.prefetch(file.key for file in planned.inputs)
    # DuckDB checks no checksum, so it can read wrong rows without an error, and the merge would store them as sound.
    for file, fault in damaged_files(store, planned.inputs, verify=True).items():
        raise StorageError(f"{file.key} is damaged: {fault}. `kubewake compact --set-aside` moves it out of the way")
    key = new_key(first.table, first.cluster, first.day, planned.slot, final=planned.final)
    source = _LATEST_MARKS if first.table == "coverage" else f"_raw_{first.table}"
    with upkeep_connection(store, planned.inputs) as connection:
        rewrite(store, connection, first.table, source, key, SMALL if planned.final else FAST)


def sweep(store: Store, now: datetime, grace: timedelta = GRACE) -> int:
    """Deletes the files that were retired at least `grace` ago, and what a killed writer left half-written."""
    notes = retirement_notes(store)
    due = [note for note in notes if not grace or note.modified <= (now - grace).timestamp()]
    retired = [key for note in due for key in notes[note]]
    store.delete_all(retired)
    store.delete_all(note.key for note in due)  # last, or a reader would take the files that are left for live ones
    if not store.is_remote:  # an upload is staged outside the lake
        store.delete_all(
            each.key for each in state_files(store, "staging") if each.modified < (now - _ABANDONED).timestamp()
        )
    return len(retired)
