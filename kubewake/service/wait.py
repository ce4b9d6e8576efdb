"""Waits for pods, workloads and runs: until all have finished, one fails or cannot go on, or time runs out."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kubewake.ingest.kube.client import Client, connect
from kubewake.ingest.kube.replies import ApiError
from kubewake.model.errors import ServiceError
from kubewake.model.subjects import Target
from kubewake.service.aiming import aimed_steps
from kubewake.service.wait_follow import Grace, Waiter
from kubewake.service.wait_pod import PodWaiter
from kubewake.service.wait_progress import NOT_EXAMINED, Progress, unavailable
from kubewake.service.wait_subjects import Finder, NotYet, Selection
from kubewake.service.wait_watch import POLL_SECONDS, jittered
from kubewake.service.wait_workload import WorkloadWaiter

Report = Callable[[Target | None, Progress], None]
"""Called with each new verdict, and with its object if several are waited for."""


class Outcome(NamedTuple):
    target: Target
    progress: Progress  # without a `result` if the failure of another ended the wait


async def wait_for(
    selection: Selection,
    *,
    kubeconfig: Path | None,
    context: str | None,
    patience: timedelta,
    grace: Grace,
    report: Report,
) -> list[Outcome]:
    """One outcome for each object. The first decides: a failure if there is one, or else a timeout."""
    async with connect(kubeconfig, context) as api:
        wait = _Wait(api, Finder(api, selection), grace, report)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience.total_seconds()):
                await wait.run()
    outcomes = wait.outcomes()
    has_failed = any(each.progress.result == "failed" for each in outcomes)
    finished = []
    for target, progress in outcomes:
        result = progress.result or (None if has_failed else "timeout")
        finished.append(
            Outcome(target, replace(progress, result=result, fix=aimed_steps(progress.fix, context, kubeconfig)))
        )
    return sorted(finished, key=lambda each: (each.progress.result != "failed", each.progress.result != "timeout"))


class _Wait:
    def __init__(self, api: Client, finder: Finder, grace: Grace, report: Report) -> None:
        self._api, self._finder, self._grace, self._report = api, finder, grace, report
        self._search = NOT_EXAMINED
        self._waiters: dict[Target, Waiter] = {}

    def outcomes(self) -> list[Outcome]:
        found = [Outcome(target, waiter.progress) for target, waiter in self._waiters.items()]
        return found or [Outcome(self._finder.likeliest(), self._search)]

    async def run(self) -> None:
        targets = await self._find()
        if self._finder.unread:
            self._report(None, Progress(f"You may not list {', '.join(self._finder.unread)}, so none is selected."))
        for target in targets:
            namespace, kind, name = target.namespace or "", target.kind, target.name
            report = partial(self._report, target if len(targets) > 1 else None)
            waiter = PodWaiter if kind == "Pod" else WorkloadWaiter
            self._waiters[target] = waiter(self._api, namespace, kind, name, self._grace, report)
        tasks = [asyncio.create_task(waiter.run()) for waiter in self._waiters.values()]
        try:
            for task in asyncio.as_completed(tasks):
                await task
                if any(waiter.progress.result == "failed" for waiter in self._waiters.values()):
                    return
        finally:
            for each in tasks:
                each.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _find(self) -> list[Target]:
        """A controller may be about to create a pod, and a new role binding takes a moment to apply."""
        grace = self._grace.usual.total_seconds()
        gives_up_at = time.monotonic() + grace
        while True:
            try:
                return await self._finder.find()
            except (NotYet, ServiceError) as error:
                if isinstance(error, NotYet) or (isinstance(error, ApiError) and error.code in (401, 403)):
                    if time.monotonic() >= gives_up_at:
                        raise
                    progress = Progress(f"So far {str(error).rstrip('.')}.".replace("?.", "?"), "not_seen", "depends")
                    pause = min(POLL_SECONDS, gives_up_at - time.monotonic())
                else:
                    progress, pause = unavailable(error), jittered(POLL_SECONDS)
                    gives_up_at = time.monotonic() + grace
            if progress.cause != self._search.cause:
                self._report(None, progress)
            self._search = progress
            await asyncio.sleep(pause)
