"""Jobs, CronJobs and Tekton runs fail for good, time out, pile up or do not start."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from kubewake.analytics.detectors.base import Detector, Episode, Lead, Outcome
from kubewake.analytics.detectors.run_failure.failed_pods import failed_pods
from kubewake.analytics.detectors.run_failure.failed_runs import FailedRun, diagnose_runs, failed_runs
from kubewake.analytics.detectors.run_failure.long_jobs import long_jobs
from kubewake.analytics.detectors.run_failure.schedules import CronJobState, cron_job_states, late_runs
from kubewake.analytics.detectors.run_failure.thresholds import Thresholds
from kubewake.analytics.detectors.run_failure.triggers import suspects
from kubewake.analytics.diagnosis.result import Cause, Diagnosis
from kubewake.analytics.findings.wording import Step, moment
from kubewake.analytics.history.window import Window

RUNBOOK = """\
A Job has failed for good, a CronJob's runs fail, pile up or do not start, or a Tekton run has failed for a reason in
the cluster or its spec. Many of these leave no pod, so the cause is read from the run's conditions and Events. A retry
that worked, a suspended CronJob, a cancelled run and a Tekton step that merely exits with an error are not reported.
Tekton runs that fail alike are one finding, on the first of them. Where another detector has found what held a run up,
such as a pod with no node, that finding tells how the run ended, and there is none here.

**Harm.** The work was not done, and nothing will try again: a backup is missing, or a change is not built.

**What to do.** Mend the cause that the finding names, then create the run again. `kubewake explain NAMESPACE/RUN`
says why any one run failed.
"""

LEAD = Lead(
    words=r"BackoffLimitExceeded|\b(cron)?jobs? .{0,30}(fail|(not|never) (run|start))|(task|"
    r"pipeline)runs? .{0,30}(fail|time[sd] out)",
    symptom="a Job or a run that fails",
    explanation="Its conditions say whether a deadline, its retries or its spec ended it, even when no pod is left.",
    command="kubectl describe jobs,cronjobs",
)

CAUSES = [
    Cause("backoff_limit", "A Job's pods failed more often than its backoffLimit allows."),
    Cause("deadline_exceeded", "A Job was stopped at its activeDeadlineSeconds."),
    Cause("pod_failure_policy", "A rule of the Job's podFailurePolicy failed it."),
    Cause("failed_indexes", "Indexes of an indexed Job used up their retries."),
    Cause("evicted", "The run failed because its pods were evicted."),
    Cause("not_completed", "A Job with no deadline has been active for long. It is only watched."),
    Cause("runs_pile_up", "A CronJob starts new Jobs while the earlier ones do not end."),
    Cause("blocked_by_earlier_run", "A CronJob skips its runs, since it forbids overlap and one does not end."),
    Cause("missed_schedule", "A CronJob started no Job when one was due."),
    Cause("request_above_limit", "A Tekton step requests more than its limit."),
    Cause("several_claims", "A task binds more than one claim, which `coschedule: workspaces` forbids."),
    Cause("task_missing", "The run refers to a Task or StepAction that Tekton did not find."),
    Cause("pipeline_missing", "The run refers to a Pipeline that Tekton did not find."),
    Cause("not_resolved", "A resolver could not fetch the run's Task or Pipeline."),
    Cause("invalid_run", "Tekton refused the run for another fault in its spec."),
    Cause("image_pull", "The image of a step or sidecar could not be pulled."),
    Cause("config_error", "A step needs a Secret, ConfigMap or key that is missing."),
    Cause("oom_killed", "A step was killed for its use of memory."),
    Cause("pod_refused", "The API server refused the task's pod, and the Event that said so is gone."),
    Cause("quota_wait", "A quota has no room for the task's pod, and the Event that said so is gone."),
    Cause("timed_out_pending", "A task spent its timeout waiting for a pod, a node or its start."),
    Cause("timed_out", "A task was still running at its timeout. This is `info`."),
]

_REPORTED = {"unknown", *(cause.name for cause in CAUSES)}
_WAITS = ("pending", "rejected_create", "container_failure", "storm")


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    episodes = list(_failures(window, thresholds))
    yield from episodes
    reported = {each.reference for each in episodes if each.ongoing}
    yield from (each for each in long_jobs(window, thresholds.long_job) if each.reference not in reported)


def _failures(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    states = cron_job_states(window, thresholds) if window.holds("CronJob") else []
    if states:
        yield from late_runs(window, states, thresholds)
    runs = failed_runs(window)
    yield from failed_pods(window, {run.namespace for run in runs})
    cron_jobs = {(state.namespace, state.name): state for state in states if state.until is None}
    yield from _jobs(window, [run for run in runs if run.kind == "Job"], cron_jobs, thresholds)
    tekton = [run for run in runs if run.kind != "Job" and not (run.pod_was_refused and run.refusal_reported)]
    for run, diagnosis in zip(tekton, diagnose_runs(window, tekton), strict=True):
        # A PipelineRun's timeout is judged by the TaskRuns that it stopped.
        if diagnosis.cause in _REPORTED and (run.kind, diagnosis.cause) != ("PipelineRun", "timed_out"):
            yield _tekton_episode(window, run, diagnosis, thresholds)


def _open_until(run: FailedRun, longest: timedelta, thresholds: Thresholds) -> datetime:
    """A run that is cleaned up as soon as it fails stays open for a while, so that an alert can be sent."""
    removed_at = run.removed_at and max(run.removed_at, run.failed_at + thresholds.patience)
    return min(filter(None, [run.succeeded_at, removed_at, run.failed_at + longest]))


def _episode(window: Window, run: FailedRun, diagnosis: Diagnosis, until: datetime | None) -> Episode:
    ongoing = until is None or until > window.end
    last_at = until if until and not ongoing else window.end
    # A cluster keeps failed runs for months. Those that were over before the data begins call for nothing.
    is_history = last_at < window.extent.start - timedelta(hours=1)
    return Episode(
        namespace=run.namespace,
        subject=run.workload,
        started_at=run.failed_at,
        last_at=last_at,
        ongoing=ongoing,
        cause=diagnosis.cause,
        severity="info" if diagnosis.severity == "info" or is_history else "warning",
        summary=diagnosis.summary,
        steps=diagnosis.steps,
        evidence={"run": f"{run.kind}/{run.name}", "reason": run.reason} | diagnosis.evidence,
    )


def _tekton_episode(window: Window, run: FailedRun, diagnosis: Diagnosis, thresholds: Thresholds) -> Episode:
    if run.state == "held":
        since = run.created_at or run.failed_at
        episode = _episode(window, run, diagnosis, None)
        return replace(episode, started_at=since, too_young=window.end - since < thresholds.late)
    episode = _episode(window, run, diagnosis, _open_until(run, thresholds.tekton_open_for, thresholds))
    outcome = Outcome(run.created_at or run.failed_at, run.failed_at)
    if diagnosis.evidence.get("pod_recorded") is False:  # only the TaskRun shows what the pod asked for
        outcome = outcome._replace(of=_WAITS, sentence=diagnosis.summary, steps=diagnosis.steps)
    elif diagnosis.cause.startswith("timed_out"):
        outcome = outcome._replace(of=_WAITS, sentence=f"The run timed out at {moment(run.failed_at)}.")
    return replace(episode, outcome=outcome)


def _jobs(
    window: Window, runs: list[FailedRun], cron_jobs: dict[tuple[str, str], CronJobState], thresholds: Thresholds
) -> Iterator[Episode]:
    """One episode for each series of a workload's Jobs that failed with no success between them."""
    series = defaultdict(list)
    for run in runs:
        series[run.namespace, run.work, run.succeeded_at].append(run)
    diagnoses = diagnose_runs(window, [failed[-1] for failed in series.values()])
    for failed, diagnosis in zip(series.values(), diagnoses, strict=True):
        first, last = failed[0], failed[-1]
        cron_job = cron_jobs.get((last.namespace, last.workload_name)) if last.workload_kind == "CronJob" else None
        until: datetime | None = _open_until(last, thresholds.job_open_for, thresholds)
        if cron_job:
            later = [last.succeeded_at or cron_job.succeeded_at, cron_job.seen_at if cron_job.stopped else None]
            ends = [time for time in later if time and time > last.failed_at]
            until = min(ends, default=last.failed_at if cron_job.stopped else None)
        episode = _episode(window, last, diagnosis, until)
        explained_by = _WAITS if diagnosis.cause == "deadline_exceeded" else ("container_failure", "storm")
        sentence = diagnosis.summary.partition(". ")[0].removesuffix(".") + "."
        episode = replace(
            episode,
            started_at=first.failed_at,
            evidence=episode.evidence | {"job": last.name, "first_job": first.name, "failed_jobs": len(failed)},
            outcome=Outcome(first.created_at or first.failed_at, last.failed_at, explained_by, sentence),
        )
        yield episode if last.workload_kind == "Job" else _recurring(episode, len(failed), cron_job, thresholds)


def _recurring(episode: Episode, failures: int, cron_job: CronJobState | None, thresholds: Thresholds) -> Episode:
    """The episode of a workload that makes one Job after another, and may well succeed with the next."""
    summary = f"{failures:,} runs in a row failed. {episode.summary}" if failures > 1 else episode.summary
    if episode.ongoing and cron_job and cron_job.succeeded_at:
        summary += f" The last success was at {moment(cron_job.succeeded_at)}."
    one_off = failures == 1 and episode.last_at - episode.started_at < thresholds.patience
    is_over = not episode.ongoing and (one_off or bool(cron_job and cron_job.stopped and failures == 1))
    return replace(
        episode,
        summary=summary,
        steps=[*episode.steps[:-1], Step("Mend the cause in the template of its Jobs, which the next run will use")],
        severity="info" if is_over else episode.severity,
        too_young=one_off and episode.ongoing,
        error_in_itself=True,
    )


DETECTOR = Detector(
    name="run_failure",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=("Pod", "Event"),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=Path(__file__).parent / "evidence.sql",
)
