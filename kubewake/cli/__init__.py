"""The command line. Commands import their work when they run, so that `--help` stays quick."""

import sys

from kubewake.cli.app import build_app
from kubewake.cli.failures import exit_status_of


def main() -> None:
    sys.exit(exit_status_of(build_app()))
