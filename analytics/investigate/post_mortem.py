"""A draft of one incident's post-mortem, in Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from kubewake.analytics.findings.display.filters import sentence
from kubewake.analytics.findings.field_change import describe_fields
from kubewake.analytics.findings.finding import SEVERITIES, Finding
from kubewake.analytics.findings.incidents import Incident
from kubewake.analytics.findings.markdown import code, text
from kubewake.analytics.findings.wording import count, moment, span, split_step
from kubewake.analytics.history.changes import Change
from kubewake.analytics.investigate.timeline.story import repetition, story
from kubewake.analytics.investigate.timeline.target import Target, target_of
from kubewake.analytics.investigate.timeline.trace import Request, Trace, read_traces, request_for
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.refusals import is_unread_optional_kind

_MOST_LINES = 30
_MOST_EFFECTS = 5
_LONGEST_DETAIL = 200
_MARGIN = timedelta(minutes=1)
_TAKES_EFFECT_WITHIN = timedelta(minutes=20)  # a controller that was refused may wait 17 minutes before it tries again
_MILESTONE, _CHANGE, _WARNING, _ROUTINE = range(4)


class _Line(NamedTuple):
    at: datetime
    rank: int  # lines of a lower rank are kept first
    markdown: str


def render_post_mortem(store: Store, extent: Extent, incident: Incident) -> str:
    root, effects = incident.root, _main_effects(incident)
    traces = _traces(store, extent, incident, [root, *effects])
    sections = {
        "Summary": _summary(incident, extent),
        "Impact": _impact(incident, effects),
        "Trigger": _trigger(root),
        "Timeline (UTC)": _timeline(incident, [root, *effects], traces, extent),
        "What ended it": _ending(incident, traces, extent),
    }
    blocks = [f"# Post-mortem draft: {text(root.title)}, {incident.started_at:%Y-%m-%d}"]
    for heading, paragraphs in sections.items():
        blocks += [f"## {heading}", *paragraphs]
    return "\n\n".join(blocks) + "\n"


def _main_effects(incident: Incident) -> list[Finding]:
    """The worst few. One node stands for the others of its zone."""
    nodes = [each for each in incident.folded if each.subject.kind == "Node"]
    others = [each for each in incident.folded if each.subject.kind != "Node"]
    others.sort(key=lambda each: SEVERITIES.index(each.peak_severity))
    return [*sorted(nodes, key=lambda each: each.started_at)[:1], *others][:_MOST_EFFECTS]


def _traces(store: Store, extent: Extent, incident: Incident, findings: Sequence[Finding]) -> list[Trace]:
    """Of each finding's subject, and of the object that the trigger changed, where the repair is likely to be."""
    requests = {target_of(each): request_for(each, extent) for each in findings}
    if trigger := incident.root.trigger:
        own, target = request_for(incident.root, extent), Target(trigger.namespace, trigger.kind, trigger.name)
        requests.setdefault(target, Request(target, own.since, own.until))
    until = min(extent.end, (incident.ended_at or extent.end) + _MARGIN)
    narrowed = [
        replace(each, since=max(each.since, incident.started_at - _MARGIN), until=min(each.until, until))
        for each in requests.values()
    ]
    return [trace for trace in read_traces(store, extent, narrowed) if trace]


def _summary(incident: Incident, extent: Extent) -> Iterator[str]:
    root, start, end = incident.root, incident.started_at, incident.ended_at
    peak = min((each.peak_severity for each in incident.findings), key=SEVERITIES.index)
    ending = f"{moment(end)}, after {span(end - start)}" if end else f"not yet, after {span(extent.end - start)}"
    yield text(root.summary)
    yield _bullets(
        [
            f"Cluster: {code(root.cluster)}",
            f"Severity at its worst: {peak}",
            f"Began: {moment(start)}",
            f"Ended: {ending}",
            f"Finding: {code(root.id)} ({code(root.detector)}, {code(root.cause)})",
        ]
    )


def _impact(incident: Incident, effects: Sequence[Finding]) -> Iterator[str]:
    impact = incident.root.impact
    summary = impact.summary.removesuffix(".") if impact else "no loss of ready pods was measured for this finding"
    yield f"{text(sentence(summary))}."
    if incident.folded:
        yield f"The incident has {count(len(incident.folded), 'more finding')}, on {text(incident.reach)}:"
        rest = len(incident.folded) - len(effects)
        described = [f"{code(each.title)}: {text(str(each.impact or each.summary))}" for each in effects]
        yield _bullets([*described, *([f"and {rest:,} more"] if rest else [])])


def _trigger(root: Finding) -> Iterator[str]:
    if root.trigger is None:
        yield "No recorded change explains it."
    else:
        yield f"At {moment(root.trigger.at)}: {text(str(root.trigger))}."


def _timeline(
    incident: Incident, findings: Sequence[Finding], traces: Sequence[Trace], extent: Extent
) -> Iterator[str]:
    lines = list(dict.fromkeys([*_milestones(incident, findings), *(each for it in traces for each in _story(it))]))
    kept = sorted(_most_telling(lines), key=lambda line: line.at.replace(microsecond=0))
    day = incident.started_at.date()
    yield _bullets(
        [f"{each.at:{'%H:%M:%S' if each.at.date() == day else '%Y-%m-%d %H:%M:%S'}} {each.markdown}" for each in kept]
    )
    if len(lines) > len(kept):
        yield f"{count(len(lines) - len(kept), 'line')} left out, which `kubewake timeline` shows."
    gaps = [
        gap
        for gap in extent.gaps
        if gap.until >= incident.started_at
        and gap.since <= (incident.ended_at or extent.end)
        and not is_unread_optional_kind(gap.kind, gap.reason)
    ]
    if gaps:
        yield f"The recording has {count(len(gaps), 'gap')} in this time, so changes may be missing."


def _milestones(incident: Incident, findings: Sequence[Finding]) -> Iterator[_Line]:
    if trigger := incident.root.trigger:
        yield _Line(trigger.at, _MILESTONE, f"**Trigger:** {text(_clipped(str(trigger)))}")
    for each in findings:
        yield _Line(each.started_at, _MILESTONE, f"**Began:** {code(each.title)}, {text(each.cause)}")
        if each.ended_at:
            yield _Line(each.ended_at, _MILESTONE, f"**Ended:** {code(each.title)}")


def _story(trace: Trace) -> Iterator[_Line]:
    for row in story(trace).iter_rows(named=True):
        if row["source"] == "coverage":
            continue
        rank = _CHANGE if row["what"] == "Changed" else _WARNING if row["warning"] else _ROUTINE
        what = ": ".join(filter(None, [row["what"], _clipped(row["detail"])]))
        times = f" ({repeated})" if (repeated := repetition(row)) else ""
        yield _Line(row["first_at"], rank, f"{code(row['object'])} {text(what + times)}")


def _most_telling(lines: Sequence[_Line]) -> list[_Line]:
    """Keeps their order. Of a rank that does not fit whole, the first and last lines show the onset and the end."""
    kept: set[_Line] = set()
    for rank in sorted({line.rank for line in lines}):
        own, room = sorted(line for line in lines if line.rank == rank), _MOST_LINES - len(kept)
        kept.update(own if len(own) <= room else [*own[: room - room // 3], *own[len(own) - room // 3 :]])
    return [line for line in lines if line in kept]


def _ending(incident: Incident, traces: Sequence[Trace], extent: Extent) -> Iterator[str]:
    root = incident.root
    if root.ended_at is None:
        yield f"It had not ended by {moment(extent.end)}.{' What to do:' if root.fix else ''}"
        for advice, command in map(split_step, root.fix):
            # A command is one line that begins with a program's name, so it cannot close the fence.
            yield f"- {text(advice)}" + (f"\n\n  ```sh\n  {command}\n  ```" if command else "")
        return
    repair, revisits_trigger = _last_change(root, root.ended_at, traces)
    if repair is None:
        yield f"It ended at {moment(root.ended_at)}. No recorded change explains that."
    else:
        lead = "The likely repair came" if revisits_trigger else "The last change before that came"
        yield f"It ended at {moment(root.ended_at)}. {lead} at {moment(repair.at)}: {text(_sentence(repair))}"
    if lasting := [each for each in incident.folded if each.ended_at is None]:
        yield f"Still going on: {text(Incident(root, tuple(lasting)).reach)}."


def _last_change(root: Finding, ended_at: datetime, traces: Sequence[Trace]) -> tuple[Change | None, bool]:
    """The likeliest repair among the changes shortly before the end, and whether it touched what the trigger had."""
    trigger = root.trigger
    blamed = trigger and Target(trigger.namespace, trigger.kind, trigger.name)
    fields = {each.field for each in trigger.changes} if trigger else set()
    # An object's own times have whole seconds, so an end can be dated just before the change that brought it.
    until = ended_at + timedelta(seconds=1)
    since = max(root.started_at, ended_at - _TAKES_EFFECT_WITHIN, trigger.at if trigger else root.started_at)
    candidates = []
    for change in (change for trace in traces for change in trace.edits):
        target = Target(change.namespace, change.kind, change.name)
        if target in (blamed, target_of(root)) and not change.routine and since < change.at <= until:
            same_field = not fields or not change.changes or any(each.field in fields for each in change.changes)
            candidates.append((change, target == blamed and same_field))
    return max(candidates, key=lambda each: (each[1], each[0].at), default=(None, False))


def _sentence(change: Change) -> str:
    what = f"{Target(change.namespace, change.kind, change.name)} was {change.action}"
    who = f" by {change.by}" if change.by else ""
    return what + who + (f": {describe_fields(change.changes)}." if change.changes else ".")


def _clipped(detail: str) -> str:
    return detail if len(detail) <= _LONGEST_DETAIL else f"{detail[:_LONGEST_DETAIL]}…"


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
