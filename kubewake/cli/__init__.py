"""The command line. Commands import their work when they run, so that `--help` stays quick."""

import gc
import os
import sys

from kubewake.cli.app import build_app
from kubewake.cli.failures import exit_status_of


def main() -> None:
    # Arrow's own allocator keeps what its threads have freed, so a service would creep upward. It reads this on import.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.set_threshold(10_000, 3, 3)  # rows and pods are made by the thousand, and hold no cycles
    sys.exit(exit_status_of(build_app()))
