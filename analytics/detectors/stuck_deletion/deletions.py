"""The objects that are being deleted, and what else in the window may hold them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.history.rows import PodRow
from kubewake.analytics.history.window import Window

_FOLDER = Path(__file__).parent
CLAIM = "PersistentVolumeClaim"


class Deletion(Struct, frozen=True, kw_only=True):
    """A row of `deletions.sql`."""

    kind: str
    namespace: str | None
    name: str
    uid: str
    requested_at: datetime
    due_at: datetime
    gone_at: datetime | None
    finalizers: list[str]
    owner_uids: list[str | None]
    workload_kind: str
    workload_name: str
    node: str | None
    stopped: bool  # no kubelet has anything left to confirm
    is_row: bool  # only a row of `kubectl get` shows it, which tells neither when it was deleted nor its finalizers
    object: str | None  # not read for pods

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Mount(PodRow, frozen=True, kw_only=True):
    """A row of `mounts.sql`."""

    claim: str
    node: str | None
    deletion_requested_at: datetime | None
    gone_at: datetime | None
    finished_at: datetime | None


class Deletions:
    def __init__(self, window: Window, patience: timedelta) -> None:
        self.window, self.patience = window, patience
        # Whatever puts a finalizer on a Node takes it out of service before it lets it go.
        draining = [name for name, states in window.nodes.states.items() if any(each.draining for each in states)]
        self.all = window.rows(
            Deletion,
            _FOLDER / "deletions.sql",
            patience=patience,
            audited=window.extent.audited,
            draining_nodes=draining,
        )
        self.namespaces = {each.name: each for each in self.all if each.kind == "Namespace"}
        self.owner_uids = {uid for each in self.all for uid in each.owner_uids}
        self._by_namespace = defaultdict(list)
        for each in self.all:
            self._by_namespace[each.namespace].append(each)

    def last_at(self, deletion: Deletion) -> datetime:
        end = self.window.pods_end if deletion.kind == "Pod" else self.window.end
        return max(deletion.requested_at, deletion.gone_at or end)

    def inside(self, namespace: str | None, during: Deletion) -> Iterator[Deletion]:
        """The deletions in a namespace that lasted as long as another did, give or take a controller's retry."""
        for each in self._by_namespace[namespace]:
            if each.gone_at is None or (during.gone_at and each.gone_at >= during.gone_at - self.patience):
                yield each

    def due_at(self, deletion: Deletion) -> datetime:
        """When it should have gone. A pod cannot go while its node is down, which `node_failure` reports."""
        if deletion.kind == "Namespace":
            return max([deletion.due_at, *(each.due_at for each in self.inside(deletion.name, deletion))])
        due_at, last_at = deletion.due_at, self.last_at(deletion)
        states = [] if deletion.stopped else self.window.nodes.states.get(deletion.node or "", [])
        for index, state in enumerate(states):
            if state.down and state.since <= last_at:
                due_at = max(due_at, states[index + 1].since if index + 1 < len(states) else last_at)
        return due_at

    def is_overdue(self, deletion: Deletion) -> bool:
        return self.last_at(deletion) - self.due_at(deletion) >= self.patience

    def may_be_a_rollout(self, pod: Deletion) -> bool:
        """Whether a pod of the same workload is so new that this one may only just have been deleted."""
        return (pod.namespace, pod.workload_name) in self._workloads_with_new_pods

    @cached_property
    def _workloads_with_new_pods(self) -> set[tuple[str, str]]:
        return set(self.window.run(_FOLDER / "new_pods.sql", since=self.window.end - self.patience).fetchall())

    def mounts(self, claim: Deletion) -> list[Mount]:
        """The pods that used the claim after its deletion was requested."""
        pods = self._mounts.get((claim.namespace, claim.name), [])
        return [
            pod
            for pod in pods
            if (pod.gone_at is None or pod.gone_at > claim.requested_at)
            and not (claim.gone_at and pod.created_at and pod.created_at >= claim.gone_at)
        ]

    @cached_property
    def _mounts(self) -> dict[tuple[str | None, str], list[Mount]]:
        claims = [each for each in self.all if each.kind == CLAIM]
        found: dict[tuple[str | None, str], list[Mount]] = defaultdict(list)
        namespaces, names = [each.namespace for each in claims], [each.name for each in claims]
        for pod in self.window.rows(Mount, _FOLDER / "mounts.sql", namespaces=namespaces, claims=names):
            found[pod.namespace, pod.claim].append(pod)
        return found

    @cached_property
    def failed_kills(self) -> dict[tuple[str | None, str], str]:
        pods = [each.name for each in self.all if not each.stopped]
        rows = self.window.run(_FOLDER / "failed_kills.sql", pods=pods).fetchall()
        return {(namespace, name): message for namespace, name, message in rows if message}
