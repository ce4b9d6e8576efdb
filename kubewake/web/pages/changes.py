"""What people and their tools changed."""

import polars as pl
from fastapi import Response

from kubewake import Gap, Lake
from kubewake.api.freshness import Freshness
from kubewake.model.times import resolve
from kubewake.web.context import AnswersOf
from kubewake.web.pages.page import PageOf, page_router

router = page_router()

_PAGE_SIZE = 100
_NO_ROWS = pl.DataFrame(schema=dict.fromkeys(("namespace", "by", "action"), pl.String))


@router.get("/changes")
def changes(page: PageOf, answers: AnswersOf) -> Response:
    cluster, namespace, by, until = map(page.given.get, ("cluster", "namespace", "by", "until"))
    since = page.given.get("since", answers.usual_since or "all")

    def read(lake: Lake) -> pl.DataFrame:
        subject = f"namespace/{namespace}" if namespace else None
        return lake.changes(subject, since=None if since == "all" else since, until=until)

    clusters, fresh, gaps, result = [], [], [], None
    with page.showing_failure():
        clusters, fresh = answers.lake().clusters, answers.freshness(cluster)
        result = answers.cached_within(page.patience, ("changes", namespace, since, until), read, cluster)
        gaps = _gaps(fresh, namespace, None if since == "all" else since, until)
    rows = result.value if result else _NO_ROWS
    # The manager is chosen here and not by `Lake.changes`, so that another choice reads nothing again.
    chosen = rows.filter(pl.col("by").str.to_lowercase().str.contains(by.lower(), literal=True)) if by else rows
    chosen = chosen.filter(action=page.given["action"]) if "action" in page.given else chosen
    paging = page.paged(range(len(chosen)), _PAGE_SIZE)
    return page.render(
        "changes",
        paging=paging,
        rows=chosen.slice(paging.skipped, paging.size).to_dicts(),
        result=result,
        since=since,
        clusters=clusters,
        fresh=fresh,
        gaps=gaps,
        namespaces=sorted(rows["namespace"].drop_nulls().unique()),
        managers=sorted(rows["by"].drop_nulls().unique()),
    )


def _gaps(fresh: list[Freshness], namespace: str | None, since: str | None, until: str | None) -> list[Gap]:
    gaps = [gap for each in fresh for gap in each.gaps if not namespace or gap.namespace in (None, namespace)]
    start, stop = (resolve(when, lambda: fresh[-1].until) if when and gaps else None for when in (since, until))
    return [gap for gap in gaps if gap.until >= (start or gap.until) and gap.since <= (stop or gap.since)]
