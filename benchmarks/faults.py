"""Injects many faults into the whole pipeline, and compares the lake with the API server's audit log.

python -m benchmarks.faults --faults 200 --seed 1
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.services.faults import run_faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="rounded up to whole rounds of nine")
    parser.add_argument("--minutes", type=float, default=120, help="begin no round after this")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder, started = Path(tempfile.mkdtemp(prefix="kubewake-faults-")), time.monotonic()
    print(f"The lake and the logs stay in {folder}", file=sys.stderr)

    def go_on(so_far: int) -> bool:
        print(f"{so_far} faults in {time.monotonic() - started:.0f} s", file=sys.stderr)
        return bool(time.monotonic() - started < arguments.minutes * 60)

    verdict = run_faults(folder, seed=arguments.seed, count=arguments.faults, on_round=go_on)
    print(json.dumps({"seconds": round(time.monotonic() - started), **vars(verdict)}, indent=2, default=str))
    return 1 if verdict.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
