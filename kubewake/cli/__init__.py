"""The command line. Commands import their work when they run, so that `--help` stays quick."""

import atexit
import gc
import sys
from functools import partial

from kubewake.cli.app import build_app
from kubewake.cli.failures import exit_status_of
from kubewake.cli.invocation import PLUGIN, is_kubectl_plugin, program_name


def main() -> None:
    gc.set_threshold(10_000, 3, 3)  # collect rarely: the many rows and pods that we make hold no cycles
    atexit.register(gc.freeze)  # or Python walks every object once more, which is a seventh of a small command's time
    sys.exit(exit_status_of(partial(build_app(), prog_name=PLUGIN if is_kubectl_plugin() else None)))


def kubectl_plugin() -> None:
    """`kubectl-wake`, which kubectl finds on the PATH and runs for `kubectl wake`."""
    program_name.set(PLUGIN)
    main()
