"""Which windows are over, and the names of the derived files that keep what was computed from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from kubewake import model, sql
from kubewake.analytics.history.shards import INSTANT, Shard
from kubewake.lake.derived import DerivedFile, DerivedName, digest_of, keep_derived
from kubewake.lake.layout import files_between
from kubewake.lake.store import Store
from kubewake.model.tables import OBSERVATION_TABLES


def as_finished(shard: Shard) -> Shard | None:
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


def result_names(
    store: Store, finished: Sequence[Shard], result: str, settings: Sequence[object] = ()
) -> list[DerivedName]:
    """All earlier files count as inputs, since a detector may look back for the cause at an episode's start."""
    tables = [*OBSERVATION_TABLES, "coverage"]
    clusters = {shard.extent.cluster for shard in finished}
    files = {cluster: files_between(store, cluster, tables=tables) for cluster in clusters}
    names = []
    for shard in finished:
        extent = shard.extent
        inputs = [file.key for file in files[extent.cluster] if shard.is_last or file.hours()[0] <= shard.end]
        recorded = sorted((kind, sorted(map(str, namespaces))) for kind, namespaces in extent.namespaces.items())
        variant = digest_of([*settings, shard.watched_only])[:8]
        digest = digest_of([_source_digest(), shard.start, recorded, replace(extent, namespaces={}), *sorted(inputs)])
        names.append(DerivedName(extent.cluster, shard.end, f"{result}_{variant}", digest, "msgpack"))
    return names


@cache
def _source_digest() -> str:
    """Differs for each release, and for each edit of a checkout."""
    folders = [Path(__file__).parents[1], Path(sql.__file__).parent, Path(model.__file__).parent]
    paths = (path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".sql"))
    return digest_of(path.read_text(encoding="utf-8") for path in paths)


def read_result(file: DerivedFile | None) -> bytes | None:
    return file.store.read(file.entry.key) if file else None


def keep_result(holder: Store, name: DerivedName, content: bytes) -> None:
    keep_derived(holder, name, lambda path: path.write_bytes(content))
