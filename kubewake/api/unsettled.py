"""What an excerpt shows to be amiss without being enough for a finding. "No findings" alone would read as health."""

from collections.abc import Callable

import polars as pl

from kubewake import sql
from kubewake.analytics.findings.wording import span
from kubewake.api.results import Coverage
from kubewake.model.text import truncated

_MOST = 3


def unsettled(query: Callable[..., pl.DataFrame], coverage: Coverage) -> list[dict[str, str]]:
    """The latest Warnings that nothing answers, and printed pods that are not ready. `query` is `Lake.sql`."""
    values = {"cluster": coverage.cluster, "has_pods": "Pod" in coverage.kinds, "most": _MOST}
    found = []
    for namespace, kind, name, reason, message, last_at in query(sql.read("history/unsettled"), values).rows():
        if message is None:
            sign = f"It is {reason}, and not ready."
        else:
            sign = f"{reason}, last seen {span(coverage.until - last_at)} before the end: {truncated(message)}"
        found.append({"namespace": namespace or "", "kind": kind, "name": name, "sign": sign})
    return found
