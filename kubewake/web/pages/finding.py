"""One finding, and the post-mortem draft of its incident."""

from functools import partial

from fastapi import Response
from fastapi.responses import PlainTextResponse

from kubewake import Finding, Lake
from kubewake.analytics.findings.incidents import shares_cause
from kubewake.api.answers import Answers, Found
from kubewake.api.history import Drawing, method_behind
from kubewake.model.errors import KubewakeError, NotFound
from kubewake.web.context import AnswersOf
from kubewake.web.pages.page import PageOf, page_router

router = page_router()

_EFFECTS_PER_PAGE = 25


@router.get("/findings/{id_}")
def finding(id_: str, page: PageOf, answers: AnswersOf) -> Response:
    found = answers.finding(id_, patience=page.patience)
    it, drawn, history_error = found.finding, None, None
    try:
        drawn = answers.cached_within(page.patience, ("finding", it.id, it.ended_at), partial(_draw, it), it.cluster)
    except KubewakeError as error:  # the finding is still of use without its charts
        history_error = error
    fresh = answers.freshness(it.cluster)
    by_id = {each.id: each for each in found.incident}
    return page.render(
        "finding",
        it=it,
        found=found,
        is_watched=bool(found.incident.watching),
        fresh=fresh,
        end=max([it.started_at, *(each.until for each in fresh)]),
        cause=by_id.get(it.caused_by or ""),
        root=found.incident[0],
        shares_cause=shares_cause,
        effects=page.paged(_effects(it, by_id), _EFFECTS_PER_PAGE),
        history=drawn and drawn.value,
        is_drawing=drawn.is_behind if drawn else not history_error,
        history_error=history_error,
        method=method_behind(it, found.incident),
    )


@router.get("/findings/{id_}/post-mortem")
def post_mortem(id_: str, page: PageOf, answers: AnswersOf) -> Response:
    found = answers.finding(id_, patience=page.patience)
    return page.render("post_mortem", it=found.finding, draft=_draft(answers, found))


@router.get("/findings/{id_}/post-mortem.md")
def post_mortem_file(id_: str, page: PageOf, answers: AnswersOf) -> Response:
    found = answers.finding(id_, patience=page.patience)
    headers = {"Content-Disposition": f'attachment; filename="post-mortem-{found.finding.id[:8]}.md"'}
    return PlainTextResponse(_draft(answers, found), headers=headers, media_type="text/markdown")


def _draw(finding: Finding, lake: Lake) -> Drawing | None:
    try:
        return lake.history(finding).drawing_of(finding)
    except NotFound:  # its subject is no object, such as the scheduler, or retention has dropped it
        return None


def _draft(answers: Answers, found: Found) -> str:
    root = found.incident[0]
    key = "post-mortem", root.id, found.outdated
    return answers.cached(key, lambda lake: lake.post_mortem(found.incident), root.cluster)


def _effects(finding: Finding, by_id: dict[str, Finding]) -> list[Finding]:
    """All others for the incident's root, which is first in `by_id`, and otherwise those that it caused."""
    is_root = finding.id == next(iter(by_id))
    return [each for each in by_id.values() if each.id != finding.id and (is_root or each.caused_by == finding.id)]
