"""What a server asks of a lake. One `Answers` is shared by all its threads."""

import copy
import os
import re
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kubewake.analytics.engine.custom import as_detector
from kubewake.analytics.engine.settings import load_settings
from kubewake.analytics.engine.stored import stored_findings
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.incidents import incidents
from kubewake.api.confined import ConfinedSql, Rows, SqlLimits, SqlRequest
from kubewake.api.finding_ids import LEAD, find_by_id, find_incident, is_id
from kubewake.api.freshness import Freshness, freshness
from kubewake.api.lake import Lake, When
from kubewake.api.queries import ready_made
from kubewake.api.results import Findings, coverage_of
from kubewake.api.shared_results import Result, SharedResults
from kubewake.api.shown_findings import Question, Shown, ShownFindings
from kubewake.lake import layout
from kubewake.lake.extent import Extent
from kubewake.lake.store import open_store
from kubewake.model.errors import InputError, NotFound, ServiceError
from kubewake.model.observation import check_cluster_name
from kubewake.model.times import now

T = TypeVar("T")

_ONE_WORD_STATEMENTS = {"describe", "show"}  # any other single word names a ready-made query
_UNMISTAKABLE_PREFIX = 8  # this many characters of an id are looked up among the known findings first


class NoData(ServiceError):
    """The lake does not exist yet, or is empty."""


class Judged(NamedTuple):
    findings: Findings
    outdated: bool  # the lake has changed since, and is being judged again
    is_behind: bool  # and by so much that the reader must be warned


class Found(NamedTuple):
    finding: Finding
    incident: Findings  # with the root first. `watching` holds the finding if it is still too young to judge
    outdated: bool
    is_behind: bool


class Answers:
    """A lake and its settings. The lake need not exist yet.

    With a `patience` in seconds, a method waits no longer than that for new data to be judged if it has an earlier
    answer. It returns that one marked `outdated`, which the caller must show. Without one it is never outdated.
    """

    def __init__(
        self,
        lake: Lake | str | os.PathLike[str],
        *,
        cluster: str | None = None,
        config: str | os.PathLike[str] | None = None,
        sql_limits: SqlLimits | None = None,
    ) -> None:
        self._store = lake._store if isinstance(lake, Lake) else open_store(lake)
        self.cluster = lake._cluster if isinstance(lake, Lake) else check_cluster_name(cluster) if cluster else None
        self.path, self.config, self.sql_limits = self._store.root, config, sql_limits or SqlLimits()
        self._opened = lake if isinstance(lake, Lake) else None
        # Files are judged whole, since their findings may be of any age.
        self.usual_since = None if isinstance(lake, Lake) and lake._is_temporary else "24h"
        for path in load_settings(config).detector_files:
            as_detector(path)
        if self._store.read(layout.MARKER) is not None:
            layout.check_format(self._store)
        # Each read at once may take $KUBEWAKE_QUERY_MEMORY, so these numbers bound the server's memory.
        self._detections: SharedResults[Findings] = SharedResults(at_once=1, kept=16)
        self._reads: SharedResults[Any] = SharedResults(at_once=2, kept=64)
        self._extents_read: SharedResults[list[Extent]] = SharedResults(at_once=1, kept=16)
        self._sql, self._shown = ConfinedSql(self.sql_limits), ShownFindings()
        self._stored: tuple[list[layout.DataFile], list[Finding]] = [], []
        self._stored_lock = threading.Lock()

    def lake(self, cluster: str | None = None) -> Lake:
        """Raises NoData if there is no lake yet. Never pass it a request's SQL: that is what `sql` is for."""
        if self._store.read(layout.MARKER) is None:
            raise NoData(f"there is no lake at {self.path} yet; fill one with `kubewake import`, `snapshot` or `run`")
        if self.cluster and cluster and cluster != self.cluster:
            raise NotFound(f"only the cluster {self.cluster} is served here")
        try:
            lake = Lake(self.path, self.cluster or cluster)
        except NotFound as error:
            raise NoData(str(error)) if self.cluster else error from None
        if self._opened is None:
            return lake
        narrowed = copy.copy(self._opened)  # a lake of files or of a live cluster judges in its own way
        narrowed._cluster = lake._cluster
        return narrowed

    def cached(self, key: Hashable, read: Callable[[Lake], T], cluster: str | None = None) -> T:
        """The result of `read`, kept under `key` until the lake changes. Only two reads run at once.

        `read` must not call `cached` itself.
        """
        lake = self.lake(cluster)
        value: T = self._reads.get((key, cluster), self._version(), partial(read, lake)).value
        return value

    def cached_within(
        self, patience: float | None, key: Hashable, read: Callable[[Lake], T], cluster: str | None = None
    ) -> Result[T] | None:
        """Like `cached`. None if the first read takes longer, in which case it goes on."""
        return self._reads.get_within(patience, (key, cluster), self._version(), partial(read, self.lake(cluster)))

    def freshness(self, cluster: str | None = None) -> list[Freshness]:
        return freshness(self._extents(cluster))

    def findings(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        at: When | None = None,
        cluster: str | None = None,
        namespace: str | None = None,
        patience: float | None = None,
    ) -> Judged:
        """What `detect` finds. Where `coverage` is empty there was no data to judge, which is no all-clear."""
        question = Question(since or None, until or None, at or None, cluster or None)
        result = self._detect_within(patience, question) or self._detect(question)
        found = result.value.in_namespace(namespace) if namespace else result.value
        return Judged(found, result.outdated, result.is_behind)

    def usual_findings(self, patience: float | None) -> Findings | None:
        """Those since `usual_since`, for a page that can do without them. None while they are first being found."""
        result = self._detect_within(patience, Question(self.usual_since))
        return result and result.value

    def finding(self, prefix: str, *, patience: float | None = None) -> Found:
        """The finding with this id, or the start of one. Ids that were sent in alerts or shown here stay valid."""
        if not is_id(prefix):
            raise NotFound(f"{prefix[:80]!r} is not a finding's id, which is made of 0-9 and a-f")
        stored = self._stored_findings()
        if len(prefix) >= _UNMISTAKABLE_PREFIX and not self._known(prefix, stored):
            self._detect(Question(self.usual_since))  # a link from before a restart is most likely to be a recent one
        known = self._known(prefix, stored)
        if len(known) != 1 or len(prefix) < _UNMISTAKABLE_PREFIX:
            everything = self._detect(Question()).value
            id_ = find_by_id(prefix, list(known.values()), lambda _: [*everything, *everything.watching]).id
        else:
            [id_] = known
        last_shown = next(iter(self._shown.starting_with(id_)), None)
        if any(each.id == id_ for each in stored):
            return self._stored_finding(id_, stored, last_shown, patience)
        if last_shown is None:
            raise NotFound(f"there is no finding whose id starts with {prefix!r}")
        return self._shown_finding(last_shown, stored, patience)

    def subject(self, text: str) -> str | Finding:
        """The finding if the text is an id, for `Lake.explain`, `timeline` and `changes`."""
        return self.finding(text).finding if is_id(text) else text

    def sql(
        self,
        query: str,
        params: dict[str, Any] | None = None,
        *,
        since: When | None = None,
        until: When | None = None,
        cluster: str | None = None,
    ) -> Rows:
        """Runs one read-only statement, or the ready-made query of that name, confined to the lake and to limits."""
        lake, name = self.lake(cluster), query.strip()
        if re.fullmatch(r"[\w-]+", name) and name.lower() not in _ONE_WORD_STATEMENTS:
            query, params, start, end = ready_made(name, since or None, until or None, params or {}, lake._time)
        else:
            start, end = lake._time(since or None), lake._time(until or None)
        if not name:
            raise InputError("the query is empty")
        return self._sql.run(SqlRequest(self.path, lake._cluster, query, params or None, start, end))

    def close(self) -> None:
        """Ends running SQL and drops queued work."""
        for part in (self._sql, self._detections, self._reads, self._extents_read):
            part.close()

    @property
    def is_busy(self) -> bool:
        return self._detections.is_busy or self._reads.is_busy or self._extents_read.is_busy

    def _version(self) -> Hashable:
        """Files never change, so their names tell whether the lake has."""
        settings = Path(self.config).stat().st_mtime_ns if self.config and Path(self.config).exists() else None
        return settings, hash(frozenset(file.key for file in layout.data_files(self._store)))

    def _extents(self, cluster: str | None) -> list[Extent]:
        read = self.lake(cluster)._extents
        return self._extents_read.get(cluster, self._version(), read).value

    def _known(self, prefix: str, stored: list[Finding]) -> dict[str, Finding]:
        shown = (each.finding for each in self._shown.starting_with(prefix))
        return {each.id: each for each in [*shown, *stored] if each.id.startswith(prefix)}

    def _detect(self, question: Question) -> Result[Findings]:
        return self._detections.get(question, self._version(), self._detection(question))

    def _detect_within(self, patience: float | None, question: Question) -> Result[Findings] | None:
        return self._detections.get_within(patience, question, self._version(), self._detection(question))

    def _detection(self, question: Question) -> Callable[[], Findings]:
        lake = self.lake(question.cluster)

        def detect() -> Findings:
            found = lake.detect(since=question.since, until=question.until, at=question.at, config=self.config)
            self._shown.note(question, found)
            return found

        return detect

    def _stored_findings(self) -> list[Finding]:
        clusters, files = self.lake().clusters, layout.data_files(self._store, ["findings"])
        with self._stored_lock:
            if self._stored[0] != files:
                self._stored = files, [each for name in clusters for each in stored_findings(self._store, name)]
            return self._stored[1]

    def _stored_finding(self, id_: str, stored: list[Finding], shown: Shown | None, patience: float | None) -> Found:
        [incident] = [each for each in incidents(stored) if any(it.id == id_ for it in each.findings)]
        own = Question(since=incident.started_at - LEAD, cluster=incident.root.cluster)
        if incident.ended_at is None:
            result = None
            for question in [shown.question, own] if shown and shown.question.reaches_the_end else [own]:
                result = self._detect_within(patience, question)
                if result is None or any(each.id == id_ for each in result.value):
                    break
            if result:
                return _found(id_, stored, result)
        # An incident that has ended is final. An open one is shown as stored while the new data is being judged.
        extents = self._extents(own.cluster)
        coverage = [coverage_of(extent, incident.started_at - LEAD, None, {}) for extent in extents]
        return _found(id_, stored, Result(Findings([], coverage), now(), outdated=incident.ended_at is None))

    def _shown_finding(self, shown: Shown, stored: list[Finding], patience: float | None) -> Found:
        own = Question(since=shown.finding.started_at - LEAD, cluster=shown.finding.cluster)
        for question in [shown.question, own] if shown.question.reaches_the_end else [own]:
            result = self._detect_within(patience, question) or self._detect(question)
            if continued := shown.continued_in(result.value):
                return _found(continued.id, stored, result)
        gone = replace(result.value, findings=[*result.value, shown.as_ended()])
        return _found(shown.finding.id, stored, result._replace(value=gone))


def _found(id_: str, stored: list[Finding], result: Result[Findings]) -> Found:
    computed = result.value
    watched = [each for each in computed.watching if each.id == id_ and all(it.id != id_ for it in computed)]
    incident = find_incident(id_, stored, lambda _: replace(computed, findings=[*computed, *watched]))
    finding = next(each for each in incident if each.id == id_)
    return Found(finding, replace(incident, watching=watched), result.outdated, result.is_behind)
