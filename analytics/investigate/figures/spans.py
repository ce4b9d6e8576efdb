"""Figures with one bar in each lane: the lines of a timeline, or findings."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import polars as pl

from kubewake.analytics.findings.display.figure import Bar, Figure, Lane
from kubewake.analytics.findings.display.filters import words
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.wording import count
from kubewake.analytics.investigate.figures.backgrounds import figure_of, gap_bars
from kubewake.analytics.investigate.timeline.story import story
from kubewake.analytics.investigate.timeline.trace import Trace
from kubewake.lake.streams import Gap

_MOST_LINES = 16
_MOST_EPISODES = 40


def story_spans(trace: Trace) -> Figure:
    """The timeline as a picture, for a subject that has no pods to draw."""
    since, until = trace.since, trace.request.until
    every_line = story(trace).filter(pl.col("source") != "coverage", pl.col("last_at") >= since)
    lines = every_line.with_row_index().sort("warning", "index").tail(_MOST_LINES).sort("index")
    columns = ("first_at", "last_at", "object", "what", "warning", "occurrences")
    lanes = [
        Lane(what, name, [Bar(max(first, since), min(last, until), "Warning" if bad else "Normal", count(n, "time"))])
        for first, last, name, what, bad, n in lines.select(columns).rows()
    ]
    note = f"{len(lines)} of {len(every_line):,} lines, warnings first" if len(every_line) > len(lines) else ""
    return figure_of(trace, "What happened when", lanes, note=note)


def episodes(findings: Sequence[Finding], ends: Mapping[str, datetime], since: datetime, gaps: Sequence[Gap]) -> Figure:
    """When findings lasted. `findings` are worst first, and `ends` gives each cluster's end of data."""
    until = max(ends.values())
    shown = sorted(findings[:_MOST_EPISODES], key=lambda finding: (finding.started_at, finding.detector, finding.key))

    def lane(finding: Finding) -> Lane:
        start, end = (
            min(max(time, since), until) for time in (finding.started_at, finding.ended_at or ends[finding.cluster])
        )
        label = f"{finding.cluster}: {finding.title}" if len(ends) > 1 else finding.title
        bar = Bar(start, end, finding.peak_severity, words(finding.cause))
        return Lane(label, words(finding.detector), [bar], finding=finding.id)

    note = f"the worst {len(shown)} of {len(findings):,}" if len(findings) > len(shown) else ""
    return Figure("When each one happened", since, until, list(map(lane, shown)), gap_bars(gaps, since, until), note)
