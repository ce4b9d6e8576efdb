"""When to diagnose a pod that is waited for."""

import time

from kubewake.model.selectors import Object, dig
from kubewake.service.wait_follow import Waiter
from kubewake.service.wait_progress import Progress, assess, ending, stage, was_refused
from kubewake.service.wait_watch import jittered

# The pause between reads of the rest of the cluster doubles, so a long wait costs one read a minute.
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0
_DELETED = Progress("It was deleted before it was seen to start.", "deleted", "blocked", result="failed")


class PodWaiter(Waiter):
    _stage: object = None  # None until the pod has been read
    _pause = _FIRST_PAUSE

    async def _ending(self, obj: Object | None) -> Progress | None:
        return ending(obj) if obj else _DELETED

    def _track(self, obj: Object) -> None:
        if (reached := stage(obj)) != self._stage:
            self._stage, self._pause = reached, _FIRST_PAUSE
            # Most pods are placed at once, so the first diagnosis is delayed, which spares reading the nodes.
            untried = not was_refused(obj) and not dig(obj, "spec", "nodeName")
            self._examine_at = time.monotonic() + (_FIRST_PAUSE if untried else 0)

    async def _examine(self, obj: Object, *, deciding: bool) -> None:
        self._update(await assess(obj, self._reads, current=deciding), may_fail=deciding)
        self._back_off()

    def _after_failed_read(self) -> None:
        self._back_off()

    def _back_off(self) -> None:
        self._examine_at = time.monotonic() + jittered(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
