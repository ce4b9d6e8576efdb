"""Leaves `kubewake run` on a real API server with churning pods, and prints its memory and files minute by minute.

python -m benchmarks.soak --minutes 30
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.harness import ControlPlane, start_kubewake
from tests.services.churn import Churn
from tests.services.helpers import Probes, column, gaps

SAMPLES_A_MINUTE = 12


def sample_minute(process: psutil.Process, lake: Path) -> tuple[float, float, int]:
    memory, files = [], []
    for _ in range(SAMPLES_A_MINUTE):
        time.sleep(60 / SAMPLES_A_MINUTE)
        memory.append(process.memory_info().rss / 1e6)
        files.append(sum(1 for _ in lake.glob("*/*/*/*.parquet")))
    return statistics.median(memory), max(memory), max(files)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--changes-per-second", type=float, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ControlPlane(scheduler=False, controllers=False, audit=True) as plane:
        lake, probes = Path(folder) / "lake", Probes()
        command = ("run", "--kubeconfig", plane.kubeconfig, "--lake", lake, *probes.flags)
        with start_kubewake(*command, log=Path(folder) / "run.log") as run:
            probes.wait_until_ready(run, 180)
            process = psutil.Process(run.pid)
            print("minute,median_rss_mb,peak_rss_mb,parquet_files,open_files,cpu_seconds")
            with Churn(plane.api, plane.namespace(), seed=1, steps_per_second=arguments.changes_per_second):
                for minute in range(1, arguments.minutes + 1):
                    median, peak, files = sample_minute(process, lake)
                    cpu = sum(process.cpu_times()[:2])
                    print(f"{minute},{median:.0f},{peak:.0f},{files},{process.num_fds()},{cpu:.0f}", flush=True)
            status = run.stop(120)
            print(run.tail(), file=sys.stderr)
        created, stored = set(plane.audited_pods("create")), set(column(lake, "select uid from pods"))
        print(f"{len(created)} pods created, {len(stored)} stored, {len(gaps(lake))} gaps", file=sys.stderr)
        return 0 if (status, created) == (0, stored) else 1


if __name__ == "__main__":
    sys.exit(main())
