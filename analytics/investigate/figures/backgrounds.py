"""The backgrounds of a trace's charts: periods of node conditions, and gaps in the data."""

from collections.abc import Iterable
from datetime import datetime

from kubewake.analytics.findings.display.figure import GAP, Bar, Figure, Lane
from kubewake.analytics.investigate.timeline.node_periods import CORDONED, DOWN, PRESSURE, REMOVED, TAINTED
from kubewake.analytics.investigate.timeline.trace import Trace
from kubewake.lake.streams import Gap

NODE_STATES = {
    DOWN: "Node down",
    CORDONED: "Node cordoned",
    TAINTED: "Node tainted",
    PRESSURE: "Node under pressure",
    REMOVED: "Node removed",
}

_MOST_PERIODS = 8  # for each node; the longest are kept
_MOST_GAPS = 50


def figure_of(trace: Trace, title: str, lanes: list[Lane], *, note: str = "", height: int = 20) -> Figure:
    since, until = trace.since, trace.request.until
    return Figure(title, since, until, lanes, gap_bars(trace.gaps, since, until), note, height)


def node_bars(trace: Trace, node: str | None) -> list[Bar]:
    since, until = trace.since, trace.request.until
    found = [
        Bar(max(each.since or since, since), min(each.until or until, until), NODE_STATES[each.state], each.detail)
        for each in trace.node_periods
        if each.node == node
        and each.overlaps(since, until)
        and not each.detail.startswith("node.kubernetes.io/")  # the taint that comes with being down
    ]
    return sorted(found, key=lambda bar: bar.since - bar.until)[:_MOST_PERIODS]


def gap_bars(gaps: Iterable[Gap], since: datetime, until: datetime) -> list[Bar]:
    """The longest gaps. Overlapping gaps are joined, since streams mostly fail together."""
    joined: list[Bar] = []
    for start, end, reason in sorted((max(gap.since, since), min(gap.until, until), gap.reason) for gap in gaps):
        if joined and start <= joined[-1].until:
            joined[-1] = joined[-1]._replace(until=max(joined[-1].until, end))
        elif start <= end:
            joined.append(Bar(start, end, GAP, reason))
    return sorted(joined, key=lambda bar: bar.since - bar.until)[:_MOST_GAPS]
