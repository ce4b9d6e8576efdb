"""The object that `kubewake.open` returns. Its methods read their arguments, and leave the work to other modules."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from kubewake import sql
from kubewake.analytics.engine.custom import CustomDetector
from kubewake.analytics.engine.settings import load_settings
from kubewake.analytics.engine.stored import stored_findings
from kubewake.analytics.findings.explanation import Explanation
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.whatif import WhatIf
from kubewake.analytics.investigate.explain_finding import explain_finding
from kubewake.analytics.investigate.object_state import ObjectState
from kubewake.analytics.investigate.timeline.lookup import find_trace
from kubewake.analytics.investigate.timeline.story import story
from kubewake.analytics.investigate.timeline.target import parse_target, target_of
from kubewake.analytics.investigate.timeline.trace import cut_to_life
from kubewake.api.changes import list_changes
from kubewake.api.detecting import detect_between
from kubewake.api.explaining import explain_named
from kubewake.api.finding_ids import find_by_id, find_incident, is_id
from kubewake.api.full_names import full_name
from kubewake.api.history import History, find_state, search_parameters
from kubewake.api.queries import Query, find_query, queries, ready_made, view_query
from kubewake.api.results import Findings
from kubewake.api.session import Session, open_session, query_once
from kubewake.api.status import Status, lake_status
from kubewake.api.unsettled import with_unsettled
from kubewake.api.whatif import Files, manifests_to_judge
from kubewake.lake import layout
from kubewake.lake.extent import Extent, read_extent
from kubewake.lake.frames import Parameters
from kubewake.lake.reading import files_for, retrying
from kubewake.lake.store import open_store
from kubewake.model import times
from kubewake.model.errors import InputError, NotFound
from kubewake.model.observation import check_cluster_name
from kubewake.model.times import resolve, rfc3339

if TYPE_CHECKING:
    from kubewake.analytics.investigate.charts.style import Chart
    from kubewake.analytics.investigate.review.result import Review

When = str | datetime | timedelta
"""A time; or a duration (`2h`) or a time of day (`09:12`), which count back from the end of the data."""


class Lake:
    """A lake, opened for reading. It holds no file open, and each call sees what has been stored by then."""

    _is_temporary = False  # it holds files that are judged once, and will never grow
    _usual_namespace: str | None = None  # where an object that is named without one is looked for first

    def __init__(self, path: str | os.PathLike[str], cluster: str | None = None) -> None:
        self._store = open_store(path)
        layout.check_format(self._store)
        self._cluster = check_cluster_name(cluster) if cluster else None
        if cluster and cluster not in (known := layout.clusters(self._store)):
            raise NotFound(f"{self.path} has no cluster named {cluster}; it has {', '.join(known) or 'none'}")

    def __repr__(self) -> str:
        return f"kubewake.open({self.path!r}{f', cluster={self._cluster!r}' if self._cluster else ''})"

    @property
    def path(self) -> str:
        return self._store.root

    @property
    def clusters(self) -> list[str]:
        return [self._cluster] if self._cluster else layout.clusters(self._store)

    def status(self, *, since: When | None = None, verify: bool = False) -> Status:
        """What the lake holds for each cluster, its gaps from `since` on, its bad objects, and any damaged file.

        With `verify` every file is read in full, and not only its footer.
        """
        return lake_status(self._store, self.clusters, since, verify)

    def sql(
        self,
        query: str,
        params: Parameters = None,
        *,
        since: When | None = None,
        until: When | None = None,
        namespace: str | None = None,
    ) -> pl.DataFrame:
        """Runs DuckDB SQL over the views. `params` fills `$name` or `?`.

        `since` and `until` make a query on a large or remote lake cheap: it then sees only the files that this time
        needs. They are no exact filter, so keep your `where`. With a `namespace`, the views hold no other's objects.
        """
        if namespace:
            with self.session(since=since, until=until, namespace=namespace) as session:
                return session.sql(query, params)
        start, end = self._time(since), self._time(until)
        return query_once(self._store, partial(files_for, self._store, self._cluster, start, end), query, params)

    def session(
        self, *, since: When | None = None, until: When | None = None, namespace: str | None = None
    ) -> AbstractContextManager[Session]:
        """Opens a connection for several statements, for use in a `with`. The arguments are as for `sql`."""
        files = partial(files_for, self._store, self._cluster, self._time(since), self._time(until))
        return open_session(self._store, files, namespace)

    @staticmethod
    def queries() -> list[Query]:
        """The ready-made queries, which are the same for every lake."""
        return list(queries().values())

    def query(
        self, name: str, /, *, since: When | None = None, until: When | None = None, **params: Any
    ) -> pl.DataFrame:
        """Runs a ready-made query: at its `time`, or from `since` to `until`, by default the last 24 hours."""
        takes_namespace = any(each.name == "namespace" for each in find_query(name).parameters)
        namespace = None if takes_namespace else params.pop("namespace", None)
        text, values, start, end = ready_made(name, since, until, params, self._time)
        return self.sql(text, values, since=start, until=end, namespace=namespace)

    def detect(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        at: When | None = None,
        config: str | os.PathLike[str] | None = None,
        detectors: Iterable[CustomDetector] = (),
        executor: Executor | None = None,
    ) -> Findings:
        """The incidents from `since` to `until`, as they stood then. Durations count back from `at`.

        `config` is a TOML file of thresholds and mutes. `detectors` are your own: functions, or paths of `.sql` or
        `.py` files. With an `executor`, each cluster's days are scanned in parallel.
        """
        found = detect_between(
            self._store,
            self._extents,
            load_settings(config),
            since,
            until,
            at=self._time(at),
            custom=detectors,
            executor=executor,
            is_temporary=self._is_temporary,
        )
        is_whole_excerpt = self._is_temporary and since is None and until is None and at is None
        return with_unsettled(found, self.sql) if is_whole_excerpt else found

    def finding(
        self,
        id: str,  # noqa: A002
        *,
        since: When | None = None,
        config: str | os.PathLike[str] | None = None,
        detectors: Iterable[CustomDetector] = (),
    ) -> Finding:
        """The one finding whose id is this or starts with this, among those stored and those that `detect` finds.

        The other arguments are passed to `detect`. Give those that produced the id, unless the finding is stored.
        """
        stored = [each for cluster in self.clusters for each in stored_findings(self._store, cluster)]
        return find_by_id(
            id, stored, lambda start: self.detect(since=start or since, config=config, detectors=detectors)
        )

    def incident(
        self,
        id: str,  # noqa: A002
        *,
        since: When | None = None,
        until: When | None = None,
        config: str | os.PathLike[str] | None = None,
    ) -> Findings:
        """The findings of the incident that has a finding with this id, or one that starts with it. The root is first.

        The other arguments are passed to `detect`. With `until`, stored findings are left out, since they know more.
        """
        stored = [] if until else [each for name in self.clusters for each in stored_findings(self._store, name)]
        return find_incident(id, stored, lambda start: self.detect(since=since or start, until=until, config=config))

    def post_mortem(self, incident: str | Finding | Findings) -> str:
        """A draft in Markdown, for the incident of a finding or its id, or for the worst one among these findings."""
        from kubewake.api.reports import draft_post_mortem

        if not isinstance(incident, Findings):
            incident = self.incident(incident if isinstance(incident, str) else incident.id)
        return draft_post_mortem(self._store, self._extents(), incident)

    def explain(self, pod: str | Finding, *, at: When | None = None) -> Explanation:
        """Why `NAMESPACE/POD` does not, or did not, run. For a workload, as a finding names it, its worst pod.

        Where no pod shows a problem, as for a refused create, a Service or `node/NAME`, the open finding on it answers.
        A finding, its id or the start of one stands for its subject while the finding lasted.
        """
        pod = self._subject(pod)
        if isinstance(pod, Finding):
            return self._explain_finding(pod, self._time(at))
        now = self._time(at)
        current = partial(self.detect, since=timedelta(0), at=now)
        return explain_named(self._store, self._extents(now), pod, now, current, is_small=self._is_temporary)

    def resolve(self, name: str, *, namespace: str | None = None, notify: Callable[[str], None] | None = None) -> str:
        """The full name, for `explain`, `timeline` or `changes`, of what kubectl would call `deploy/web` or `web`.

        Without a `namespace`, only one namespace may have it. A finding's id is returned as it is. If the last day has
        no such object, `notify` is given the nearest names before the earlier days are searched.
        """
        return full_name(self._store, self._extents(), name, namespace, self._usual_namespace, notify)

    def whatif(
        self,
        files: Files = (),
        *,
        without: str | Iterable[str] = (),
        namespace: str | None = None,
        at: When | None = None,
    ) -> WhatIf:
        """Whether the manifests in these files or folders would fit, and what the loss of nodes would break.

        `without` names nodes, as `NODE` or `LABEL=VALUE`. `namespace` is for manifests that name none.
        """
        from kubewake.analytics.investigate.whatif import whatif

        nodes = [without] if isinstance(without, str) else list(without)
        namespace = namespace or self._usual_namespace
        manifests, now = manifests_to_judge(files, namespace, nodes_are_lost=bool(nodes)), self._time(at)
        extents = self._extents(now)
        if len(extents) > 1:
            names = ", ".join(each.cluster for each in extents)
            raise InputError(f"the data holds the clusters {names}; choose one with --cluster")
        if not extents:
            raise InputError(f"{self.path} holds no data{f' up to {rfc3339(now)}' if now else ''}")
        return whatif(self._store, extents[0], manifests, nodes, now)

    def timeline(
        self, subject: str | Finding, *, since: When | None = None, until: When | None = None, fold: bool = True
    ) -> pl.DataFrame:
        """The history of `NAMESPACE/NAME`, `NAMESPACE/KIND/NAME`, `node/NAME` or a finding, or its id.

        Without `since` it covers a finding's episode, or the last day on which the object existed. With `fold` off,
        each pod's every step has its own row.
        """
        trace = find_trace(
            self._store, self._extents(), self._subject(subject), self._time(since), self._time(until), routine=not fold
        )
        return story(trace, fold=fold)

    def history(self, subject: str | Finding, *, since: When | None = None, until: When | None = None) -> History:
        """The subject's timeline together with the lives of its pods. The arguments are as for `timeline`."""
        extents, named = self._extents(), self._subject(subject)
        trace = find_trace(self._store, extents, named, self._time(since), self._time(until), drawn=True)
        if isinstance(named, str) and since is None and until is None:
            trace = cut_to_life(trace)
        return History(trace, next(each for each in extents if each.cluster == trace.cluster))

    def search(self, text: str, *, since: When | None = None, limit: int = 100) -> pl.DataFrame:
        """The objects with this text in their name, deleted ones too. `NAMESPACE/` or `KIND/` in front narrows it."""
        return self.sql(sql.read("history/search"), search_parameters(text, limit), since=since)

    def object_at(self, subject: str, at: When | None = None) -> ObjectState:
        """`NAMESPACE/KIND/NAME`, `NAMESPACE/POD` or `node/NAME` as it was then, by default at the end of the data."""
        return find_state(self._store, self._extents(), subject, self._time(at))

    def changes(
        self,
        subject: str | Finding | None = None,
        *,
        since: When | None = None,
        until: When | None = None,
        by: str | None = None,
    ) -> pl.DataFrame:
        """What people and their tools created, changed and deleted, newest first.

        `subject` is named as for `timeline`. `by` keeps the managers and users that have this text in their name.
        """
        named, extents = self._subject(subject) if subject else None, self._extents()
        if isinstance(named, Finding):
            extents = [each for each in extents if each.cluster == named.cluster]
        target = None if named is None else parse_target(named) if isinstance(named, str) else target_of(named)
        return list_changes(self._store, extents, target, since=self._time(since), until=self._time(until), by=by)

    def chart(
        self,
        subject: str | Finding,
        kind: Literal["churn", "placement", "lifelines", "timeline"] | None = None,
        *,
        since: When | None = None,
        until: When | None = None,
    ) -> "Chart":
        """An Altair chart of the subject's timeline. Without a `kind`, the one that suits the subject best."""
        from kubewake.analytics.investigate.charts import CHARTS, best_chart

        if kind is not None and kind not in CHARTS:
            raise InputError(f"there is no chart named {kind}; there are {', '.join(CHARTS)}")
        period = self._time(since), self._time(until)
        trace = find_trace(
            self._store, self._extents(), subject, *period, find_eligible=kind == "placement", drawn=True
        )
        return CHARTS[kind](trace) if kind else best_chart(trace, subject if isinstance(subject, Finding) else None)

    def review(
        self,
        *,
        since: When = "7d",
        until: When | None = None,
        team_label: str | None = None,
        namespace: str | None = None,
        config: str | os.PathLike[str] | None = None,
        findings: Findings | None = None,
    ) -> "Review":
        """The period against the one of the same length before it, by namespace or by the values of a label.

        Pass the `findings` of `detect` for the same period, if you have them, to save finding them again.
        """
        from kubewake.api.review import review

        start, end = self._time(since), self._time(until or timedelta(0))
        assert start is not None
        assert end is not None
        return review(
            self._store,
            self._extents(),
            start,
            end,
            lambda first, last: self.detect(since=first, until=last, config=config),
            findings=findings,
            team_label=team_label,
            namespace=namespace,
        )

    def report(
        self, path: str | os.PathLike[str], findings: Findings | None = None, review: "Review | None" = None
    ) -> Path:
        """Writes these findings, or all, as one HTML page that opens offline. A `review` goes at its top."""
        from kubewake.api.reports import write_report

        found = self.detect() if findings is None else findings
        return write_report(self._store, self._extents(), path, found, review)

    def pods(
        self, namespace: str | None = None, *, since: When | None = None, until: When | None = None
    ) -> pl.DataFrame:
        """The view `pods`, without `object`: one row for each pod that existed in that time."""
        return self._view("pods", namespace, since, until)

    def events(
        self, namespace: str | None = None, *, since: When | None = None, until: When | None = None
    ) -> pl.DataFrame:
        """The view `events`, without `object`: one row for each Event that occurred in that time."""
        return self._view("events", namespace, since, until)

    def workloads(
        self, namespace: str | None = None, *, since: When | None = None, until: When | None = None
    ) -> pl.DataFrame:
        """The view `workloads`, without `object`: one row for each controller that existed in that time."""
        return self._view("workloads", namespace, since, until)

    def nodes(self, *, since: When | None = None, until: When | None = None) -> pl.DataFrame:
        """The view `nodes`, without `object`: one row for each node that existed in that time."""
        return self._view("nodes", None, since, until)

    def pods_at(self, at: When | None = None) -> pl.DataFrame:
        """The pods that existed at that time, each in the version that it had."""
        return self._query_at("from pods_at($t) order by cluster, namespace, name", at)

    def nodes_at(self, at: When | None = None) -> pl.DataFrame:
        """The nodes that existed at that time, each in the version that it had."""
        return self._query_at("from nodes_at($t) order by cluster, name", at)

    def _subject(self, subject: str | Finding) -> str | Finding:
        return self.finding(subject) if isinstance(subject, str) and is_id(subject) else subject

    def _explain_finding(self, finding: Finding, at: datetime | None) -> Explanation:
        if at is None and finding.ended_at:
            at = finding.started_at + (finding.ended_at - finding.started_at) / 2
        extent = next((each for each in self._extents(at) if each.cluster == finding.cluster), None)
        return explain_finding(self._store, extent, finding, at)

    def _view(self, view: str, namespace: str | None, since: When | None, until: When | None) -> pl.DataFrame:
        start, end = self._time(since), self._time(until)
        return self.sql(*view_query(view, namespace, start, end), since=start, until=end)

    def _query_at(self, query: str, at: When | None) -> pl.DataFrame:
        time = self._time(timedelta(0) if at is None else at)
        return self.sql(query, {"t": time}, since=time, until=time)

    def _extents(self, at: datetime | None = None) -> list[Extent]:
        read = (retrying(self._store, partial(read_extent, self._store, cluster, at)) for cluster in self.clusters)
        return [extent for extent in read if extent]

    def _time(self, when: When | None) -> datetime | None:
        if when is None:
            return None
        return resolve(when, lambda: max((extent.end for extent in self._extents()), default=times.now()))
