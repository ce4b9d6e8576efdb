"""Fetches the real services that the live tests run, into `.services/`. Run it as `python -m tests.harness.fetch`."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.harness.programs import CONDA_PREFIX, HOW_TO_GET, KAFKA_JARS

CONDA_PACKAGES = [
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "etcd",
    "kubernetes-helm",
    "docker-compose",
    "seaweedfs",
    "gperftools",  # for its allocator, which the Makefile preloads
]
POM = Path(__file__).with_name("pom.xml")


def fetch(what, *, folder, wanted, needs, command):
    """Fills `folder` unless it already holds `wanted`. False only if a download was tried and failed."""
    receipt = folder / "fetched.txt"
    if receipt.exists() and receipt.read_text() == wanted:
        return True
    if missing := [name for name in needs if not shutil.which(name)]:
        print(f"Not fetching {what}, so the tests that need it will be skipped.")
        for name in missing:
            print(f"  {name} is missing: {HOW_TO_GET[name]}")
        return True
    print(f"Fetching {what} into {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(exist_ok=True)
    if status := subprocess.run(command, check=False).returncode:
        shutil.rmtree(folder, ignore_errors=True)
        print(f"Could not fetch {what}: {command[0]} exited with status {status}.", file=sys.stderr)
        return False
    receipt.write_text(wanted)
    return True


def main():
    conda = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
    maven = ["mvn", "--batch-mode", "--quiet", f"--file={POM}", "dependency:copy-dependencies"]
    with ThreadPoolExecutor() as threads:
        programs = threads.submit(
            fetch,
            "Kubernetes, etcd, Helm, Compose and SeaweedFS",
            folder=CONDA_PREFIX,
            wanted=" ".join(CONDA_PACKAGES),
            needs=["micromamba"],
            command=[*conda, f"--prefix={CONDA_PREFIX}", *CONDA_PACKAGES],
        )
        jars = threads.submit(
            fetch,
            "Apache Kafka",
            folder=KAFKA_JARS,
            wanted=POM.read_text(),
            needs=["mvn", "java"],
            command=[*maven, "-DincludeScope=runtime", f"-DoutputDirectory={KAFKA_JARS}"],
        )
    return 0 if programs.result() and jars.result() else 1


if __name__ == "__main__":
    sys.exit(main())
