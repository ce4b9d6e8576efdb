"""What `Lake.history` returns, and the look-ups of objects by name."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from kubewake.analytics.findings.display.figure import Figure
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.investigate.figures import figures_of
from kubewake.analytics.investigate.figures.availability import availability
from kubewake.analytics.investigate.figures.counts import churn
from kubewake.analytics.investigate.figures.lives import lives, pod_lanes
from kubewake.analytics.investigate.method import Method, method_of
from kubewake.analytics.investigate.object_state import ObjectState, object_state
from kubewake.analytics.investigate.timeline.story import Excerpt, excerpt, story
from kubewake.analytics.investigate.timeline.target import Target, parse_target
from kubewake.analytics.investigate.timeline.trace import Trace
from kubewake.api.results import Findings
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.lake.streams import Gap
from kubewake.model.errors import InputError, NotFound
from kubewake.model.kinds import kind_spelled
from kubewake.model.times import rfc3339

_TIME = pl.Datetime("us", "UTC")
_LANES = pl.Schema({"pod": pl.String(), "state": pl.String(), "detail": pl.String(), "since": _TIME, "until": _TIME})


class Drawing(NamedTuple):
    """What a finding's page shows of a `History`, which would be far larger to keep."""

    subject: Target | None  # None if only its workloads are in the data, as for a zone
    since: datetime
    until: datetime
    gaps: list[Gap]
    figures: list[Figure]
    excerpt: Excerpt


class History:
    """One object over a stretch of time. `subject`, `since`, `until`, `gaps`, `timeline` and `lanes` are public."""

    def __init__(self, trace: Trace, extent: Extent) -> None:
        self._trace = trace
        self.subject = trace.request.target
        self.since: datetime = trace.since
        self.until: datetime = trace.request.until
        self.gaps: list[Gap] = trace.gaps
        self.data_since, self.data_until, self.pod_count = extent.start, extent.end, len(trace.pods)

    @cached_property
    def timeline(self) -> pl.DataFrame:
        """As `Lake.timeline` gives it."""
        return story(self._trace)

    @property
    def workload(self) -> tuple[str, str] | None:
        """The kind and name of the workload that a pod or a ReplicaSet is part of."""
        pods = self._trace.pods
        is_part = self.subject.kind in ("Pod", "ReplicaSet") and len(pods)
        return (pods["workload_kind"][-1], pods["workload_name"][-1]) if is_part else None

    def lanes(self) -> pl.DataFrame:
        """One row for each stretch of time that a pod spent in one state, such as `Ready` or `Failing`."""
        lanes = pod_lanes(self._trace, self._trace.pods)
        rows = [(lane.label, bar.state, bar.detail, bar.since, bar.until) for lane in lanes for bar in lane.bars]
        return pl.DataFrame(rows, _LANES, orient="row")

    def excerpt(self, first: int, last: int) -> Excerpt:
        return excerpt(self.timeline, first, last)

    def figures(self, most_pods: int, skip: int = 0) -> list[Figure]:
        """If only some of the pods have a lane, a chart that counts them all comes before the lanes."""
        counts = [churn(self._trace)] if self.pod_count > most_pods else []
        figures = availability(self._trace), *counts, lives(self._trace, most_pods, skip)
        return [each for each in figures if each.lanes]

    def drawing_of(self, finding: Finding) -> Drawing:
        subject, figures = self.subject if self._trace.exists else None, figures_of(self._trace, finding)
        return Drawing(subject, self.since, self.until, self.gaps, figures, self.excerpt(20, 10))


def method_behind(finding: Finding, judged: Findings) -> Method | None:
    for each in judged.coverage:
        if each.cluster == finding.cluster:
            return method_of(finding, each.since, each.until, "Pod" in each.kinds)
    return None


def search_parameters(text: str, most: int) -> dict[str, Any]:
    """For `history/search.sql`. The text is part of a name, after an optional `NAMESPACE/`, `KIND/` or both."""
    *scope, name = text.strip().split("/")
    if len(scope) > 2 or not (name or any(scope)):
        raise InputError("search for part of a name, or for NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME")
    known = kind_spelled(scope[-1]) if scope else None
    kind = known.name if known else scope[1] if len(scope) == 2 else None
    namespace = scope[0] if len(scope) == 2 or (scope and not known) else None
    return {"text": name.lower(), "namespace": namespace or None, "kind": kind or None, "most": most}


def find_state(store: Store, extents: Sequence[Extent], subject: str, at: datetime | None) -> ObjectState:
    target = parse_target(subject)
    target = target._replace(kind=target.kind or "Pod")
    states = {extent.cluster: object_state(store, extent, target, at or extent.end) for extent in extents}
    found = {cluster: state for cluster, state in states.items() if state}
    if len(found) > 1:
        raise InputError(f"{subject} is in the clusters {', '.join(found)}; choose one with --cluster")
    if not found:
        raise NotFound(f"the data has no version of {target}{f' on the day of {rfc3339(at)}' if at else ''}")
    return found.popitem()[1]
