"""How a workload stands, for when none of its pods has a fault to explain."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.findings.explanation import Explanation
from kubewake.analytics.findings.wording import count
from kubewake.analytics.history.shards import narrowed, shards
from kubewake.analytics.history.window import open_window
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.subjects import Target

_QUERY = Path(__file__).with_name("workload_pods.sql")
_KEEP_PODS_RUNNING = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")


class _Pods(Struct, frozen=True, kw_only=True):
    """The row of `workload_pods.sql`."""

    kind: str | None  # None if the workload itself is not in the data, or has been deleted
    wanted: int | None
    kind_by_pods: str | None
    pods: int
    ready: int
    nodes: int
    revisions: int
    restarts: int


def explain_workload(
    store: Store, extent: Extent, target: Target, of_pod: Explanation, at: datetime | None
) -> Explanation:
    """`of_pod` is the explanation of its worst pod, which is kept if it has something to add."""

    def read() -> _Pods:
        with open_window(narrowed(store, shards(store, extent, at=at)[-1], extent.end)) as window:
            return window.rows(_Pods, _QUERY, **target._asdict())[0]

    row = retrying(store, read)
    kind, pod = row.kind or row.kind_by_pods, f"Pod {of_pod.pod}: {of_pod.summary}"
    if of_pod.cause and not (row.pods and kind in _KEEP_PODS_RUNNING):
        return of_pod
    if kind not in _KEEP_PODS_RUNNING:
        return replace(of_pod, summary=pod)
    is_plain = of_pod.state == "running" or (of_pod.state == "ended" and row.wanted == 0)
    summary = " ".join([f"{kind} {target.name} {_counted(row)}", *([] if is_plain else [pod])])
    return replace(of_pod, summary=summary, workload=f"{kind}/{target.name}")


def _counted(row: _Pods) -> str:
    if not row.pods:
        return "is scaled to 0." if row.wanted == 0 else "has no pod."
    ready = f"{row.ready:,} of {count(row.pods if row.wanted is None else row.wanted, 'pod')}"
    nodes = f", on {count(row.nodes, 'node')}" if row.nodes else ""
    rollout = f" A rollout is under way: it runs {row.revisions} revisions." if row.revisions > 1 else ""
    restarts = f"They have restarted {count(row.restarts, 'time')}." if row.restarts else "None has restarted."
    return f"has {ready} ready{nodes}. {restarts}{rollout}"
