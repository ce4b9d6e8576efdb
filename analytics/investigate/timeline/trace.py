"""Reads what the lake knows about one object, a window at a time. Timelines and charts are both made from this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial

import polars as pl

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.changes import Change, distinct_changes
from kubewake.analytics.history.search import shards_to_search
from kubewake.analytics.history.shards import DAWN, Shard, narrowed, shards
from kubewake.analytics.history.window import Window, open_window
from kubewake.analytics.investigate.timeline.node_periods import NodeConditionPeriod, node_periods
from kubewake.analytics.investigate.timeline.pieces import Piece, Request, matches_by_name, read_pieces
from kubewake.analytics.investigate.timeline.target import Target, target_of
from kubewake.lake.extent import Extent
from kubewake.lake.layout import midnight
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.lake.streams import Gap
from kubewake.model.refusals import is_unread_optional_kind

_MARGIN = timedelta(minutes=10)
_LONGEST_EPISODE = timedelta(days=1)
_LONGEST_LEAD = timedelta(hours=1)  # an earlier trigger would squeeze the episode to the edge of its chart
_MOST_WORKLOADS = 4

__all__ = ["Request", "Trace", "cut_to_life", "latest_trace", "read_traces", "request_for"]


@dataclass(frozen=True)
class Trace:
    cluster: str
    request: Request
    since: datetime  # the request's, or the start of the data
    pods: pl.DataFrame
    changes: pl.DataFrame
    events: pl.DataFrame
    edits: list[Change]  # what people and their tools did; `changes` has the changes of state
    nodes: list[str]  # those of the request, and the eligible ones
    node_periods: list[NodeConditionPeriod]
    gaps: list[Gap]
    readiness: pl.DataFrame  # when each pod became ready, not ready or failing; empty unless the request is `drawn`
    availability: pl.DataFrame  # ready against wanted, for the request's workloads; likewise
    exists: bool = True  # False if the data has only the request's other workloads, as for a zone
    unread_past: bool = False  # the lake holds days before `since` that were skipped by default


def request_for(finding: Finding, extent: Extent) -> Request:
    """A request for the finding's episode and the minutes around it, limited to the last day of a long episode."""
    until = min(extent.end, finding.ended_at + _MARGIN) if finding.ended_at else extent.end
    eligible = finding.evidence.get("eligible_nodes")
    nodes = [finding.node, *(eligible if isinstance(eligible, list) else ())]
    start = finding.started_at
    if finding.trigger and start - _LONGEST_LEAD <= finding.trigger.at < start - _MARGIN:
        start = finding.trigger.at
    since = max(start - _MARGIN, until - _LONGEST_EPISODE)
    harmed = tuple(Target(*title.split("/", 2)) for title in (finding.impact.workloads if finding.impact else ()))
    named = tuple(node for node in nodes if isinstance(node, str))
    return Request(target_of(finding), since, until, named, workloads=harmed[:_MOST_WORKLOADS])


def read_traces(store: Store, extent: Extent, requests: Sequence[Request]) -> list[Trace | None]:
    """A trace for each request, or None if the data lacks its object then. Each window is opened only once."""
    requests = list(requests)
    pieces: list[list[Piece]] = [[] for _ in requests]

    def read(shard: Shard, indexes: list[int]) -> dict[int, Piece]:
        if all(requests[index].drawn for index in indexes):  # a page must not wait for the earlier hours of a busy day
            shard = narrowed(store, shard, min(requests[index].since for index in indexes))
        with open_window(shard) as window:
            for index in indexes:
                requests[index] = _with_kind(window, requests[index])
            known = {index: requests[index] for index in indexes if requests[index].target.kind}
            return read_pieces(window, known) if known else {}

    for shard in shards(store, extent, min((request.since for request in requests), default=None)):
        wanted = [
            index
            for index, request in enumerate(requests)
            if shard.first_day <= request.until.date() and request.since.date() <= shard.last_day
        ]
        for index, piece in (retrying(store, partial(read, shard, wanted)) if wanted else {}).items():
            pieces[index].append(piece)
    return [
        _join(extent, request, own) if any(piece.exists or len(piece.availability) for piece in own) else None
        for request, own in zip(requests, pieces, strict=True)
    ]


def latest_trace(store: Store, extent: Extent, request: Request) -> Trace | None:
    """The trace from the last window that holds the object, so that the cost does not grow with the lake."""
    names = request.target._asdict() | {"by_name": matches_by_name(extent)}
    for shard in shards_to_search(store, shards(store, extent), "timeline/days", **names):
        is_first = shard.first_day == date.min
        until = min(request.until, midnight(shard.last_day) + timedelta(days=1, microseconds=-1))
        [trace] = read_traces(store, extent, [replace(request, since=DAWN if is_first else shard.since, until=until)])
        if trace:
            return replace(trace, unread_past=not is_first and not _is_created_in(trace))
    return None


def cut_to_life(trace: Trace) -> Trace:
    """The trace without the time before its object was created and after it was removed, apart from a margin."""
    _, kind, name = trace.request.target
    if kind == "Pod":
        created, removed = trace.pods["created_at"].to_list(), trace.pods["removed_at"].to_list()
    else:
        own = trace.changes.filter(kind=kind, name=name)
        created, removed = (own.filter(what=what)["first_at"].to_list() for what in ("Created", "Removed"))
    # A name that was removed before its first creation here belonged to an older object too.
    is_new = created and min(created) <= min(filter(None, removed), default=max(created))
    since = min(created) if is_new else trace.since
    is_gone = removed and None not in removed and max(removed) >= max(created, default=trace.since)
    until = max([*removed, *trace.pods["removed_at"].drop_nulls()]) if is_gone else trace.request.until
    margin = max((until - since) / 20, timedelta(seconds=2))
    request = replace(trace.request, until=min(trace.request.until, until + margin))
    return replace(trace, since=min(max(trace.since, since - margin), request.until), request=request)


def _is_created_in(trace: Trace) -> bool:
    _, kind, name = trace.request.target
    if kind == "Pod":
        return bool((trace.pods["created_at"] >= trace.since).all())
    return len(trace.changes.filter(kind=kind, name=name, what="Created")) > 0


def _with_kind(window: Window, request: Request) -> Request:
    namespace, kind, name = request.target
    for mentioned in () if kind else (False, True):
        if found := window.run("timeline/kinds", namespace=namespace, name=name, mentioned=mentioned).fetchall():
            return replace(request, target=Target(namespace, found[0][0], name))
    return request


def _join(extent: Extent, request: Request, pieces: list[Piece]) -> Trace:
    """Joins the pieces of consecutive windows. Where they overlap, the later window's pods and Events are kept."""
    since, namespace = max(request.since, extent.start), request.target.namespace
    pods = pl.concat(piece.pods for piece in pieces)
    if len(pieces) > 1:
        pods = pods.with_columns(pl.col("started_at").min().over("uid"), pl.col("pinned").any().over("uid"))
    return Trace(
        cluster=extent.cluster,
        request=request,
        since=min(since, request.until),
        pods=pods.unique("uid", keep="last").sort("created_at", "name"),
        changes=pl.concat(piece.changes for piece in pieces).unique(pl.exclude("sequence"), keep="first"),
        events=pl.concat(piece.events for piece in pieces).unique("uid", keep="last"),
        edits=distinct_changes(edit for piece in pieces for edit in piece.edits),
        nodes=sorted({node for piece in pieces for node in piece.nodes}),
        node_periods=node_periods(pl.concat(piece.node_versions for piece in pieces)),
        readiness=pl.concat(piece.readiness for piece in pieces).unique(["uid", "version_order"], keep="first"),
        availability=pl.concat(piece.availability for piece in pieces),
        exists=any(piece.exists for piece in pieces),
        gaps=[
            gap
            for gap in extent.gaps
            if gap.until >= since
            and gap.since <= request.until
            and (not namespace or gap.namespace in (None, namespace))
            and (gap.kind == request.target.kind or not is_unread_optional_kind(gap.kind, gap.reason))
        ],
    )
