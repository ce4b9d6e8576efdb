"""The built-in detectors' episodes in windows that are over, kept as derived files so that each is scanned once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import msgpack

from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.engine.finished_windows import as_finished, keep_result, read_result, result_names
from kubewake.analytics.engine.scanning import Scan, scan_shard
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.history.shards import Shard, shards, split
from kubewake.lake.derived import DerivedName, find_derived, temporary_store
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store

ScanAll = Callable[[Sequence[Shard]], Iterable[Scan]]


def scan_with_stored(store: Store, work: Sequence[Shard], thresholds: Mapping[str, Any], scan: ScanAll) -> list[Scan]:
    """What `scan` gives for each shard, without scanning those whose episodes are stored. `since` is not applied."""
    finished = {index: whole for index, shard in enumerate(work) if (whole := as_finished(shard))}
    names = dict(zip(finished, _names(store, list(finished.values()), thresholds), strict=True))
    results = {
        index: Scan(_decode(content), {})
        for index, file in zip(names, find_derived(store, list(names.values())), strict=True)
        if (content := read_result(file))
    }
    missing = [index for index in range(len(work)) if index not in results]
    for index, result in zip(missing, scan([finished.get(index, work[index]) for index in missing]), strict=True):
        if index in names and not result.failures:
            # They are decoded again, so that it makes no difference whether they were stored.
            content = msgpack.encode(result.seen)
            if not work[index].is_last:  # a lake that is being written would leave a file for each question
                keep_result(temporary_store(), names[index], content)
            result = Scan(_decode(content), {})
        results[index] = result
    return [results[index] for index in range(len(work))]


def store_episodes(
    store: Store, extent: Extent, thresholds: Mapping[str, Any], most: int | None = None, *, has_ended: bool = False
) -> int:
    """Stores the episodes that the lake lacks, the newest window's first, and returns for how many windows.

    The last window is among them only if the recording `has_ended`, since any new row outdates it.
    """
    parts = [part for day in shards(store, extent) for part in split(store, day) if has_ended or not part.is_last]
    finished = [whole for part in reversed(parts) if (whole := as_finished(part))]
    names, stored = _names(store, finished, thresholds), 0
    for shard, name, file in zip(finished, names, find_derived(store, names, in_lake_only=True), strict=True):
        if file or stored == most:
            continue
        if not (content := read_result(find_derived(store, [name])[0])):
            seen, failures = scan_shard(list(DETECTORS.values()), thresholds, shard)
            if failures:
                break  # `detect` reports them, and the other windows would probably fail too
            content = msgpack.encode(seen)
        keep_result(store, name, content)
        stored += 1
    return stored


def _names(store: Store, finished: Sequence[Shard], thresholds: Mapping[str, Any]) -> list[DerivedName]:
    return result_names(store, finished, "episodes", [*DETECTORS, *sorted(thresholds.items())])


def _decode(content: bytes) -> list[Named]:
    return msgpack.decode(content, type=list[Named])
