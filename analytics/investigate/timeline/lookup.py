"""Finds the object that a person named, in whichever cluster has it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.shards import DAWN
from kubewake.analytics.investigate.suggestions import did_you_mean
from kubewake.analytics.investigate.timeline.target import parse_target
from kubewake.analytics.investigate.timeline.trace import Request, Trace, latest_trace, read_traces, request_for
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.errors import InputError, NotFound
from kubewake.model.times import rfc3339


def find_trace(
    store: Store,
    extents: Sequence[Extent],
    subject: str | Finding,
    since: datetime | None,
    until: datetime | None,
    *,
    routine: bool = False,
    find_eligible: bool = False,
    drawn: bool = False,
) -> Trace:
    if since and until and since > until:
        raise InputError(f"since ({rfc3339(since)}) is after until ({rfc3339(until)})")

    def trace_in(extent: Extent) -> Trace | None:
        if isinstance(subject, str):
            usual = Request(parse_target(subject), DAWN, extent.end)
        else:
            usual = request_for(subject, extent)
        end = min(until or usual.until, extent.end)
        request = replace(usual, since=since or usual.since, until=end)
        request = replace(request, routine=routine, find_eligible=find_eligible, drawn=drawn)
        if isinstance(subject, str) and since is None:
            return latest_trace(store, replace(extent, end=end), request)
        return read_traces(store, extent, [request])[0]

    name = subject if isinstance(subject, str) else subject.title
    own = [extent for extent in extents if isinstance(subject, str) or extent.cluster == subject.cluster]
    found = [trace for extent in own if (trace := trace_in(extent))]
    if len(found) > 1:
        clusters = ", ".join(trace.cluster for trace in found)
        raise InputError(f"{name} is in the clusters {clusters}; choose one with --cluster")
    if not found:
        when, hint = " for that time" if since or until else "", ""
        if isinstance(subject, str):
            hint = did_you_mean(store, own, parse_target(subject))
        raise NotFound(f"there is no {name} in the data{when}{hint}")
    return found[0]
