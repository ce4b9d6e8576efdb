"""Follows one object: reads it at each change, reports each new verdict, and fails once a dead end has held."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from kubewake.ingest.kube.client import Client
from kubewake.ingest.tasks import until_one_ends
from kubewake.model.errors import KubewakeError
from kubewake.model.selectors import Object
from kubewake.service.wait_progress import NOT_EXAMINED, Progress, unavailable
from kubewake.service.wait_reads import Reads
from kubewake.service.wait_status import NoRollout
from kubewake.service.wait_watch import ObjectWatch


class Grace(NamedTuple):
    """How long a dead end must hold before the wait fails."""

    usual: timedelta  # something may yet lift it, as a Secret that an operator makes
    if_edit_needed: timedelta


class Waiter(ABC):
    """`report` is called with each new cause or outlook, until `progress` has a result."""

    def __init__(
        self, api: Client, namespace: str, kind: str, name: str, grace: Grace, report: Callable[[Progress], None]
    ) -> None:
        self._api, self._kind, self._name, self._grace, self._report = api, kind, name, grace, report
        self._reads, self._watch = Reads(api, namespace), ObjectWatch(api, kind, namespace, name)
        self._verdict_since = 0.0
        self._examine_at = 0.0  # when to look beyond the object, even if it has not changed
        self.progress = NOT_EXAMINED

    @abstractmethod
    async def _ending(self, obj: Object | None) -> Progress | None:
        """How the wait ends, if the object or its absence shows that."""

    @abstractmethod
    def _track(self, obj: Object) -> None:
        """Takes note of each version, and may move `_examine_at`."""

    @abstractmethod
    async def _examine(self, obj: Object, *, deciding: bool) -> None:
        """Reads what else bears on the object, and moves `_examine_at`. With `deciding`, the grace period is over."""

    @abstractmethod
    def _after_failed_read(self) -> None:
        """Moves `_examine_at`."""

    async def run(self) -> None:
        await until_one_ends(self._follow(), self._watch.listen())

    async def _follow(self) -> None:
        while not self.progress.result:
            self._watch.clear()
            try:
                await self._step()
            except NoRollout:
                raise
            except KubewakeError as error:  # a kubeconfig that is being rewritten fails a read too
                self._update(unavailable(error))
                self._after_failed_read()
            if not self.progress.result:
                await self._watch.rest(min(self._examine_at, self._fails_at()))

    async def _step(self) -> None:
        obj = await self._reads.one(self._kind, self._name)
        if end := await self._ending(obj):
            self.progress = end
        elif obj:
            self._track(obj)
            if (deciding := time.monotonic() >= self._fails_at()) or time.monotonic() >= self._examine_at:
                await self._examine(obj, deciding=deciding)

    def _update(self, progress: Progress, *, may_fail: bool = False) -> None:
        """With `may_fail`, the verdict rests on no cached read, and ends the wait if its grace period is over."""
        before, self.progress = self.progress, progress
        is_new = (progress.cause, progress.outlook) != (before.cause, before.outlook)
        if is_new:
            self._verdict_since = time.monotonic()
        if is_new or (progress.cause is None and progress.summary != before.summary):
            self._report(progress)
        if may_fail and time.monotonic() >= self._fails_at():
            self.progress = replace(progress, result="failed")

    def _fails_at(self) -> float:
        if self.progress.outlook != "blocked":
            return math.inf
        grace = self._grace.if_edit_needed if self.progress.needs_edit else self._grace.usual
        return self._verdict_since + grace.total_seconds()
