"""Turns the lake's new data into findings and alerts. No failure here may stop the recording in the same process."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

import structlog
from prometheus_client import Gauge

from kubewake.analytics.alerts.follower import ClusterFindings, Follower
from kubewake.analytics.alerts.incidents import Policy
from kubewake.analytics.alerts.ledger import clusters_with_ledgers
from kubewake.analytics.alerts.sinks import Sink
from kubewake.analytics.detectors import DETECTORS
from kubewake.analytics.engine.settings import Settings
from kubewake.analytics.findings.finding import SEVERITIES
from kubewake.analytics.findings.wording import moment
from kubewake.ingest.tasks import until_one_ends
from kubewake.lake.layout import check_format, clusters
from kubewake.lake.store import Store
from kubewake.model.errors import InputError, KubewakeError, ServiceError
from kubewake.model.times import now
from kubewake.service.follow_delivery import AlertSender
from kubewake.service.process import Service

_OPEN = Gauge("kubewake_open_findings", "Findings that have not ended.", ["cluster", "detector", "severity"])
_DATA_TIME = Gauge("kubewake_evaluated_until_timestamp_seconds", "How far the evaluated data reaches.", ["cluster"])
_LAST_EVALUATION = Gauge(
    "kubewake_last_evaluation_timestamp_seconds", "When every cluster was last checked without fault, or the start."
)
_EVALUATION_SECONDS = Gauge("kubewake_evaluation_seconds", "How long the last check of all clusters took.")
_UNJUDGED = Gauge(
    "kubewake_cluster_unjudged", "1 while a cluster's new data cannot be judged or alerted on.", ["cluster"]
)
_FAILING = Gauge("kubewake_detector_failing", "1 while a detector fails.", ["detector"])

_LONGEST_CHECK_SECONDS = 600
_FIRST_PAUSE_SECONDS = 0.5
_CLUSTERS_AT_ONCE = 4  # on S3, where a check mostly waits for requests; on disk one check already uses every core

log = structlog.get_logger()


@dataclass(frozen=True)
class Following:
    settings: Settings
    sinks: list[Sink]
    policy: Policy
    interval: timedelta


async def follow_lake(service: Service, *, store: Store, following: Following, cluster: str | None) -> None:
    await service.run(follow(service, store, following, cluster))


async def follow(
    service: Service,
    store: Store,
    following: Following,
    cluster: str | None,
    clock: Callable[[], datetime] = now,
    *,
    is_recording: bool = False,
) -> None:
    """Follows one cluster, or all that the lake holds or comes to hold, until cancelled.

    `is_recording` says that this process records the cluster, so a lake that does not hold it yet is no error.
    """
    senders = [AlertSender(store, sink, following.policy, clock) for sink in following.sinks]
    fleet = _Fleet(store, following, cluster, senders, clock, is_recording)
    service.checks["detect"] = fleet.problem
    await until_one_ends(fleet.run(), *(sender.run() for sender in senders))


class _Fleet:
    def __init__(
        self,
        store: Store,
        following: Following,
        only: str | None,
        senders: list[AlertSender],
        clock: Callable[[], datetime],
        is_recording: bool,
    ) -> None:
        self.problems: dict[str | None, str] = {}  # by cluster; None for the lake as a whole
        self._store, self._following, self._only, self._senders = store, following, only, senders
        self._followers: dict[str, Follower] = {}
        self._clock, self._is_recording = clock, is_recording
        self._checking_since: float | None = None
        self._growing: set[str] = set()

    def problem(self) -> str | None:
        if self._checking_since and time.monotonic() - self._checking_since > _LONGEST_CHECK_SECONDS:
            return f"one check has been running for more than {_LONGEST_CHECK_SECONDS // 60} minutes"
        failed = (
            f"the detector {name} fails on the data of {cluster}: {error}"
            for cluster, follower in self._followers.items()
            for name, error in follower.detector_failures.items()
            if name in DETECTORS
        )
        return next(iter(self.problems.values()), None) or next(failed, None)

    async def run(self) -> None:
        _LAST_EVALUATION.set_to_current_time()
        early_pause = _FIRST_PAUSE_SECONDS
        while True:
            self._checking_since = time.monotonic()
            await self._check_all()
            took, self._checking_since = time.monotonic() - self._checking_since, None
            _EVALUATION_SECONDS.set(took)
            if not self.problems:
                _LAST_EVALUATION.set_to_current_time()
            pause = self._following.interval.total_seconds()
            if self._is_recording and not self._followers:  # a new recorder is unready until a check finds its data
                pause, early_pause = min(pause, early_pause), min(pause, early_pause * 1.5)
            # Sleep at least as long as the check took, so that intake and upkeep get half of the time.
            await asyncio.sleep(max(pause - took, took))

    async def _check_all(self) -> None:
        try:
            present, with_ledgers = await asyncio.to_thread(self._clusters)
        except KubewakeError as error:
            self._note_error(None, error)
            return
        if not self._only or self._only in present:
            self.problems.pop(None, None)
        elif self._is_recording:
            self.problems[None] = f"the first data of {self._only} has not been stored yet"
        else:
            known = ", ".join(present) or "none"
            self._note_error(None, InputError(f"{self._store.root} has no cluster named {self._only}; it has {known}"))
        for name in sorted({*with_ledgers, *self._followers}.difference(present)):
            if self._only in (None, name):
                self._followers.pop(name, None)
                self.problems.pop(name, None)
                for sender in self._senders:
                    sender.offer(name, None)
        waiting = (name for name in present if self._only in (None, name))

        async def check_in_turn() -> None:
            for name in waiting:
                await self._check(name)

        await asyncio.gather(*(check_in_turn() for _ in range(_CLUSTERS_AT_ONCE if self._store.is_remote else 1)))
        self._measure()

    def _clusters(self) -> tuple[list[str], set[str]]:
        """The clusters with data, and those with alert ledgers.

        The lake is checked before and after listing, since an unmounted volume would look empty and resolve every
        alert.
        """
        check_format(self._store)
        found = clusters(self._store), clusters_with_ledgers(self._store)
        check_format(self._store)
        return found

    async def _check(self, name: str) -> None:
        if name not in self._followers:
            settings, quiet = self._following.settings, self._following.policy.resolve_after
            self._followers[name] = Follower(self._store, name, settings, quiet, self._clock)
        follower = self._followers[name]
        before, failed_before = follower.standing, follower.detector_failures
        try:
            await asyncio.to_thread(follower.evaluate)
        except Exception as error:  # even a bug that one cluster's data triggers must not stop the others' alerts
            self._note_error(name, error)
        else:
            if problem := follower.problem or self._backlog_problem(name, before, follower.standing):
                self._note_error(name, ServiceError(problem))
            else:
                self.problems.pop(name, None)
        for detector in follower.detector_failures.keys() - failed_before.keys():
            log.error(
                "a detector failed, and is left out",
                cluster=name,
                detector=detector,
                cause=follower.detector_failures[detector],
            )
        if follower.standing and follower.standing is not before:
            _log_changes(before, follower.standing)
            for sender in self._senders:
                sender.offer(name, follower.standing)
            try:
                await asyncio.to_thread(follower.store_finished_window)
            except Exception as error:  # it only saves later questions time
                log.warning("episodes could not be stored", cluster=name, cause=str(error).partition("\n")[0])

    def _backlog_problem(self, name: str, before: ClusterFindings | None, after: ClusterFindings | None) -> str | None:
        """Reports a cluster whose data is old but growing, since its alerts are held back.

        Old data that does not grow is that of a retired cluster, and is no problem.
        """
        if before and after and after.at > before.at:
            self._growing.add(name)
        if after and name in self._growing and any(each.takes_for_backlog(name, after.at) for each in self._senders):
            return (
                f"the data of {name} reaches only {moment(after.at)}, so its alerts are held back. "
                "Either a consumer is working through a backlog, or this machine's clock is fast"
            )
        return None

    def _note_error(self, cluster: str | None, error: Exception) -> None:
        expected = isinstance(error, KubewakeError)
        cause = (str(error) if expected else f"{type(error).__name__}: {error}").partition("\n")[0]
        if cluster not in self.problems:
            log.error(
                "data cannot be judged, and will be tried again", cluster=cluster, cause=cause, exc_info=not expected
            )
        self.problems[cluster] = cause

    def _measure(self) -> None:
        for gauge in (_OPEN, _DATA_TIME, _UNJUDGED):
            gauge.clear()
        detectors = [*DETECTORS, *(path.stem for path in self._following.settings.detector_files)]
        for name, follower in self._followers.items():
            _UNJUDGED.labels(name).set(name in self.problems)
            if standing := follower.standing:
                _DATA_TIME.labels(name).set(standing.at.timestamp())
                still = Counter(
                    (each.detector, each.severity) for each in standing.findings.values() if each.ended_at is None
                )
                # A series that vanished at 0 would leave a hole in a graph, and make a sum over it empty.
                for labels in {*product(detectors, SEVERITIES), *still}:
                    _OPEN.labels(name, *labels).set(still[labels])
        for name in detectors:
            _FAILING.labels(name).set(any(name in each.detector_failures for each in self._followers.values()))


def _log_changes(before: ClusterFindings | None, after: ClusterFindings) -> None:
    """Logs the findings that opened, escalated or ended. The first evaluation logs only those that are open."""
    for finding in after.findings.values():
        old = before.findings.get(finding.id) if before else None
        if finding.ended_at is None and (old is None or old.ended_at):
            event = "finding opened"
        elif finding.ended_at is None and old and not old.is_at_least(finding.severity):
            event = "finding escalated"
        elif finding.ended_at and before and not (old and old.ended_at):
            event = "finding ended"
        else:
            continue
        log.info(event, key=finding.key, id=finding.id, severity=finding.severity, summary=finding.summary)
