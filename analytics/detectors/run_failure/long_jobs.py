"""Jobs that stay active for long, with no deadline to stop them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from kubewake.analytics.detectors.base import Episode, Reference
from kubewake.analytics.findings.wording import Step, kubectl, span
from kubewake.analytics.history.rows import WorkloadRow
from kubewake.analytics.history.window import Window


class _ActiveJob(WorkloadRow, frozen=True, kw_only=True):
    """A row of `long_jobs.sql`."""

    started_at: datetime


def long_jobs(window: Window, longest: timedelta) -> Iterator[Episode]:
    """They are only watched. As a finding, each would lend its start and its id to a later failure of the Job."""
    if not window.holds("Job"):
        return
    for job in window.rows(_ActiveJob, Path(__file__).with_suffix(".sql"), started_before=window.end - longest):
        yield Episode(
            namespace=job.namespace,
            subject=job.workload,
            started_at=job.started_at,
            last_at=window.end,
            ongoing=True,
            cause="not_completed",
            severity="info",
            summary=f"Job {job.name} has been active for {span(window.end - job.started_at)}, and has no deadline.",
            steps=[
                Step("See whether it makes progress", kubectl(job.namespace, "logs", f"job/{job.name}")),
                Step("Set activeDeadlineSeconds, so that a run that hangs is stopped"),
            ],
            evidence={"job": job.name},
            too_young=True,
            symptom_of=frozenset([Reference(job.namespace, *job.workload)]),
        )
