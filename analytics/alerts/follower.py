"""Evaluates one cluster again whenever its data has advanced, and keeps the findings in the lake."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from kubewake.analytics.alerts.tracking import Evaluation, advance
from kubewake.analytics.alerts.visibility import Visibility, live_streams
from kubewake.analytics.engine.custom import Rows, as_detector
from kubewake.analytics.engine.detection import detect
from kubewake.analytics.engine.settings import Settings
from kubewake.analytics.engine.stored import latest_stored, store_findings
from kubewake.analytics.engine.stored_episodes import store_episodes
from kubewake.analytics.engine.triggers.stored_changes import store_node_changes
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.wording import moment
from kubewake.analytics.history.shards import DAWN
from kubewake.analytics.history.window import Window
from kubewake.lake.extent import Extent, read_extent, watermark
from kubewake.lake.horizon import CLOCK_TOLERANCE, first_recent_day
from kubewake.lake.layout import files_between
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.times import now

CATCH_UP = timedelta(days=1)  # the most that is evaluated at once, after a first start or a long stop
REMEMBERED = 2 * CATCH_UP
_OVERLAP = timedelta(minutes=30)  # a detector may date an end this long before it is sure of it
_STORE_WORDING_EVERY = timedelta(minutes=10)  # counts and durations change at every evaluation
_STORE_OPEN_EVERY = timedelta(hours=6)  # or retention would drop it
_STORE_EPISODES_EVERY = timedelta(minutes=10)
_LONGEST_WAIT_FOR_HEARTBEATS = timedelta(minutes=7)  # a stream that has stopped holds the others back for 5 minutes


@dataclass(frozen=True)
class ClusterFindings:
    """A cluster's open and recently ended findings, as of `at` in its data."""

    at: datetime
    findings: Mapping[str, Finding] = field(default_factory=dict)


class Follower:
    """`standing` is None until something is known, and never holds a change of state that the lake lacks.

    `problem` says why data that has arrived cannot be judged, where that is not an error that `evaluate` raises.
    """

    def __init__(
        self, store: Store, cluster: str, settings: Settings, quiet: timedelta, clock: Callable[[], datetime] = now
    ) -> None:
        self.problem: str | None = None
        self.standing: ClusterFindings | None = None
        self.detector_failures: dict[str, str] = {}
        self._store, self._cluster, self._settings, self._quiet = store, cluster, settings, quiet
        self._stored: dict[str, tuple[Finding, datetime]] = {}
        self._files_evaluated: list[str] | None = None
        self._has_evaluated = False
        self._clock = clock
        self._unjudged_from: datetime | None = None
        self._judged: Extent | None = None
        self._next_storing = DAWN

    def evaluate(self) -> None:
        """Only lists a few folders unless there is new data. After an error it may simply be called again."""
        files = self._newest_files()
        if files != self._files_evaluated:
            retrying(self._store, self._evaluate)
            self._files_evaluated = files

    def store_finished_window(self) -> None:
        """Stores one result of a finished window, if the lake lacks any, so that no question computes it again."""
        if self._judged and self._judged.end >= self._next_storing:
            extent, self._next_storing = self._judged, self._judged.end + _STORE_EPISODES_EVERY
            store, thresholds = self._store, self._settings.thresholds
            if store_episodes(store, extent, thresholds, most=1) or store_node_changes(store, extent, most=1):
                self._next_storing = extent.end

    def _newest_files(self) -> list[str]:
        return [
            file.key
            for table in ("coverage", "events")
            # A Kafka partition that lags behind midnight still adds to yesterday.
            for file in files_between(
                self._store, self._cluster, first_recent_day(self._store, table, self._cluster), tables=[table]
            )
        ]

    def _evaluate(self) -> None:
        if self.standing is None:
            self._recall()
        at = watermark(self._store, self._cluster)
        if at is not None:
            self._follow_clock_back(at)
        extent = read_extent(self._store, self._cluster, at if at and self._is_news(at) else None)
        if extent is None:
            return
        if (self._is_news(at) if at else _is_fed_by_exporter(extent)) and self._is_news(extent.end):
            self._judge(extent, watched=at is not None)
            self._judged, self._unjudged_from, self.problem = extent, None, self._clock_problem()
        else:
            self.problem = self._clock_problem() or self._heartbeat_problem(extent)

    def _judge(self, extent: Extent, *, watched: bool) -> None:
        before = self.standing or ClusterFindings(extent.end - CATCH_UP)
        previous = max(before.at, extent.end - CATCH_UP)
        self._keep(before.findings, extent.end)  # `detect` takes ids from the recent days only
        seen = self._detect(extent, previous - _OVERLAP, watched)
        live = live_streams(self._store, self._cluster, extent.end) if watched else None
        step = Evaluation(
            previous, Visibility(extent, live, frozenset(self.detector_failures)), self._settings.mutes, self._quiet
        )
        findings = {
            id_: finding
            for id_, finding in advance(before.findings, seen, step).items()
            if (finding.ended_at or step.at) > step.at - REMEMBERED
        }
        self._keep(findings, step.at)
        self._stored = {id_: self._stored[id_] for id_ in findings}
        self.standing, self._has_evaluated = ClusterFindings(step.at, findings), True

    def _is_news(self, at: datetime) -> bool:
        """A start judges the same moment again, since the settings may have changed."""
        if self.standing is None:
            return True
        return at > self.standing.at if self._has_evaluated else at >= self.standing.at - timedelta(seconds=1)

    def _is_ahead(self, time: datetime) -> bool:
        return time > self._clock() + CLOCK_TOLERANCE

    def _follow_clock_back(self, at: datetime) -> None:
        """Heartbeats by a right clock have followed those by a fast one, so what was judged is dated back to `at`."""
        if self.standing and self._is_ahead(self.standing.at) and not self._is_ahead(at):
            findings = {
                id_: replace(
                    each, started_at=min(each.started_at, at), ended_at=each.ended_at and min(each.ended_at, at)
                )
                for id_, each in self.standing.findings.items()
            }
            self.standing, self._has_evaluated = ClusterFindings(at, findings), False

    def _clock_problem(self) -> str | None:
        if not self.standing or not self._is_ahead(self.standing.at):
            return None
        return (
            f"the data of {self._cluster} is dated {moment(self.standing.at)}, ahead of this machine's clock, "
            "so ages may be misjudged. Check the clocks of this machine and of the watcher's"
        )

    def _heartbeat_problem(self, extent: Extent) -> str | None:
        if extent.imported_until and extent.imported_until >= extent.end:
            return None
        self._unjudged_from = self._unjudged_from or (
            self.standing.at if self._has_evaluated and self.standing else extent.end
        )
        if extent.end - self._unjudged_from <= _LONGEST_WAIT_FOR_HEARTBEATS:
            return None
        return (
            f"the data of {self._cluster} from {moment(self._unjudged_from)} to {moment(extent.end)} is not judged, "
            "since no heartbeat vouches for it. Check that a watcher runs, and that every Kafka partition is consumed"
        )

    def _recall(self) -> None:
        self._stored = {finding.id: (finding, at) for finding, at in latest_stored(self._store, self._cluster)}
        if self._stored:
            findings = {id_: finding for id_, (finding, _) in self._stored.items()}
            self.standing = ClusterFindings(max(at for _, at in self._stored.values()), findings)

    def _detect(self, extent: Extent, since: datetime, watched: bool) -> list[Finding]:
        failures: dict[str, str] = {}
        custom = [_forgiving(path, failures) for path in self._settings.detector_files]
        unmuted = replace(self._settings, mutes=(), detector_files=())
        seen, built_in, _ = detect(
            self._store, [extent], unmuted, since=since, at=extent.end, custom=custom, watched_only=watched
        )
        self.detector_failures = failures | built_in[self._cluster]
        return [finding for finding in seen if finding.detector not in failures]

    def _keep(self, findings: Mapping[str, Finding], at: datetime) -> None:
        due = [finding for finding in findings.values() if self._is_due(finding, at)]
        # An id's latest row is its state, so two of its rows must never bear the same time.
        earlier = [self._stored[finding.id][1] for finding in due if finding.id in self._stored]
        stamp = max([at, *(time + timedelta(microseconds=1) for time in earlier)])
        store_findings(self._store, due, stamp)
        self._stored |= {finding.id: (finding, stamp) for finding in due}

    def _is_due(self, finding: Finding, at: datetime) -> bool:
        if finding.id not in self._stored:
            return True
        stored, stored_at = self._stored[finding.id]
        if _state(stored) != _state(finding):
            return True
        patience = _STORE_OPEN_EVERY if stored.summary == finding.summary else _STORE_WORDING_EVERY
        return finding.ended_at is None and at - stored_at >= patience


def _is_fed_by_exporter(extent: Extent) -> bool:
    """An exporter sends Events and no heartbeats, so its last Event is all that can be waited for."""
    return set(extent.namespaces) == {"Event"} and not (extent.imported_until and extent.imported_until >= extent.end)


def _state(finding: Finding) -> tuple[Any, ...]:
    links, doubt = (finding.caused_by, finding.incident), finding.evidence.get("data_missing")
    return finding.started_at, finding.ended_at, finding.severity, finding.cause, links, finding.trigger, doubt


def _forgiving(path: Path, failures: dict[str, str]) -> Callable[[Window], Rows]:
    """A user's detector that notes its failure, so that the others still run."""

    def find(window: Window) -> Rows:
        try:
            episodes = list(as_detector(path).find(window, None))
        except InputError as error:
            failures[path.stem] = str(error)
            return []
        copied = ("namespace", "started_at", "summary", "node", "cause", "severity")
        return [
            each.evidence
            | {name: getattr(each, name) for name in copied}
            | {"subject_kind": each.subject.kind, "subject_name": each.subject.name}
            | {"fix": each.steps, "ended_at": None if each.ongoing else each.last_at}
            for each in episodes
        ]

    find.__name__ = path.stem
    return find
