"""When a component did not act: by its leader Lease, or without one by the work that it left undone."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from kubewake.analytics.detectors.base import number_episodes
from kubewake.analytics.detectors.control_plane.components import CONTROLLER_MANAGER, SCHEDULER
from kubewake.analytics.history.tables import has_rows
from kubewake.analytics.history.window import Window
from kubewake.model.renewals import LONGEST_THINNED

_FOLDER = Path(__file__).parent
_EVENT_SOURCES = {
    SCHEDULER.name: ["default-scheduler"],
    CONTROLLER_MANAGER.name: [
        f"{name}-controller" for name in ("deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob")
    ],
}


class Silence(NamedTuple):
    since: datetime
    last_at: datetime
    ongoing: bool
    workloads: tuple[str, ...] = ()  # those that it left waiting, as NAMESPACE/KIND/NAME
    conclusive: bool = True
    doubtful_pod: str | None = None  # a waiting pod of the first workload, if none shows which scheduler it names


class Renewal(Struct, frozen=True, kw_only=True):
    """A row of `leases.sql`: a renewal at `since`, and the next one at `until`."""

    name: str
    holder: str | None
    since: datetime
    until: datetime | None
    overdue_at: datetime
    recorded_until: datetime | None
    watched: bool


def renewals(window: Window) -> list[Renewal]:
    return window.rows(Renewal, _FOLDER / "leases.sql", margin=LONGEST_THINNED) if window.holds("Lease") else []


def lease_silence(window: Window, renewal: Renewal) -> Silence | None:
    last_at = renewal.until or min(window.end, renewal.recorded_until or window.end)
    if last_at <= renewal.overdue_at or (renewal.until and not renewal.watched):
        return None
    for gap in window.extent.gaps:
        if gap.kind in (None, "Lease") and gap.since < last_at and gap.until > renewal.since:
            # The list that follows a gap would have brought a later renewal.
            confirmed_after = gap.until + LONGEST_THINNED < last_at
            if gap.since <= renewal.overdue_at and not confirmed_after:
                return None
    # A component that runs without leader election leaves its old Lease behind, and still acts.
    if _has_acted(window, renewal.name, renewal.overdue_at, last_at - LONGEST_THINNED):
        return None
    return Silence(renewal.since, last_at, renewal.until is None)


def _has_acted(window: Window, component: str, since: datetime, until: datetime) -> bool:
    found = window.run(_FOLDER / "last_action.sql", sources=_EVENT_SOURCES[component], since=since, until=until)
    return found.fetchall()[0][0] is not None


def unscheduled_work(window: Window, min_wait: timedelta) -> Iterator[Silence]:
    if window.extent.audited or not window.extent.has("Pod"):
        return
    window.run(_FOLDER / "unanswered_pods.sql", min_wait=min_wait, pods_end=window.pods_end)
    if not has_rows(window, "unanswered_pods"):
        return
    pods = window.frame(_FOLDER / "unseen_pods.sql", min_wait=min_wait, pods_end=window.pods_end)
    if pods.is_empty():
        return
    pods = pods.with_columns(last_at=pl.col("until").fill_null(window.pods_end), component=pl.lit(SCHEDULER.name))
    periods = number_episodes(pods, ["component"], "since", "last_at", timedelta(0)).group_by("episode")
    for _, since, last_at, ongoing, workloads, doubtful_pod in periods.agg(
        pl.min("since"),
        pl.max("last_at"),
        pl.col("until").is_null().any(),
        pl.col("workload").unique().sort(),
        pl.when(~pl.col("shows_scheduler").any()).then(pl.col("name").sort_by("workload", "name").first()),
    ).rows():
        in_gap = any(
            gap.kind in (None, "Pod") and gap.since < last_at and gap.until > since for gap in window.extent.gaps
        )
        if ongoing or not in_gap:
            conclusive = len(workloads) > 1 and not doubtful_pod
            yield Silence(since, last_at, ongoing, tuple(workloads), conclusive, doubtful_pod)


def unobserved_work(window: Window, min_wait: timedelta) -> Iterator[Silence]:
    if window.extent.audited or not window.holds("Deployment", "StatefulSet", "DaemonSet"):
        return
    behind = window.run(_FOLDER / "unobserved_workloads.sql").fetchall()
    since = min((since for _, since in behind if since), default=window.end)
    if window.end - since >= min_wait and not _has_acted(window, CONTROLLER_MANAGER.name, since, window.end):
        yield Silence(since, window.end, True, tuple(name for name, _ in behind), conclusive=len(behind) > 1)
