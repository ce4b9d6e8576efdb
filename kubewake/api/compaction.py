"""Runs a lake's upkeep once, on request."""

import os
from dataclasses import asdict, dataclass
from functools import partial

from kubewake.analytics.engine.settings import load_settings
from kubewake.analytics.engine.stored_episodes import store_episodes
from kubewake.analytics.engine.triggers.stored_changes import store_node_changes
from kubewake.lake import health, layout
from kubewake.lake.extent import read_extent
from kubewake.lake.reading import retrying
from kubewake.lake.retention import parse_retention
from kubewake.lake.store import open_store
from kubewake.lake.streams import STALE_AFTER
from kubewake.lake.upkeep import run_upkeep
from kubewake.model.times import now, parse_duration

_PRINTED = ("deletes_inferred", "files_merged", "checkpoints_made", "files_expired", "files_deleted")


@dataclass(frozen=True)
class CompactionSummary:
    """What `compact` did."""

    deletes_inferred: int
    files_merged: int
    checkpoints_made: int
    files_expired: int
    files_deleted: int
    files_awaiting_deletion: int  # replaced, and kept for the grace period
    set_aside: dict[str, str]  # what was wrong, by file
    problems: list[str]  # the steps that failed; the other steps were still done

    def to_dict(self) -> dict[str, int]:
        """As `compact --format json` prints it."""
        return {name: getattr(self, name) for name in _PRINTED}


def compact(
    lake: str | os.PathLike[str] = "lake",
    *,
    retain: str | None = None,
    retain_size: str | None = None,
    set_aside: bool = False,
    grace: str = "1m",
    config: str | os.PathLike[str] | None = None,
) -> CompactionSummary:
    """Merges small files and makes checkpoints, for every cluster. It is safe while services write to the lake.

    It drops the days beyond `retain` (`14d`) or `retain_size` (`20Gi`). With `set_aside` it first reads every file,
    and moves damaged ones to `damaged/`. Replaced files stay for `grace`, since running queries may still read them.
    It also stores what the detectors find in finished hours and days, with the thresholds of `config`.
    """
    retention, keep_for, store = parse_retention(retain, retain_size), parse_duration(grace), open_store(lake)
    layout.check_format(store)
    thresholds = load_settings(config).thresholds
    damaged = {}
    if set_aside:
        damaged = health.damaged_files(store, layout.data_files(store), verify=True)
        health.set_aside(store, damaged)
    report = run_upkeep(store, retention, everything=True, grace=keep_for)
    for cluster in [] if report.problems else layout.clusters(store):
        with report.step(f"storing the episodes of {cluster}"):
            if extent := retrying(store, partial(read_extent, store, cluster)):
                store_episodes(store, extent, thresholds, has_ended=now() - extent.end > STALE_AFTER)
                store_node_changes(store, extent)
    return CompactionSummary(
        **asdict(report),
        files_awaiting_deletion=sum(map(len, layout.retirement_notes(store).values())),
        set_aside={file.key: fault for file, fault in damaged.items()},
    )
