"""What an excerpt shows to be amiss without being enough for a finding. "No findings" alone would read as health."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from kubewake import sql
from kubewake.analytics.findings.wording import span
from kubewake.api.results import Coverage, Findings
from kubewake.model.text import truncated

_MOST = 3


def with_unsettled(found: Findings, query: Callable[..., pl.DataFrame]) -> Findings:
    """If nothing was found, its coverage gains what is unsettled. `query` is `Lake.sql`."""
    if found or found.watching:
        return found
    return replace(found, coverage=[replace(each, unsettled=_unsettled(query, each)) for each in found.coverage])


def _unsettled(query: Callable[..., pl.DataFrame], coverage: Coverage) -> list[dict[str, str]]:
    """The latest Warnings that nothing answers, and printed pods that are not ready."""
    values = {"cluster": coverage.cluster, "has_pods": "Pod" in coverage.kinds, "most": _MOST}
    found = []
    for namespace, kind, name, reason, message, last_at in query(sql.read("history/unsettled"), values).rows():
        if message is None:
            sign = f"It is {reason}, and not ready."
        else:
            sign = f"{reason}, last seen {span(coverage.until - last_at)} before the end: {truncated(message)}"
        found.append({"namespace": namespace or "", "kind": kind, "name": name, "sign": sign})
    return found
