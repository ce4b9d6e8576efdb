"""Each pod's life as a lane, with its Events and changes on it, in front of its node's conditions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from kubewake.analytics.findings.display.figure import Bar, Figure, Lane, Mark
from kubewake.analytics.findings.wording import count
from kubewake.analytics.investigate.figures.backgrounds import figure_of, node_bars
from kubewake.analytics.investigate.figures.bins import thinned
from kubewake.analytics.investigate.timeline.changes import detail_of
from kubewake.analytics.investigate.timeline.trace import Trace

TITLE = "The life of each pod"

_BADNESS = {"Failing": 2, "Not ready": 1}
_DRAWING_ORDER = ("Event", "Warning Event", "Container exit", "Change")
_PLACES_FOR_MARKS = 80  # marks of one sort that are closer than this part of the axis would hide each other
_LONGEST_DETAIL = 200


def lives(trace: Trace, most: int, skip: int = 0) -> Figure:
    """A lane for the target itself, and one for each of `most` pods. Pods in trouble come first, then new ones."""
    unwell = trace.readiness.filter(pl.col("state").is_in(list(_BADNESS)))["uid"].implode()
    in_trouble = pl.col("uid").is_in(unwell) | pl.col("node").is_null() | pl.col("phase").eq_missing("Failed")
    pods = trace.pods.sort(in_trouble, "created_at", "name", descending=True).slice(skip, most)
    own = [] if trace.request.target.kind == "Pod" and len(pods) else [_own_lane(trace)]
    note = ""
    if len(pods) < len(trace.pods):
        which = f"{skip + 1:,} to {skip + len(pods):,}" if skip else f"{len(pods):,}"
        note = f"{which} of {count(len(trace.pods), 'pod')}: those in trouble first, and then the newest"
    lanes = own + pod_lanes(trace, pods.sort("created_at", "name"))
    title = "Events and changes" if trace.pods.is_empty() else TITLE if own else "The pod's life"
    return figure_of(trace, title, lanes, note=note)


def pod_lanes(trace: Trace, pods: pl.DataFrame) -> list[Lane]:
    names = pods["name"].to_list()
    readiness = trace.readiness.filter(pl.col("uid").is_in(pods["uid"].implode())).sort("version_order")
    conditions = readiness.rows_by_key("uid", named=True)
    marks = defaultdict(list)
    for name, mark in _marks(trace, (pl.col("kind") == "Pod") & pl.col("name").is_in(names)):
        marks[name].append(mark)
    for edit in trace.edits:
        if edit.kind == "Pod":
            marks[edit.name].append(Mark(edit.at, "Change", detail_of(edit)))
    repeated = {name for name, times in Counter(trace.pods["name"]).items() if times > 1}

    def lane(pod: dict[str, Any]) -> Lane:
        own = marks[pod["name"]]
        if pod["name"] in repeated:  # a StatefulSet's pods reuse their names
            own = [mark for mark in own if pod["created_at"] <= mark.at <= (pod["removed_at"] or mark.at)]
        if asked_to_stop := pod["deletion_requested_at"]:  # an exit is then no fault
            own = [mark for mark in own if mark.state != "Container exit" or mark.at < asked_to_stop]
        node = pod["node"]
        if not node and (pod["uid"] in conditions or pod["phase"] == "Succeeded"):  # kubectl did not print its node
            node, pod = "node unknown", pod | {"scheduled_at": pod["created_at"]}
        return Lane(
            pod["name"],
            pod["namespace"] if trace.request.target.kind == "Node" else node or "no node",
            thinned(_stages(trace, pod, conditions.get(pod["uid"], [])), lambda bar: _BADNESS.get(bar.state, 0)),
            _spaced(trace, own),
            node_bars(trace, pod["node"]),
            subject=(pod["namespace"], "Pod", pod["name"]),
        )

    return [lane(pod) for pod in pods.iter_rows(named=True)]


def _own_lane(trace: Trace) -> Lane:
    """The Events and changes of the target and of the controllers that it owns."""
    _, kind, name = trace.request.target
    marks = [mark for _, mark in _marks(trace, pl.col("kind") != "Pod" if len(trace.pods) else pl.lit(True))]
    marks += [
        Mark(edit.at, "Change", f"{edit.kind}/{edit.name} {edit.action} {detail_of(edit)}"[: 2 * _LONGEST_DETAIL])
        for edit in trace.edits
    ]
    shades = node_bars(trace, name) if kind == "Node" else []
    return Lane(name, kind, marks=_spaced(trace, marks), shades=shades, subject=trace.request.target)


def _stages(trace: Trace, pod: dict[str, Any], conditions: list[dict[str, Any]]) -> list[Bar]:
    """`Started` stands for a time in which no version of the pod was seen, so its readiness is unknown."""
    # A pod that had restarted when it was first seen, as in a dump, tells only of its latest start.
    had_restarted = bool(conditions) and conditions[0]["has_exited"]
    starts = [
        (pod["created_at"], "Waiting for a node", ""),
        (pod["scheduled_at"], "Starting", ""),
        (pod["scheduled_at" if had_restarted else "started_at"], "Started", ""),
        *((each["since"], each["state"], each["detail"]) for each in conditions),
        (pod["finished_at"], "Failed" if pod["phase"] == "Failed" else "Succeeded", pod["reason"] or ""),
        (pod["deletion_requested_at"], "Terminating", pod["disruption_reason"] or ""),
    ]
    until = trace.request.until
    end = min(pod["removed_at"] or until, until)
    bars: list[Bar] = []
    for start, state, detail in reversed(starts):
        if start and (start < end or (start == end and not bars)):
            if end >= trace.since:
                bars.append(Bar(max(start, trace.since), end, state, detail))
            end = start
    return bars[::-1]


def _marks(trace: Trace, about: pl.Expr) -> Iterator[tuple[str, Mark]]:
    """Each with its object's name. An Event that repeats is marked at its first and its last occurrence."""
    for event in trace.events.filter(about).sort("first_at", "uid").iter_rows(named=True):
        times = f" ({event['occurrences']:,} times)" if (event["occurrences"] or 1) > 1 else ""
        state, detail = "Warning Event" if event["warning"] else "Event", event["detail"][:_LONGEST_DETAIL]
        for time in {event["first_at"], event["last_at"]} - {None}:
            yield event["name"], Mark(time, state, f"{event['what']}: {detail}{times}")
    exits = trace.changes.filter(about, what="Container exited").sort("first_at")
    for name, time, detail in exits.select("name", "first_at", "detail").rows():
        yield name, Mark(time, "Container exit", detail)


def _spaced(trace: Trace, marks: Iterable[Mark]) -> list[Mark]:
    """One mark for each place on the axis: the weightiest of those there, which counts the others."""
    since, until = trace.since, trace.request.until
    places = defaultdict(list)
    for mark in marks:
        if since <= mark.at <= until:
            places[int((mark.at - since) / (until - since) * _PLACES_FOR_MARKS) if since < until else 0].append(mark)
    spaced = []
    for _, near in sorted(places.items()):
        mark = max(near, key=lambda each: _DRAWING_ORDER.index(each.state))
        more = f", and {len(near) - 1:,} more near it" if len(near) > 1 else ""
        spaced.append(mark._replace(detail=mark.detail + more))
    return spaced
