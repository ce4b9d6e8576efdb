"""Gathers the signs of `symptoms.sql` into one symptom for each pod, and those into episodes of a workload."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import polars as pl

from kubewake.analytics.detectors.base import WORKLOAD, episode_rows, number_episodes
from kubewake.analytics.diagnosis.containers import evictions, wordings
from kubewake.analytics.history.rows import PodRow
from kubewake.analytics.history.tables import finds_any, has_rows
from kubewake.analytics.history.window import Window

QUIET = timedelta(minutes=10)  # after this long without a crash, the kubelet resets a container's back-off
_FOLDER = Path(__file__).parent
_SETUP_EVENTS = [*wordings.MOUNT_EVENTS, *wordings.SANDBOX_EVENTS]

Sign = Literal["stuck", "exit", "not_set_up", "not_ready", "evicted", "connection_limit", "not_started"]


class Symptom(PodRow, frozen=True, kw_only=True):
    """An unbroken series of one sign in one pod."""

    node: str | None
    owner_kind: str | None
    owner_name: str | None
    revision: str | None
    ready: bool | None  # at the end of the data
    sign: Sign
    since: datetime
    seen_at: datetime  # a moment at which the pod showed it
    last_sign_at: datetime
    last_at: datetime  # the end of the data, while it goes on
    ongoing: bool
    healed: bool  # the pod got over it without being replaced
    crashes: int  # exits, or occurrences of the Event
    oom_killed: bool
    has_unseen_exits: bool  # the pod had restarted several times when the data first shows it
    is_detailed: bool  # pasted text shows more of it than a row
    was_slow_start: bool  # it ended with the pod ready for the first time

    @property
    def length(self) -> timedelta:
        return self.last_at - self.since


def symptoms_by_episode(window: Window, min_restarts: int, min_duration: timedelta) -> list[list[Symptom]]:
    """Leaves out the episodes in which every pod only stumbled and has recovered."""
    found = [*_signs_of_pods(window, min_restarts, min_duration), *_signs_of_unseen_pods(window)]
    if all(each.is_empty() for each in found):
        return []
    signs = pl.concat(found, how="diagonal_relaxed")
    pod = [*WORKLOAD, "name", "uid", "sign"]
    goes_on = pl.col("ongoing") & pl.col("uid").is_not_null() & (pl.col("sign") != "evicted")
    symptoms = (
        number_episodes(signs, pod, "since", "last_at", QUIET)
        # Spans of unreadiness are not joined, since the pod served in between.
        .group_by("episode", pl.when(pl.col("sign") == "not_ready").then("since").alias("span"))
        .agg(
            pl.col(*pod, "node", "created_at", "owner_kind", "owner_name", "revision", "ready").first(),
            pl.col("since").min(),
            pl.col("seen_at").max(),
            pl.col("last_at").max().alias("last_sign_at"),
            pl.col("healed").last(),
            pl.col("crashes").sum(),
            pl.col("ongoing", "oom_killed", "has_unseen_exits", "was_slow_start", "is_detailed").any(),
        )
        .with_columns(
            last_at=pl.max_horizontal("last_sign_at", pl.when(goes_on).then(pl.lit(window.pods_end))),
        )
        .sort("name", "uid", "sign")
    )
    is_notable = (
        pl.col("ongoing")
        | pl.col("oom_killed")
        | (pl.col("sign") == "evicted")
        | pl.when(pl.col("sign") == "exit")
        .then(pl.col("crashes") >= min_restarts)
        .otherwise(pl.col("last_at") - pl.col("since") >= min_duration)
    ) & (pl.col("ongoing") | (pl.col("last_at") >= window.judged_from))
    numbered = number_episodes(symptoms, WORKLOAD, "since", "last_at", QUIET)
    return episode_rows(Symptom, numbered.filter(is_notable.any().over("episode")))


def _signs_of_pods(window: Window, min_restarts: int, min_duration: timedelta) -> Iterator[pl.DataFrame]:
    shared = {
        "min_duration": min_duration,
        "failed_wait": wordings.FAILED_WAIT,
        "restart_waits": list(wordings.RESTART_WAITS),
        "setup_events": _SETUP_EVENTS,
        "connection_limit": wordings.CONNECTION_LIMIT,
    }
    window.run(_FOLDER / "troubled_pods.sql", **shared)
    if has_rows(window, "troubled_pods"):
        yield window.frame(
            _FOLDER / "symptoms.sql",
            **shared,
            min_restarts=min_restarts,
            recorded_from=window.extent.start,
            pods_end=window.pods_end,
        )


def _signs_of_unseen_pods(window: Window) -> Iterator[pl.DataFrame]:
    if finds_any(window, "history/any_unseen_pod"):
        yield window.frame(
            _FOLDER / "unseen_symptoms.sql",
            setup_events=_SETUP_EVENTS,
            start_error=wordings.START_ERROR,
            probe_kill=wordings.PROBE_KILL,
            kubelet_eviction=f"{evictions.OWN_LIMIT}|{evictions.NODE_SHORTAGE}",
            data_end=window.end,
            pods_recorded=None in window.extent.namespaces.get("Pod", ()),
            listed_namespaces=sorted(filter(None, window.extent.namespaces.get("Pod", ()))),
        )
