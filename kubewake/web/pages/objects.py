"""The search for objects, and one object's history."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import polars as pl
import yaml
from fastapi import Response

from kubewake import Explanation, Finding, Findings, History, Lake, ObjectState
from kubewake.model.errors import NotFound
from kubewake.model.times import resolve
from kubewake.web.context import AnswersOf
from kubewake.web.pages.links import NO_NAMESPACE
from kubewake.web.pages.page import PageOf, page_router

router = page_router()

_MOST_MATCHES = 100
_PODS_PER_PAGE = 40
_AROUND_A_MOMENT = timedelta(minutes=30)


class _Moment(NamedTuple):
    state: ObjectState | None  # None if only Events tell of the object
    compared: ObjectState | None  # by default the version before
    explanation: Explanation | None


@router.get("/objects")
def search(page: PageOf, answers: AnswersOf) -> Response:
    text, since, rows = page.given.get("q"), page.given.get("since", answers.usual_since or "all"), []
    with page.showing_failure():
        if text:
            rows = answers.cached(("search", text, since), partial(_search, text, since)).to_dicts()
    more = len(rows) > _MOST_MATCHES
    return page.render("search", rows=rows[:_MOST_MATCHES], more=more, since=since)


@router.get("/objects/{cluster}/{namespace}/{kind}/{name:path}")
def one_object(cluster: str, namespace: str, kind: str, name: str, page: PageOf, answers: AnswersOf) -> Response:
    subject = f"{kind}/{name}" if namespace == NO_NAMESPACE else f"{namespace}/{kind}/{name}"
    fresh = answers.freshness(cluster)
    values = {"cluster": cluster, "namespace": None if namespace == NO_NAMESPACE else namespace, "fresh": fresh}
    with page.showing_failure():
        if not fresh:
            raise NotFound(f"the cluster {cluster} has no data yet")
        since, until, at, compare = (
            resolve(page.given[key], lambda: fresh[0].until) if key in page.given else None
            for key in ("since", "until", "at", "compare")
        )
        if at and not (since or until):
            since, until = at - _AROUND_A_MOMENT, at + _AROUND_A_MOMENT
        history = answers.cached(
            ("history", subject, since, until), lambda lake: lake.history(subject, since=since, until=until), cluster
        )
        key = "moment", subject, history.until, at, compare
        moment = answers.cached(key, partial(_moment, history, at, compare), cluster)
        groups = moment.explanation.nodes if moment.explanation else []
        found = answers.usual_findings(page.patience)
        paging = page.paged(range(history.pod_count), _PODS_PER_PAGE)
        return page.render(
            "object",
            **values,
            **moment._asdict(),
            kind=history.subject.kind,
            name=name,
            history=history,
            figures=history.figures(paging.size, paging.skipped),
            paging=paging,
            refusals=[(each.detail, len(each.nodes), each.nodes) for each in groups],
            zooms=_zooms(history),
            manifest=moment.state and moment.state.object and yaml.safe_dump(moment.state.object, sort_keys=False),
            findings=None if found is None else _findings_on(found, cluster, history),
        )
    return page.render("object", **values, kind=kind, name=name, history=None)


def _search(text: str, since: str, lake: Lake) -> pl.DataFrame:
    return lake.search(text, since=None if since == "all" else since, limit=_MOST_MATCHES + 1)


def _moment(history: History, at: datetime | None, compare: datetime | None, lake: Lake) -> _Moment:
    """Without `at`, the last version in the history in which the object existed."""
    namespace, kind, name = history.subject
    subject, state, compared, explanation = str(history.subject), None, None, None
    with suppress(NotFound):
        state = lake.object_at(subject, at or history.until)
        if at is None and state.object is None and state.previous_at:
            state = lake.object_at(subject, state.previous_at)
    if state and (earlier := compare or (state.previous_at if state.object else None)):
        with suppress(NotFound):
            compared = lake.object_at(subject, earlier)
    if kind == "Pod":
        with suppress(NotFound):
            explanation = lake.explain(f"{namespace}/{name}", at=at or history.until)
    return _Moment(state, compared, explanation)


def _zooms(history: History) -> dict[str, tuple[datetime, datetime] | None]:
    """The period that each control leads to, or None if it would show nothing new."""
    since, until, first, last = history.since, history.until, history.data_since, history.data_until
    half = max((until - since) / 2, timedelta(seconds=1))
    return {
        "Earlier": (max(first, since - half), max(first, since - half) + 2 * half) if since > first else None,
        "Zoom in": (since + half / 2, until - half / 2) if half > timedelta(seconds=4) else None,
        "Zoom out": (max(first, since - half), min(last, until + half)) if since > first or until < last else None,
        "Later": (min(last, until + half) - 2 * half, min(last, until + half)) if until < last else None,
    }


def _findings_on(found: Findings, cluster: str, history: History) -> list[Finding]:
    """Those on the object itself, on the workload that it is part of, and on what lies on it or in it."""
    namespace, kind, name = history.subject
    return [
        each
        for each in (*found, *found.watching)
        if each.cluster == cluster
        and (kind == "Node" or each.namespace == namespace)
        and (
            each.subject in ((kind, name), history.workload)
            or kind == "Namespace"
            or (kind, name) in (("Node", each.node), ("Pod", each.evidence.get("pod")))
        )
    ]
