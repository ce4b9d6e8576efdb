"""A real Dask scheduler and its worker processes on loopback, without dashboards."""

import sys

from distributed import Client

from tests.harness import free_port, wait_for
from tests.harness.environment import child_environment
from tests.harness.processes import Service, accepts_connections


class DaskCluster(Service):
    def __init__(self, workers=2):
        self.port, self.workers, self._wanted = free_port(), [], workers
        self.address = f"tcp://127.0.0.1:{self.port}"

    def _launch(self):
        self.scheduler = self._dask("scheduler", "scheduler", "--port", self.port)
        for _ in range(self._wanted):
            self._add_worker()
        wait_for(lambda: accepts_connections(self.port), "the scheduler", 90, alive=[self.scheduler])
        with self.client() as client:
            wait_for(lambda: len(client.nthreads()) == self._wanted, "the workers", 90, alive=self.workers)

    def _add_worker(self):
        """It has no nanny, so one that is killed stays dead."""
        options = ["--nthreads", 1, "--no-nanny", "--memory-limit", 0, "--local-directory", self.folder]
        self.workers.append(self._dask(f"worker-{len(self.workers)}", "worker", self.address, *options))

    def client(self):
        return Client(self.address, set_as_default=False)

    def _dask(self, name, role, *options):
        # Even without a dashboard, each serves health checks there.
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self._spawn(
            name, [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *loopback], child_environment()
        )
