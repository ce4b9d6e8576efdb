"""When to read and diagnose the pods of a workload or run that is waited for."""

import time
from contextlib import suppress

from kubewake.model.errors import ServiceError
from kubewake.model.selectors import Object, dig
from kubewake.service.wait_follow import Waiter
from kubewake.service.wait_members import Members, read_members
from kubewake.service.wait_progress import NOT_EXAMINED, Progress, shows_trouble
from kubewake.service.wait_status import RUN_KINDS, is_observed, status_of
from kubewake.service.wait_watch import jittered

# The pods are read often, since that is cheap. A diagnosis lists the namespace, so it waits for a sign of trouble.
_FIRST_PAUSE, _LONGEST_POD_PAUSE, _LONGEST_DIAGNOSIS_PAUSE = 1.0, 10.0, 60.0
_PATIENCE_SECONDS = 20.0  # with no sign of trouble, how long pods may stay unready before they are diagnosed
_DELETED = Progress("It was deleted before it was seen to finish.", "deleted", "blocked", result="failed")


class WorkloadWaiter(Waiter):
    _generation: object = None
    _furthest = 0  # the most pods that this generation has had updated, ready or finished
    _status = NOT_EXAMINED

    async def _ending(self, obj: Object | None) -> Progress | None:
        if obj is None:
            # A Job may be deleted the moment that it completes, and then only the watch has seen how it ended.
            last = await self._watch.last_version()
            status = status_of(self._kind, last) if last else _DELETED
            return status if status.result else _DELETED
        status = status_of(self._kind, obj)
        if status.result == "failed" and status.cause != "deleted":
            self.progress = status  # the failure stands, even if its cause cannot be read in time or at all
            with suppress(ServiceError):
                return await self._diagnosis(await read_members(self._reads, self._kind, obj), status)
        return status if status.result else None

    def _track(self, obj: Object) -> None:
        self._status = status_of(self._kind, obj)
        if self._has_advanced(obj) or self.progress.cause in (None, "api_unavailable"):
            self._update(self._status)

    def _after_failed_read(self) -> None:
        self._start_again()
        self._examine_at = time.monotonic() + jittered(_LONGEST_POD_PAUSE / 2)

    def _start_again(self) -> None:
        """After progress, an edit or a failed read."""
        self._pod_pause = self._diagnosis_pause = _FIRST_PAUSE
        self._examine_at = time.monotonic() + _FIRST_PAUSE
        self._diagnose_at = time.monotonic() + _PATIENCE_SECONDS
        self._signs: set[str] = set()  # of trouble, at the last read of the pods

    def _has_advanced(self, workload: Object) -> bool:
        """A pod that crashes is ready now and then, so only a new highest count is progress."""
        generation = dig(workload, "metadata", "uid"), dig(workload, "metadata", "generation"), is_observed(workload)
        counted = ("updatedReplicas", "readyReplicas", "updatedNumberScheduled", "numberReady", "succeeded")
        reached = sum(dig(workload, "status", field) or 0 for field in counted)
        if generation == self._generation and reached <= self._furthest:
            return False
        self._generation, self._furthest = generation, reached
        self._start_again()
        return True

    async def _examine(self, obj: Object, *, deciding: bool) -> None:
        self._pod_pause = min(2 * self._pod_pause, _LONGEST_POD_PAUSE)
        self._examine_at = time.monotonic() + jittered(self._pod_pause)
        if self._kind not in RUN_KINDS and not is_observed(obj):
            return  # which pods are new is not known yet
        members = await read_members(self._reads, self._kind, obj)
        before, self._signs = self._signs, await self._signs_of_trouble(members)
        if not (self._signs or members.unready_pods() or deciding):
            self._update(self._status)
            return
        is_due = self._signs != before or time.monotonic() >= self._diagnose_at
        if deciding or (is_due and self.progress.outlook != "blocked"):
            self._update(await self._diagnosis(members, self._status), may_fail=True)
            self._diagnosis_pause = min(2 * max(self._diagnosis_pause, 2), _LONGEST_DIAGNOSIS_PAUSE)
            self._diagnose_at = time.monotonic() + jittered(self._diagnosis_pause)

    async def _signs_of_trouble(self, members: Members) -> set[str]:
        """The names of the pods that show trouble, and of the controllers that were refused a pod."""
        signs = {pod["metadata"]["name"] for pod in members.pods if shows_trouble(pod)}
        if self._kind in ("PipelineRun", "TaskRun"):
            has_pod = {dig(pod, "metadata", "labels", "tekton.dev/taskRun") for pod in members.pods}
            runs = members.controllers[1:] if self._kind == "PipelineRun" else members.controllers
            return signs | {each["metadata"]["name"] for each in runs if _is_running(each)} - has_pod
        events = await self._reads.events(members.controllers[-1])
        return signs | {each.reason for each in events if each.reason == "FailedCreate"} | _refused(members)

    async def _diagnosis(self, members: Members, status: Progress) -> Progress:
        # Most waits end without a diagnosis, and never load polars and the detectors.
        from kubewake.service.wait_diagnosis import diagnose_workload

        return await diagnose_workload(self._api, self._reads, members, status)


def _is_running(run: Object) -> bool:
    return any(each.get("status") == "Unknown" for each in dig(run, "status", "conditions") or ())


def _refused(members: Members) -> set[str]:
    conditions = dig(members.controllers[-1], "status", "conditions") or ()
    return {each["type"] for each in conditions if (each.get("type"), each.get("status")) == ("ReplicaFailure", "True")}
