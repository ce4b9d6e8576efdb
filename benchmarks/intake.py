"""From frames to Parquet in one process, and how small the result is."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from msgspec import json

from benchmarks import release_1
from benchmarks.generator.changes import Change
from benchmarks.generator.cluster import Cluster
from benchmarks.generator.lakes import CLUSTER, compact, write_changes
from benchmarks.measuring import Figure, Setup, run
from benchmarks.routes import kubewake_intake, official_client, prepare_race, rate_of
from benchmarks.side_by_side import intake_rates
from kubewake.lake.create import create_lake
from kubewake.lake.layout import data_files
from kubewake.lake.store import open_store
from tests.harness.cli import KUBEWAKE

_THIS_CHECKOUT = Path(__file__).resolve().parents[1]
_ROUNDS = 5
_FRAMES = 90_000  # a quarter of an hour, in which each template has several pods


def pods_and_events(changes: Iterable[Change], most: int) -> list[Change]:
    return [change for change in changes if change.kind in ("Pod", "Event")][:most]


def ingest(setup: Setup) -> Iterator[Figure]:
    """Frames to redacted, typed Parquet, against release 1 and against the official client."""
    checkout = release_1.check_out(setup.folder / "release-1")
    changes = pods_and_events(Cluster(setup.nodes, setup.seed).hour(), setup.scaled(_FRAMES))
    recorded = [(json.decode(line)["object"]["kind"], line) for path in setup.recordings for line in _lines(path)]
    yield from _race(setup.folder / "generated", [(change.kind, change.frame()) for change in changes], checkout)
    yield from _race(setup.folder / "recorded", [each for each in recorded if each[0] in ("Pod", "Event")], checkout)


def _race(folder: Path, frames: Sequence[tuple[str, bytes]], checkout: Path) -> Iterator[Figure]:
    size, what = prepare_race(folder, frames), f"{folder.name} frames to Parquet"
    rounds = [intake_rates([_THIS_CHECKOUT, checkout], folder, len(frames)) for _ in range(_ROUNDS)]
    shares = sorted(100 * ours / released for ours, released in rounds)
    ours, released = map(median, zip(*rounds, strict=True))
    detail = f"{shares[0]:.0f} to {shares[-1]:.0f}% in single rounds; {ours:,.0f} against {released:,.0f} frames"
    detail += f" per CPU second; {len(frames):,} of {size / len(frames):,.0f} bytes"
    yield Figure(what, median(shares), "% of release 1's rate", detail, must=85, at_least=True)
    alone, official = (rate_of(each, folder, len(frames)).per_cpu_second for each in (kubewake_intake, official_client))
    detail = f"{alone:,.0f} against the official client's {official:,.0f}"
    yield Figure(what, alone / official, "times the baseline", detail, aim=12, at_least=True)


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
