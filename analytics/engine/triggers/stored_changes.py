"""The changes to nodes on busy days that are over, kept as derived files.

Any node can be a suspect, so the search for a trigger would otherwise compare all their versions for a week back.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from msgspec import msgpack

from kubewake.analytics.engine.finished_windows import as_finished, keep_result, read_result, result_names
from kubewake.analytics.history.changes import Change, read_changes
from kubewake.analytics.history.shards import Shard, shards, split
from kubewake.analytics.history.window import open_window
from kubewake.lake.derived import DerivedFile, DerivedName, find_derived
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store


def stored_node_changes(store: Store, days: Sequence[Shard]) -> dict[date, list[Change]]:
    """By the first day of each shard whose changes are stored."""
    return {
        day.first_day: msgpack.decode(content, type=list[Change])
        for day, _, file in _storable(store, days)
        if (content := read_result(file))
    }


def store_node_changes(store: Store, extent: Extent, most: int | None = None) -> int:
    """Stores the changes that the lake lacks, the newest day's first, and returns for how many days."""
    missing = [(day, name) for day, name, file in _storable(store, shards(store, extent)) if not file][::-1][:most]
    for day, name in missing:
        with open_window(day) as window:
            keep_result(store, name, msgpack.encode(read_changes(window, kinds=["Node"])))
    return len(missing)


def _storable(store: Store, days: Sequence[Shard]) -> list[tuple[Shard, DerivedName, DerivedFile | None]]:
    whole = [replace(day, since=day.start) for day in days if not day.is_last]
    busy = [finished for day in whole if len(split(store, day)) > 1 and (finished := as_finished(day))]
    names = result_names(store, busy, "node_changes")
    return list(zip(busy, names, find_derived(store, names, in_lake_only=True), strict=True))
