"""The built-in detectors' episodes in windows that are over, kept as derived files so that each is scanned once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import msgpack

from kubewake import model, sql
from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.engine.scanning import Scan, scan_shard
from kubewake.analytics.engine.symptoms import Named
from kubewake.analytics.history.shards import INSTANT, Shard, shards, split
from kubewake.lake.derived import DerivedFile, DerivedName, digest_of, find_derived, keep_derived, temporary_store
from kubewake.lake.extent import Extent
from kubewake.lake.layout import files_between
from kubewake.lake.store import Store
from kubewake.model.tables import OBSERVATION_TABLES

ScanAll = Callable[[Sequence[Shard]], Iterable[Scan]]


def scan_with_stored(store: Store, work: Sequence[Shard], thresholds: Mapping[str, Any], scan: ScanAll) -> list[Scan]:
    """What `scan` gives for each shard, without scanning those whose episodes are stored. `since` is not applied."""
    finished = {index: whole for index, shard in enumerate(work) if (whole := _finished(shard))}
    names = dict(zip(finished, _names(store, list(finished.values()), thresholds), strict=True))
    results = {
        index: Scan(_decode(content), {})
        for index, file in zip(names, find_derived(store, list(names.values())), strict=True)
        if (content := _read(file))
    }
    missing = [index for index in range(len(work)) if index not in results]
    for index, result in zip(missing, scan([finished.get(index, work[index]) for index in missing]), strict=True):
        if index in names and not result.failures:
            # They are decoded again, so that it makes no difference whether they were stored.
            content = msgpack.encode(result.seen)
            if not work[index].is_last:  # a lake that is being written would leave a file for each question
                _keep(temporary_store(), names[index], content)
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
    finished = [whole for part in reversed(parts) if (whole := _finished(part))]
    names, stored = _names(store, finished, thresholds), 0
    for shard, name, file in zip(finished, names, find_derived(store, names, in_lake_only=True), strict=True):
        if file or stored == most:
            continue
        if not (content := _read(find_derived(store, [name])[0])):
            seen, failures = scan_shard(list(DETECTORS.values()), thresholds, shard)
            if failures:
                break  # `detect` reports them, and the other windows would probably fail too
            content = msgpack.encode(seen)
        _keep(store, name, content)
        stored += 1
    return stored


def _finished(shard: Shard) -> Shard | None:
    """The shard without all that depends on later data or on the question. None if it cannot be stored."""
    if shard.is_last:  # only an hour of a busy day takes long enough to be worth a look into `derived/`
        return shard if shard.after == shard.since and not (shard.at or shard.watched_only) else None
    if not (shard.after or shard.before) and shard.since > shard.start:
        return None
    extent, end = shard.extent, shard.end + INSTANT
    gaps = [replace(gap, until=min(gap.until, end)) for gap in extent.gaps if gap.since <= end]
    pods_end, nodes_start = min(extent.pods_end, end), min(extent.nodes_start, end)
    extent = replace(extent, end=end, pods_end=pods_end, nodes_start=nodes_start, gaps=gaps)
    watched_only = shard.watched_only and extent.imported_until is not None
    return replace(shard, extent=extent, since=shard.start, at=None, watched_only=watched_only)


def _names(store: Store, finished: Sequence[Shard], thresholds: Mapping[str, Any]) -> list[DerivedName]:
    """All earlier files count as inputs, since a detector may look back for the cause at an episode's start."""
    tables = [*OBSERVATION_TABLES, "coverage"]
    clusters = {shard.extent.cluster for shard in finished}
    files = {cluster: files_between(store, cluster, tables=tables) for cluster in clusters}
    names = []
    for shard in finished:
        extent = shard.extent
        inputs = [file.key for file in files[extent.cluster] if shard.is_last or file.hours()[0] <= shard.end]
        recorded = sorted((kind, sorted(map(str, namespaces))) for kind, namespaces in extent.namespaces.items())
        settings = digest_of([*DETECTORS, *sorted(thresholds.items()), shard.watched_only])[:8]
        digest = digest_of([_source_digest(), shard.start, recorded, replace(extent, namespaces={}), *sorted(inputs)])
        names.append(DerivedName(extent.cluster, shard.end, f"episodes_{settings}", digest, "msgpack"))
    return names


@cache
def _source_digest() -> str:
    """Differs for each release, and for each edit of a checkout."""
    folders = [Path(__file__).parents[1], Path(sql.__file__).parent, Path(model.__file__).parent]
    paths = (path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".sql"))
    return digest_of(path.read_text(encoding="utf-8") for path in paths)


def _read(file: DerivedFile | None) -> bytes | None:
    return file.store.read(file.entry.key) if file else None


def _keep(holder: Store, name: DerivedName, content: bytes) -> None:
    keep_derived(holder, name, lambda path: path.write_bytes(content))


def _decode(content: bytes) -> list[Named]:
    return msgpack.decode(content, type=list[Named])
