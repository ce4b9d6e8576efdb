"""Child processes, loopback ports and waiting."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Linux then kills a child when the thread that started it ends, so one lasting thread starts them all.
_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
_starter = ThreadPoolExecutor(max_workers=1)
_ports_handed_out = set()


def wait_for(condition, what, timeout=30, *, interval=0.05, alive=()):
    """The first true value of `condition()`. Fails at once if one of the processes in `alive` exits."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        for process in alive:
            assert process.running, f"{process.name} exited {process.returncode} before {what}\n{process.tail()}"
        if time.monotonic() > deadline:
            logs = "".join(f"\n--- {process.name}\n{process.tail()}" for process in alive)
            raise AssertionError(f"waited {timeout} s for {what}; last saw {value!r}{logs}")
        time.sleep(interval)
    return value


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it while its server restarts.

    Each worker has ports of its own, since a port looks free to the others until its server has started.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = random.SystemRandom().randrange(12000 + worker, 32000, workers)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_handed_out:
            _ports_handed_out.add(port)
            return port


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A started program whose output goes to a log file. As a context manager, it is killed on the way out."""

    running_or_recent = []  # noqa: RUF012 - one list for the session, from which a failed test's report takes its logs

    def __init__(self, command, log, *, env=None, cwd=None):
        self.command, self.log = [str(part) for part in command], Path(log)
        self.name = self.log.stem
        self._env, self._cwd = env, cwd
        self.start()

    def start(self):
        """Starts it again after a stop or a kill. The log goes on in the same file."""
        with self.log.open("ab") as log:
            self._child = _starter.submit(
                subprocess.Popen,
                [*_DIE_WITH_PARENT, *self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._env,
                cwd=self._cwd,
            ).result()
        if self not in Process.running_or_recent:
            Process.running_or_recent.append(self)

    @property
    def pid(self):
        return self._child.pid

    @property
    def returncode(self):
        return self._child.poll()

    @property
    def running(self):
        return self.returncode is None

    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def tail(self, lines=20):
        return "\n".join(line[:400] for line in self.output().splitlines()[-lines:])

    def wait_for_output(self, text, timeout=30):
        wait_for(lambda: text in self.output(), f"{text!r} in the log", timeout, alive=[self])

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=30):
        """The exit status, once it ends by itself."""
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"{self.name} still ran after {timeout} s\n{self.tail()}") from None

    def stop(self, timeout=30):
        """Sends SIGTERM and returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        self._child.kill()
        self._child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Service:
    """Processes that share a scratch folder. Subclasses start them in `_launch`; they run inside a `with` block."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"kubewake-{type(self).__name__.lower()}-"))
        self._processes = []
        try:
            self._launch()
        except BaseException:
            self.__exit__()
            raise
        self.first_pids = [process.pid for process in self._processes]
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __getstate__(self):
        """Another worker gets the addresses and the files, and cannot stop or restart anything."""
        return {name: value for name, value in vars(self).items() if name not in ("process", "_processes")}

    def _launch(self):
        raise NotImplementedError

    def _spawn(self, name, command, env=None):
        env = (env or os.environ) | {"GOGC": "400"}  # a Go server spends much of its start collecting garbage
        self._processes.append(Process(command, self.folder / f"{name}.log", env=env, cwd=self.folder))
        return self._processes[-1]
