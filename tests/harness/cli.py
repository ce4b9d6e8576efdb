"""Runs the installed `kubewake` command as a user would."""

import subprocess
import sysconfig
from pathlib import Path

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
    assert status in (None, done.returncode), f"exited {done.returncode}, not {status}\n{done.stderr[-3000:]}"
    return done


def start_kubewake(*arguments, log, env=None, cwd=None):
    """Starts a long-running command. Both of its output streams go to the file `log`."""
    return Process([KUBEWAKE, *arguments], log, env=child_environment(env), cwd=cwd)
