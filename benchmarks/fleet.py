"""Times `detect` over several clusters and days: in one process, and on a Dask cluster on this machine."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import kubewake
from benchmarks.generator.lakes import write_lake
from benchmarks.measuring import Figure, WrongAnswer
from kubewake.api.dask import dask_executor
from kubewake.lake.layout import data_files
from kubewake.lake.store import open_store
from tests.fleet.dask_cluster import DaskCluster


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    for name, default in {"clusters": 3, "days": 2, "nodes": 100, "workers": 2, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the lake here, and use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kubewake-bench-") as folder:
        path = (options.keep or Path(folder) / "lake").resolve()
        for number in range(0 if path.exists() else options.clusters):
            write_lake(path, 24 * options.days, options.nodes, seed=number, name=f"cluster-{number}")
        compare(kubewake.open(path), options.workers, options.runs)


def compare(lake: kubewake.Lake, workers: int, runs: int) -> None:
    files = data_files(open_store(lake.path))
    rows = sum(lake.sql(f"select count(*) from _raw_{table}").item() for table in {file.table for file in files})
    shards = len({(file.cluster, file.day) for file in files})
    print(f"{shards} cluster-days, {rows:,} rows, {len(files)} files, {sum(file.size for file in files) / 1e6:.0f} MB")
    expected = lake.detect().to_dict()

    with DaskCluster(workers) as cluster, dask_executor(cluster.address) as executor:
        processes = [psutil.Process(), *(psutil.Process(each.pid) for each in [cluster.scheduler, *cluster.workers])]

        def cpu_seconds() -> float:
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        def timed(detect: Callable[[], kubewake.Findings]) -> tuple[float, float]:
            started, used = time.perf_counter(), cpu_seconds()
            if detect().to_dict() != expected:
                raise WrongAnswer("the findings differ")
            return time.perf_counter() - started, cpu_seconds() - used

        ways = {"one process": lake.detect, f"{workers} Dask workers": lambda: lake.detect(executor=executor)}
        lake.detect(executor=executor)  # the workers import kubewake
        print(f"{len(expected['findings'])} findings, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        # In turns, so that other work on the machine slows both alike.
        rounds = [[timed(detect) for detect in ways.values()] for _ in range(runs)]

    medians = []
    for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
        seconds, cpu = zip(*times, strict=True)
        medians.append(statistics.median(seconds))
        detail = f"{min(seconds):.1f} to {max(seconds):.1f} s in {runs} runs; {statistics.median(cpu):.1f} s of CPU"
        print(Figure(name, medians[-1], "s", detail))
    print(Figure("speed-up", medians[0] / medians[1], "times"))


if __name__ == "__main__":
    main()
