"""Runs the intake of several checkouts at once on one core, so that they take turns every few milliseconds.

The speed of a shared host changes from one second to the next, so runs that follow each other cannot be compared.
"""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import WrongAnswer
from benchmarks.replay_server import replaying
from benchmarks.routes import check_stored

# `-c` imports from the working folder first, so each checkout runs its own copy of `routes.kubewake_intake`.
_INTAKE = """
import os, pathlib, sys, time
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
import kubewake
from benchmarks.routes import kubewake_intake
assert pathlib.Path(kubewake.__file__).is_relative_to(pathlib.Path.cwd()), kubewake.__file__
warm_up, kubeconfig, folder = map(pathlib.Path, sys.argv[1:])
kubewake_intake(warm_up, folder / "warm-up")()
work = kubewake_intake(kubeconfig, folder / "lake")
print("ready", flush=True)
sys.stdin.read()
started = time.process_time()
work()
print(time.process_time() - started)
"""


def intake_rates(checkouts: Sequence[Path], prepared: Path, frames: int) -> list[float]:
    """Frames per CPU second, for each checkout."""
    with replaying(prepared) as server, replaying(prepared / "warm-up") as warm_up, ExitStack() as stack:
        server.go.set()
        warm_up.go.set()
        folders = [Path(stack.enter_context(TemporaryDirectory(dir=prepared))) for _ in checkouts]
        command = [sys.executable, "-c", _INTAKE, str(warm_up.kubeconfig), str(server.kubeconfig)]
        processes: list[Any] = [
            stack.enter_context(Popen([*command, str(folder)], cwd=checkout, stdin=PIPE, stdout=PIPE))
            for checkout, folder in zip(checkouts, folders, strict=True)
        ]
        for process in processes:
            process.stdout.readline()
        for process in processes:  # all are ready, and start when their input ends
            process.stdin.close()
        rates = []
        for checkout, folder, process in zip(checkouts, folders, processes, strict=True):
            cpu_seconds = process.stdout.read()
            if process.wait():
                raise WrongAnswer(f"the intake of {checkout} exited {process.returncode}")
            check_stored(str(checkout), folder / "lake", frames)
            rates.append(frames / float(cpu_seconds))
    return rates
