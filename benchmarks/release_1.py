"""Runs release 1 from the repository's history, with this environment's packages and the few that only it needs."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.measuring import WrongAnswer

_COMMIT = "9b950cc"
_OWN_PACKAGES = ("aiohttp-retry==", "kubernetes==", "zstandard==")  # this environment has another version, or none
_RATE = """
import sys, pathlib, kubewake
from benchmarks.routes import kubewake_intake, rate_of
assert pathlib.Path(kubewake.__file__).is_relative_to(pathlib.Path.cwd()), kubewake.__file__
print(rate_of(kubewake_intake, pathlib.Path(sys.argv[1]), int(sys.argv[2])).per_cpu_second)
"""


def check_out(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", _COMMIT], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        raise WrongAnswer(f"release 1 (commit {_COMMIT}) needs the full history: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for name in ("analytics", "ingest", "sql"):  # as the Makefile links them
        if not (link := folder / "kubewake" / name).exists():
            link.symlink_to(f"../{name}")
    pins = [line for line in (folder / "requirements.txt").read_text().splitlines() if line.startswith(_OWN_PACKAGES)]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", str(folder)]
    if subprocess.run([*install, *pins]).returncode:
        raise WrongAnswer(f"pip could not install {', '.join(pins)} for release 1")
    return folder


def intake_rate(checkout: Path, prepared: Path, frames: int) -> float:
    """Frames per CPU second, by release 1's own copy of `routes.kubewake_intake`."""
    command = [sys.executable, "-c", _RATE, str(prepared), str(frames)]
    done = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE)  # `-c` imports from the working folder first
    if done.returncode:
        raise WrongAnswer(f"release 1 exited {done.returncode}")
    return float(done.stdout)
