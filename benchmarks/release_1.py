"""Takes release 1 from the repository's history, to run with this environment's packages and a few of its own."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.measuring import WrongAnswer

_COMMIT = "9b950cc"
_OWN_PACKAGES = ("aiohttp-retry==", "kubernetes==", "zstandard==")  # this environment has another version, or none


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
