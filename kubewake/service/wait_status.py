"""Whether a workload or a run has finished, by its own status and the rules of `kubectl rollout status`."""

from collections.abc import Callable

from kubewake.model.errors import InputError
from kubewake.model.selectors import Object, dig
from kubewake.model.text import truncated
from kubewake.service.wait_progress import Progress

_UNOBSERVED = Progress("Its controller has not seen the latest spec yet.")


class NoRollout(InputError):
    """The workload's pods are replaced only by hand."""


def status_of(kind: str, workload: Object) -> Progress:
    """It has a `result` once the wait is over."""
    progress = _BY_KIND[kind](workload)
    if not progress.result and dig(workload, "metadata", "deletionTimestamp"):
        return Progress("It is being deleted.", "deleted", "blocked", result="failed")
    return progress


def is_observed(workload: Object) -> bool:
    return _count(workload, "observedGeneration") >= (dig(workload, "metadata", "generation") or 1)


def partition(workload: Object) -> int | None:
    found: int | None = dig(workload, "spec", "updateStrategy", "rollingUpdate", "partition")
    return found


def _deployment(workload: Object) -> Progress:
    if not is_observed(workload):
        return _UNOBSERVED
    wanted, updated = _wanted(workload), _count(workload, "updatedReplicas")
    old, available = _count(workload, "replicas") - updated, _count(workload, "availableReplicas")
    if _condition(workload, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return Progress("It has exceeded its progress deadline.", "deadline_exceeded", "blocked", result="failed")
    paused = " The rollout is paused." if dig(workload, "spec", "paused") else ""
    if updated < wanted:
        return Progress(f"Updated pods: {updated} of {wanted}.{paused}")
    if old > 0:
        return Progress(f"Old pods still to be removed: {old}.{paused}")
    if available < updated:
        return Progress(f"Available pods: {available} of {updated}.")
    return _rolled_out(updated, wanted)


def _stateful_set(workload: Object) -> Progress:
    _require_rolling_update(workload)
    if not is_observed(workload):
        return _UNOBSERVED
    wanted, updated, ready = _wanted(workload), _count(workload, "updatedReplicas"), _count(workload, "readyReplicas")
    held_back = partition(workload)
    if ready < wanted:
        return Progress(f"Ready pods: {ready} of {wanted}, with {updated} updated.")
    if held_back is not None and updated < wanted - held_back:
        return Progress(f"Updated pods: {updated} of {wanted - held_back}.")
    if held_back is None and dig(workload, "status", "updateRevision") != dig(workload, "status", "currentRevision"):
        return Progress(f"Updated pods: {updated} of {wanted}.")
    return _rolled_out(updated, wanted)


def _daemon_set(workload: Object) -> Progress:
    _require_rolling_update(workload)
    if not is_observed(workload):
        return _UNOBSERVED
    wanted, updated = _count(workload, "desiredNumberScheduled"), _count(workload, "updatedNumberScheduled")
    if updated < wanted:
        return Progress(f"Updated pods: {updated} of {wanted}.")
    if (available := _count(workload, "numberAvailable")) < wanted:
        return Progress(f"Available pods: {available} of {wanted}.")
    return _rolled_out(updated, wanted)


def _job(job: Object) -> Progress:
    if _condition(job, "Complete").get("status") == "True":
        return Progress("It has completed.", result="succeeded")
    for name in ("Failed", "FailureTarget"):  # the second is set first, while its pods are still being stopped
        if (condition := _condition(job, name)).get("status") == "True":
            return _failed(condition)
    if dig(job, "spec", "suspend"):
        return Progress("It is suspended.")
    active, succeeded, failed = (_count(job, name) for name in ("active", "succeeded", "failed"))
    return Progress(f"Pods: {active} active, {succeeded} succeeded, {failed} failed.")


def _tekton_run(run: Object) -> Progress:
    condition = _condition(run, "Succeeded")
    if condition.get("status") == "True":
        return Progress("It has succeeded.", result="succeeded")
    if condition.get("status") == "False":
        return _failed(condition)
    return Progress(_said(condition) or "Tekton has not started it yet.")


def _rolled_out(updated: int, wanted: int) -> Progress:
    return Progress(f"The rollout is complete. Updated pods: {updated} of {wanted}.", result="rolled_out")


def _failed(condition: Object) -> Progress:
    return Progress(f"It has failed. {_said(condition)}".strip(), "run_failed", "blocked", result="failed")


def _said(condition: Object) -> str:
    said = ": ".join(filter(None, [condition.get("reason"), truncated(condition.get("message") or "")]))
    return said and f"{said.rstrip('. ')}."


def _require_rolling_update(workload: Object) -> None:
    if (strategy := dig(workload, "spec", "updateStrategy", "type")) not in (None, "RollingUpdate"):
        name = dig(workload, "metadata", "name")
        raise NoRollout(f"{name} has the update strategy {strategy}, so it has no rollout to wait for")


def _condition(workload: Object, name: str) -> Object:
    return next((each for each in dig(workload, "status", "conditions") or () if each.get("type") == name), {})


def _count(workload: Object, field: str) -> int:
    return dig(workload, "status", field) or 0


def _wanted(workload: Object) -> int:
    replicas: int | None = dig(workload, "spec", "replicas")
    return 1 if replicas is None else replicas


_BY_KIND: dict[str, Callable[[Object], Progress]] = {
    "Deployment": _deployment,
    "StatefulSet": _stateful_set,
    "DaemonSet": _daemon_set,
    "Job": _job,
    "PipelineRun": _tekton_run,
    "TaskRun": _tekton_run,
}
WORKLOAD_KINDS = tuple(_BY_KIND)
RUN_KINDS = ("Job", "PipelineRun", "TaskRun")
