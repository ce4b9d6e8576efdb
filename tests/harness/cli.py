"""Runs the `kubewake` command: installed, as a user would, or in the test's own process."""

import io
import os
import subprocess
import sys
import sysconfig
from contextlib import chdir
from functools import cache
from pathlib import Path
from unittest.mock import patch

import typer

from kubewake.cli.app import build_app
from kubewake.cli.failures import exit_status_of
from kubewake.cli.invocation import program_name
from tests.harness.environment import child_environment
from tests.harness.processes import Process

KUBEWAKE = Path(sysconfig.get_path("scripts")) / "kubewake"


def kubewake(*arguments, status=0, env=None, stdin="", cwd=None, timeout=120):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    __tracebackhide__ = True
    done = subprocess.run(
        [KUBEWAKE, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        env=child_environment(env),
        cwd=cwd,
        timeout=timeout,
        check=False,
    )
    return _checked(done, status)


def in_process(*arguments, status=0, env=None, stdin="", cwd="."):
    """Like `kubewake`, without a second of imports. Not for services, which set up logging and signal handlers."""
    __tracebackhide__ = True
    arguments = list(map(str, arguments))
    contents = {"stdin": stdin.encode(), "stdout": b"", "stderr": b""}
    streams = {name: io.TextIOWrapper(io.BytesIO(each), "utf-8", write_through=True) for name, each in contents.items()}
    with patch.multiple(sys, **streams), patch.dict(os.environ, child_environment(env), clear=True), chdir(cwd):
        try:
            returncode = exit_status_of(lambda: _parser(program_name.get())(arguments, prog_name="kubewake"))
        except SystemExit as stop:
            returncode = stop.code or 0
    stdout, stderr = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return _checked(subprocess.CompletedProcess(arguments, returncode, stdout, stderr), status)


@cache
def _parser(_program_name):
    """Typer would build it again for each command. Its help depends on the program's name."""
    return typer.main.get_command(build_app())


def _checked(done, status):
    __tracebackhide__ = True
    assert status in (None, done.returncode), f"exited {done.returncode}, not {status}\n{done.stderr[-3000:]}"
    return done


def start_kubewake(*arguments, log, env=None, cwd=None):
    """Starts a long-running command. Both of its output streams go to the file `log`."""
    return Process([KUBEWAKE, *arguments], log, env=child_environment(env), cwd=cwd)
