"""Peak memory and CPU time of `kubewake import` as files grow. Run as `python -m benchmarks.import_memory`."""

import argparse
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

MEMORY_LIMIT_MB = 1000
_START = datetime(2025, 3, 1, tzinfo=UTC)
_PODS_A_SECOND = 50


def _pod() -> dict[str, Any]:
    """A running pod of about 2 kB, with $-marks where pods differ."""
    container = {
        "name": "app",
        "image": "registry.example/shop/web:1.4.2",
        "env": [{"name": f"SETTING_{number}", "value": "$UID"} for number in range(6)],
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
    }
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f", "uid": "1" * 36, "controller": True}
    conditions = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {
            "name": "web-5d8f-$NUMBER",
            "namespace": "team-$TEAM",
            "uid": "$UID",
            "resourceVersion": "$NUMBER",
            "creationTimestamp": "$TIME",
            "labels": {"app": "web", "pod-template-hash": "5d8f"},
            "ownerReferences": [owner],
        },
        "spec": {"containers": [container], "nodeName": "node-$TEAM", "restartPolicy": "Always"},
        "status": {
            "phase": "Running",
            "conditions": [{"type": each, "status": "True", "lastTransitionTime": "$TIME"} for each in conditions],
            "containerStatuses": [{"name": "app", "ready": True, "state": {"running": {"startedAt": "$TIME"}}}],
        },
    }


def _records(template: str, size_bytes: int) -> Iterator[str]:
    chance, written, number = random.Random(1), 0, 0
    while written < size_bytes:
        number += 1
        time = (_START + timedelta(seconds=number // _PODS_A_SECOND)).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = template.replace("$NUMBER", str(number)).replace("$TEAM", str(number % 200)).replace("$TIME", time)
        record = record.replace("$UID", str(uuid.UUID(int=chance.getrandbits(128))))
        written += len(record)
        yield record


def write_input(path: Path, form: str, size_bytes: int) -> int:
    """Returns the number of records."""
    if form == "ndjson":
        start, between, end = "", "\n", "\n"
        template = json.dumps({"type": "ADDED", "object": _pod()}, separators=(",", ":"))
    else:
        start, between, end = '{\n    "apiVersion": "v1",\n    "items": [\n', ",\n", '\n    ],\n    "kind": "List"\n}\n'
        template = textwrap.indent(json.dumps(_pod(), indent=4, sort_keys=True), " " * 8)
    count = 0
    with path.open("w") as file:
        for count, record in enumerate(_records(template, size_bytes), start=1):
            file.write((start if count == 1 else between) + record)
        file.write(end)
    return count


def measure(path: Path, lake: Path) -> tuple[int, float, float]:
    """Records read, CPU seconds and peak resident MB of the whole command, compaction included."""
    command = [Path(sysconfig.get_path("scripts")) / "kubewake", "import", path, "--lake", lake, "--format", "json"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the import of {path} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return sum(json.loads(output)["read"].values()), usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[500, 2000])
    parser.add_argument("--forms", nargs="+", choices=["list", "ndjson"], default=["list", "ndjson"])
    arguments = parser.parse_args()

    passed = True
    print("form        MB    records  CPU s  MB per CPU s  peak MB")
    for form in arguments.forms:
        for megabytes in arguments.megabytes:
            with tempfile.TemporaryDirectory() as folder:
                written = write_input(Path(folder, "input"), form, megabytes * 10**6)
                read, seconds, peak = measure(Path(folder, "input"), Path(folder, "lake"))
            print(
                f"{form:6} {megabytes:7} {read:10} {seconds:6.1f} {megabytes / seconds:13.1f} {peak:8.0f}", flush=True
            )
            passed &= read == written and peak < MEMORY_LIMIT_MB
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
