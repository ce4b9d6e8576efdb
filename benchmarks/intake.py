"""From frames to Parquet in one process, and how small the result is."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from msgspec import json

from benchmarks.generator.changes import Change
from benchmarks.generator.cluster import Cluster
from benchmarks.generator.lakes import CLUSTER, compact, write_changes
from benchmarks.measuring import Figure, Setup, run
from benchmarks.routes import kubewake_intake, official_client, prepare_race, rate_of
from kubewake.lake.create import create_lake
from kubewake.lake.layout import data_files
from kubewake.lake.store import open_store
from tests.harness.cli import KUBEWAKE

_ROUNDS = 3
_FRAMES = 30_000


def pods_and_events(changes: Iterable[Change], most: int) -> list[Change]:
    return [change for change in changes if change.kind in ("Pod", "Event")][:most]


def ingest(setup: Setup) -> Iterator[Figure]:
    """Frames to redacted, typed Parquet, against the official client."""
    changes = pods_and_events(Cluster(setup.nodes, setup.seed).hour(), setup.scaled(_FRAMES))
    yield _race(setup.folder / "generated", "generated", [(change.kind, change.frame()) for change in changes])
    recorded = [(json.decode(line)["object"]["kind"], line) for path in setup.recordings for line in _lines(path)]
    yield _race(setup.folder / "recorded", "recorded", [each for each in recorded if each[0] in ("Pod", "Event")])


def _race(folder: Path, name: str, frames: Sequence[tuple[str, bytes]]) -> Figure:
    size = prepare_race(folder, frames)
    rounds = [
        [rate_of(route, folder, len(frames)).per_cpu_second for route in (kubewake_intake, official_client)]
        for _ in range(_ROUNDS)
    ]
    ours, baseline = (median(rates) for rates in zip(*rounds, strict=True))
    detail = (
        f"{ours:,.0f} against {baseline:,.0f} frames per CPU second; {len(frames):,} of {size / len(frames):,.0f} bytes"
    )
    return Figure(f"{name} frames to Parquet", ours / baseline, "times the baseline", detail, must=12, aim=20)


def size(setup: Setup) -> Iterator[Figure]:
    """The lake after compaction, against the frames."""
    changes, lake = Cluster(setup.nodes, setup.seed).hour(), setup.folder / "generated"
    write_changes(create_lake(lake), CLUSTER, changes)
    yield _shrinkage("a generated hour", lake, len(changes), sum(len(change.frame()) for change in changes))
    for number, path in enumerate(setup.recordings):
        lake, lines = setup.folder / f"recorded-{number}", _lines(path)
        run(KUBEWAKE, "import", path, "--lake", lake)
        yield _shrinkage(f"{path.parent.name}/{path.name}", lake, len(lines), sum(map(len, lines)))


def _shrinkage(name: str, lake: Path, frames: int, frame_bytes: int) -> Figure:
    store = open_store(lake)
    compact(store)
    stored = sum(file.size for file in data_files(store))
    detail = f"{frames:,} frames, {frame_bytes / 1e6:,.1f} MB, take {stored / frames:.0f} bytes each"
    return Figure(f"size of {name}", frame_bytes / stored, "times smaller", detail, must=20, aim=35)


def _lines(path: Path) -> list[bytes]:
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).splitlines(keepends=True)
