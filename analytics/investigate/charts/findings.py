"""Charts of findings themselves. They need no lake."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import altair as alt

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.wording import count, span
from kubewake.analytics.investigate.charts.lanes import lane_chart
from kubewake.analytics.investigate.charts.style import GREY, WIDTH, Chart, colours, finish, lane_axis, rows, shortened
from kubewake.analytics.investigate.figures import spans
from kubewake.analytics.investigate.figures.waits import longest_waits
from kubewake.lake.streams import Gap

_MOST_BARS = 20


def episodes(findings: Sequence[Finding], ends: Mapping[str, datetime], since: datetime, gaps: Sequence[Gap]) -> Chart:
    return lane_chart(spans.episodes(findings, ends, since, gaps))


def waits(findings: Sequence[Finding], ends: Mapping[str, datetime]) -> Chart:
    bars = [
        {
            "label": wait.cause,
            "amount": wait.longest.total_seconds() / 60,
            "state": wait.outlook,
            "note": f"{span(wait.longest)} · {count(wait.workloads, 'workload')}",
        }
        for wait in longest_waits(findings, ends)
    ]
    return finish(
        _bars(bars, "Longest wait, in minutes"),
        "Waits for a node, by cause",
        "blocked: someone must act · transient: waiting helps · depends: it may",
    )


def refusals(finding: Finding) -> Chart:
    nodes: Counter[str] = Counter()
    for group in finding.evidence["refusals"]:
        nodes[shortened(group["detail"], 60)] += group["count"]
    bars = [
        {"label": label, "amount": number, "state": "", "note": count(number, "node")}
        for label, number in nodes.items()
    ]
    return finish(
        _bars(bars, None), "Why the nodes refused the pod", f"{finding.title}. A node may have several reasons."
    )


def _bars(bars: list[dict[str, Any]], unit: str | None) -> alt.LayerChart:
    longest = sorted(bars, key=lambda bar: (-bar["amount"], bar["label"]))[:_MOST_BARS]
    base = rows(longest).encode(
        x=alt.X("amount:Q", axis=alt.Axis(title=unit, tickCount=5, grid=False) if unit else None),
        y=lane_axis(bar["label"] for bar in longest),
    )
    colour = colours(longest) if unit else alt.value(GREY)
    layers = [
        base.mark_bar(height=12, aria=False).encode(color=colour),
        base.mark_text(align="left", dx=5, fontSize=11, aria=False).encode(text="note:N"),
    ]
    return alt.LayerChart(layer=layers, width=WIDTH - 280, height=alt.Step(20))
