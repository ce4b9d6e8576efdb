"""The list of incidents: what is wrong now, what is being watched, and what has ended."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from fastapi import Response

from kubewake import Findings, Incident
from kubewake.analytics.findings.finding import SEVERITIES
from kubewake.api import questions
from kubewake.api.answers import NoData
from kubewake.model.errors import InputError
from kubewake.web.context import AnswersOf
from kubewake.web.pages.page import PageOf, page_router

router = page_router()

STATES = ("ongoing", "watching", "ended")
_PAGE_SIZE = 50


class Row(NamedTuple):
    state: str
    incident: Incident


@router.get("/")
def incidents(page: PageOf, answers: AnswersOf) -> Response:
    given, since = page.given, page.given.get("since", answers.usual_since)
    clusters, fresh, judged, rows = [], [], None, []
    with page.showing_failure():
        clusters, fresh = answers.lake().clusters, answers.freshness(given.get("cluster"))
        judged = answers.findings(
            since=None if since == "all" else since,
            until=given.get("until"),
            cluster=given.get("cluster"),
            namespace=given.get("namespace"),
            patience=page.patience,
        )
        questions.check_namespace(answers, judged.findings, given.get("namespace"), given.get("cluster"), page.patience)
        rows = _rows(judged.findings, given)
    if isinstance(page.error, NoData):
        page.error = None  # the page says how to fill the lake, and refreshes itself until someone has
    return page.render(
        "incidents",
        judged=None if page.error else judged,
        since=since or "all",
        clusters=clusters,
        fresh=fresh,
        namespaces=sorted({each.namespace for each in judged.findings if each.namespace}) if judged else [],
        states=Counter(row.state for row in rows),
        severities=Counter(row.incident.severity for row in rows if row.state == "ongoing"),
        paging=page.paged([row for row in rows if given.get("state") in (None, row.state)], _PAGE_SIZE),
    )


def _rows(findings: Findings, given: Mapping[str, str]) -> list[Row]:
    """Ongoing incidents come worst first and then newest first, and ended ones by how recently they ended."""
    for name, allowed in (("severity", SEVERITIES), ("state", STATES)):
        if given.get(name, allowed[0]) not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}")
    least = SEVERITIES.index(given.get("severity", "info"))
    found = sorted(findings.incidents(), key=lambda each: each.ended_at or each.started_at, reverse=True)
    ongoing = sorted((each for each in found if not each.ended_at), key=lambda each: SEVERITIES.index(each.severity))
    rows = [
        *(Row("ongoing", each) for each in ongoing),
        *(Row("watching", Incident(each)) for each in findings.watching),
        *(Row("ended", each) for each in found if each.ended_at),
    ]
    return [row for row in rows if any(SEVERITIES.index(it.peak_severity) <= least for it in row.incident.findings)]
