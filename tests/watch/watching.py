"""Runs a watcher in a thread of the test's own process, and keeps what it sends in memory."""

import asyncio
import threading
from concurrent.futures import Future
from datetime import timedelta

from kubewake.ingest.delivery.outbox import Outbox
from kubewake.ingest.kube.positions import PositionFile
from kubewake.ingest.kube.watcher import Watcher
from kubewake.ingest.tasks import until_one_ends
from kubewake.lake.store import StorageError, open_store
from kubewake.model.marks import Mark
from kubewake.model.times import now
from kubewake.service.target import Target
from tests.harness import manifests, wait_for


class MemoryOutbox(Outbox):
    def __init__(self, capacity):
        super().__init__(linger_seconds=0.02)
        self.delivered, self.failing = [], False
        self._buffer, self._capacity = [], capacity

    def _add(self, record):
        self._buffer.append(record)

    def _is_full(self):
        return len(self._buffer) >= self._capacity

    def _take(self):
        buffer, self._buffer = self._buffer, []
        return buffer

    async def _deliver(self, buffer):
        if self.failing:
            raise StorageError("the test has broken the outbox")
        self.delivered += buffer


class Watching:
    """Leaving the `with` block is a kill. `stop` is a SIGTERM."""

    def __init__(self, kubeconfig, state, *namespaces, capacity=1000, ready=True, kinds=()):
        self._target = Target("test", kubeconfig, None, list(namespaces), kinds)
        self._store, self._wait_until_ready = open_store(state), ready
        self.outbox, self.watcher, self.ended = MemoryOutbox(capacity), None, Future()
        self.oldest_list_allowed = now() - timedelta(days=1)
        self._ending = None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._main()))

    def __enter__(self):
        self._thread.start()
        try:
            self.until(lambda: self.watcher and not (self._wait_until_ready and self.watcher.problem()), "readiness")
            self.until(lambda: not self._wait_until_ready or not self.outbox.undelivered, "the first lists")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._ending = self._ending or "kill"
        self._thread.join()

    def stop(self):
        self._ending = "stop"
        self.ended.result(30)

    async def _main(self):
        try:
            async with self._target.connect() as cluster:
                self.positions = PositionFile(self._store, cluster)
                self.watcher = Watcher(cluster, self.outbox, self.positions, timedelta(seconds=1))
                await until_one_ends(self.outbox.run(), self._work())
        except Exception as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    async def _work(self):
        fresh = self.watcher.keep_lists_fresh(lambda: self.oldest_list_allowed)
        await until_one_ends(self.watcher.run(), fresh, self._told_to_end())
        if self._ending == "stop":
            await self.watcher.finish()

    async def _told_to_end(self):
        while not self._ending:  # noqa: ASYNC110 - it is set from another thread
            await asyncio.sleep(0.02)

    def until(self, condition, what, timeout=30):
        """Raises whatever has ended the watcher meanwhile."""
        return wait_for(lambda: condition() or (self.ended.done() and self.ended.result()), what, timeout)

    def marks(self, type_, kind=None):
        marks = [record for record in self.outbox.delivered if isinstance(record, Mark)]
        return [mark for mark in marks if mark.type == type_ and kind in (None, mark.kind)]

    def seen(self, kind, name=None):
        observations = [record for record in self.outbox.delivered if not isinstance(record, Mark)]
        return [each for each in observations if each.kind == kind and name in (None, each.object.metadata.name)]

    def wait_to_see(self, kind, name):
        return self.until(lambda: self.seen(kind, name), f"{kind} {name}")

    def wait_for_heartbeat(self, kind):
        """The first that vouches for the present moment."""
        moment = now()
        return self.until(lambda: [m for m in self.marks("heartbeat", kind) if m.until > moment], "a heartbeat")[0]


def event(name, **fields):
    about = {"kind": "Pod", "name": "some-pod", "namespace": fields.pop("namespace")}
    return manifests.manifest("Event", name, involvedObject=about, reason="Tested", type="Normal", **fields)


def reader_kubeconfig(control_plane, namespace, resources, groups=("", "apps", "batch")):
    """For a ServiceAccount that may read these resources in one namespace, and nothing else."""
    control_plane.api.create(manifests.manifest("ServiceAccount", "reader"), namespace)
    rules = [{"apiGroups": list(groups), "resources": resources, "verbs": ["list", "watch"]}]
    control_plane.api.create(manifests.manifest("Role", "reader", rules=rules), namespace)
    control_plane.bind_role("reader", namespace, "reader")
    return control_plane.service_account_kubeconfig("reader", namespace)


def idle_pod(name, **options):
    """No scheduler touches it, so it has only the versions that a test makes."""
    return manifests.pod(name, schedulerName="nobody", **options)
