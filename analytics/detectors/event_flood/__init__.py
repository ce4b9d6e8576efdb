"""One source writes far more Events than all others."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import polars as pl
from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import Detector, Episode, number_episodes
from kubewake.analytics.diagnosis.result import Cause
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, count, kubectl, span
from kubewake.analytics.history.window import Window
from kubewake.model.text import truncated

_FOLDER = Path(__file__).parent

RUNBOOK = """\
One source keeps writing Events of one reason, several times as fast as any other source writes any. They are Warnings,
or repeat themselves about the same objects. What the kubelets, the scheduler and the workload controllers write about
pods is never a flood: it grows with the cluster, and the other detectors report what it says.

**Harm.** Each Event is a write to etcd that is kept for an hour. A flood slows the API server, can fill etcd, and hides
the Events that matter.

**What to do.** Read the message: the source is usually a controller that retries one error without backing off. Mend
that error. The API server's EventRateLimit admission plugin caps what any source can write.
"""

CAUSES = [Cause("noisy_source", "One source writes the same kind of Event over and over.")]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_rate: Annotated[int, Meta(ge=1, description="Events a minute, of one source and reason.")] = 50
    min_events: Annotated[int, Meta(ge=1, description="A flood of fewer Events is not reported.")] = 500
    min_ratio: Annotated[
        float, Meta(ge=1, description="How many times as many as the busiest ordinary source and reason.")
    ] = 3.0


_POD_SOURCES = [
    "kubelet",
    "default-scheduler",
    *(
        f"{name}-controller"
        for name in ("replicaset", "replication", "statefulset", "daemonset", "job", "node", "taint-eviction")
    ),
]
# For other schedulers, and for exports that leave out the source.
_POD_REASONS = [
    "FailedScheduling",
    "FailedCreate",
    "BackOff",
    "Unhealthy",
    "NodeNotReady",
    "Pulled",
    "Created",
    "Started",
]
_PAUSE = timedelta(minutes=3)  # a flood has ended when its rate has been ordinary for this long


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not window.holds("Event"):
        return
    limits = {"min_rate": thresholds.min_rate, "pod_sources": _POD_SOURCES, "pod_reasons": _POD_REASONS}
    busy = [minute for (minute,) in window.run(_FOLDER / "busy_minutes.sql", **limits).fetchall()]
    if not busy:
        return
    minutes = window.frame(_FOLDER / "minutes.sql", minutes=busy, **limits)
    if minutes.is_empty():
        return
    # Totals so far are judged, so that a flood stays one when the cluster gets busy later.
    written = pl.col("writes").cum_sum()
    ordinary = (pl.col("ordinary_writes") * pl.col("minute").is_first_distinct()).cum_sum()
    is_flood = (written >= thresholds.min_events) & (written >= thresholds.min_ratio * ordinary)
    numbered = number_episodes(minutes, ["source"], "since", "until", _PAUSE)
    for flood in numbered.filter(is_flood.any().over("episode")).partition_by("episode", maintain_order=True):
        yield _episode(window, flood)


def _episode(window: Window, minutes: pl.DataFrame) -> Episode:
    first = minutes.row(0, named=True)
    source, since = first["source"], first["since"]
    until, writes = minutes.select(pl.max("until"), pl.sum("writes")).row(0)
    by_reason = minutes.group_by("reason").agg(pl.sum("writes", "ordinary_writes"))
    reason, of_reason, ordinary = by_reason.sort("writes", "reason", descending=True).row(0)
    [(objects, latest, message)] = window.run(
        _FOLDER / "example.sql", source=source, reason=reason, since=since, until=until
    ).fetchall()
    # The namespace is part of the finding's id, so it is taken from the first minute, which does not change.
    namespace = first["first_namespace"] if first["first_namespace"] == first["last_namespace"] else None
    share = "all" if of_reason == writes else f"{of_reason:,} of them"
    summary = (
        f"{source} wrote {count(writes, 'Event')} in {span(until - since)}, {share} with the reason {reason}, about"
        f" {count(objects, 'object')}. The busiest ordinary source and reason had {ordinary:,} in that time."
    )
    if message:
        summary += f" The latest, on {latest}, says: {truncated(message)}"
    scope = [] if namespace else ["--all-namespaces"]
    return Episode(
        namespace=namespace,
        subject=Subject("EventSource", source),
        started_at=since,
        last_at=until,
        ongoing=window.end - until <= _PAUSE + timedelta(minutes=1),  # a flood that resumes takes a minute to show
        cause="noisy_source",
        severity="warning",
        summary=summary,
        steps=[
            Step(
                "Read what it reports", kubectl(namespace, "get", "events", *scope, f"--field-selector=reason={reason}")
            ),
            Step(f"Mend what {source} keeps reporting, or make it back off between tries"),
        ],
        evidence={"source": source, "reason": reason, "events": writes, "objects": objects, "message": message},
    )


DETECTOR = Detector(
    name="event_flood",
    find=find,
    runbook=RUNBOOK,
    causes=CAUSES,
    thresholds=Thresholds,
    rejoin_within=_PAUSE,
    needs=("Event",),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=_FOLDER / "evidence.sql",
)
