"""Prints findings and explanations for a person at a terminal."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from rich.console import Console
from rich.text import Text

from kubewake import Explanation, Gap
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.incidents import Incident, shares_cause
from kubewake.analytics.findings.trigger import Trigger
from kubewake.analytics.findings.wording import count, listing, moment, one_line, span
from kubewake.api.results import Coverage, Findings
from kubewake.cli.output import LONGEST_LINE, console, paragraph, print_command, print_steps
from kubewake.model.kinds import DUMP_COMMAND
from kubewake.model.refusals import is_unread_optional_kind
from kubewake.model.text import alternatives

ONE_LOOK = (
    "One look shows the present, and Events of about the last hour. It cannot show pods that are gone, deletions, or "
    "edits other than those of a pod template. `kubewake run` records these."
)
_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}
_EFFECTS_SHOWN = 3
_GAPS_SHOWN = 5
_ID_SHOWN = 8  # `explain`, `timeline` and `report` take a prefix of an id
_WATCHED_SHOWN = 15


def _heading(screen: Console, left: Text, right: str) -> None:
    room = min(screen.width, LONGEST_LINE) - left.cell_len - len(right)
    screen.print(Text.assemble(left, " " * room if room >= 2 else "\n", (right, "dim")), soft_wrap=True)


def _clock(time: datetime, now: datetime) -> str:
    return f"{time:%H:%M:%S}" if time.date() == now.date() else f"{time:%Y-%m-%d %H:%M:%S}"


def _when(finding: Finding, now: datetime) -> str:
    start = _clock(finding.started_at, now)
    if finding.ended_at:
        peak = f", was {finding.peak_severity}" if finding.peak_severity != finding.severity else ""
        return f"{start}, ended after {span(finding.ended_at - finding.started_at)}{peak}"
    if finding.outlook == "blocked" and (waited := finding.evidence.get("waited_seconds")):
        return f"blocked for {span(timedelta(seconds=waited))}"
    return f"since {start}, ongoing"


def _because(finding: Finding, cause: Finding | None) -> str:
    if cause is None:
        return ""
    relation = "It shares its cause with" if shares_cause(finding, cause) else "Caused by the failure of"
    return f" {relation} {cause.title}."


def _reach(incident: Incident, shown: int) -> str:
    if not incident.folded:
        return ""
    reach = f" This incident has {count(len(incident.folded), 'more finding')}, on {incident.reach}"
    return f"{reach}." if shown == len(incident.folded) else f"{reach}; --format json lists them all."


def print_findings(findings: Findings, most: int | None = None, *, wide: bool = False) -> None:
    """Each incident with its root first; or, with `most`, the first findings in the order given.

    With `wide` nothing is left out.
    """
    screen = console()
    ends = {coverage.cluster: coverage.until for coverage in findings.coverage}
    by_id = {finding.id: finding for finding in findings}

    def show(finding: Finding, more: str = "") -> None:
        title = finding.title if len(ends) == 1 else f"{finding.cluster}: {finding.title}"
        label = (finding.severity.upper(), _STYLES[finding.severity])
        _heading(
            screen,
            Text.assemble(label, f" {one_line(finding.detector)}  ", (one_line(title), "bold")),
            f"{_when(finding, ends[finding.cluster])}  id {finding.id[:_ID_SHOWN]}",
        )
        paragraph(screen, finding.summary + _because(finding, by_id.get(finding.caused_by or "")) + more)
        if trigger := finding.trigger:
            _print_trigger(screen, trigger, finding.title, ends[finding.cluster])
        if finding.impact:
            paragraph(screen, one_line(finding.impact.summary), "Impact   ", " " * 9)
        if wide or finding.severity != "info":
            print_steps(screen, finding.fix)
        screen.print()

    for incident in findings.incidents() if most is None else map(Incident, findings[:most]):
        # A zone's finding names its nodes already.
        effects = [each for each in incident.folded if wide or each.subject.kind != "Node"]
        effects = effects if wide else effects[:_EFFECTS_SHOWN]
        show(incident.root, _reach(incident, len(effects)))
        for effect in effects:
            show(effect)
    _print_watching(screen, findings.watching, len(findings.watching) if wide else _WATCHED_SHOWN, fleet=len(ends) > 1)
    for coverage in findings.coverage:
        young = sum(each.cluster == coverage.cluster for each in findings.watching)
        _print_coverage(screen, coverage, findings.counts(coverage.cluster) | {"being watched": young})


def _print_trigger(screen: Console, trigger: Trigger, subject: str, now: datetime, indent: str = "") -> None:
    label = f"{indent}Trigger  "
    paragraph(screen, f"{_clock(trigger.at, now)}, {trigger.sentence(subject)}", label, " " * len(label))


def _print_watching(screen: Console, watching: Sequence[Finding], most: int, *, fleet: bool) -> None:
    if not watching:
        return
    paragraph(screen, "Watching: amiss at the end of the data, but no incident so far", style="bold")
    for each in watching[:most]:
        paragraph(screen, f"{f'{each.cluster}: ' if fleet else ''}{each.title}: {each.summary}", "  - ", "    ")
        if each.trigger:
            _print_trigger(screen, each.trigger, each.title, each.started_at, indent="    ")
    if len(watching) > most:
        paragraph(screen, f"and {len(watching) - most:,} more, which -o wide lists", "  ")
    screen.print()


def _print_unsettled(screen: Console, coverage: Coverage) -> None:
    if not coverage.unsettled:
        return
    paragraph(screen, "Unsettled: the data shows trouble, but not whether it lasts", style="bold yellow")
    for each in coverage.unsettled:
        title = "/".join(filter(None, [each["namespace"], each["kind"], each["name"]]))
        paragraph(screen, one_line(f"{title}: {each['sign']}"), "  - ", "    ")
    paragraph(screen, "To settle it, paste the whole output of `kubectl describe` for that object.")
    screen.print()


def _print_coverage(screen: Console, coverage: Coverage, counts: dict[str, int]) -> None:
    _print_unsettled(screen, coverage)
    tally = ", ".join(f"{number} {severity}" for severity, number in counts.items() if number)
    tally = tally or ("too little is shown to judge it" if coverage.unsettled else "no findings")
    period = (
        f"from {moment(coverage.since)} to {moment(coverage.until)}"
        if coverage.since < coverage.until and not coverage.one_look
        else f"as of {moment(coverage.until)}"
    )
    where = f", namespace {coverage.only_namespace} only" if coverage.only_namespace else ""
    paragraph(screen, f"Cluster {coverage.cluster}{where}: {tally}, in data {period}.", style="bold")
    if coverage.one_look:
        paragraph(screen, ONE_LOOK)
    if lacking := [
        f"{kind.lower()}s" if kind != "Event" else "Events"
        for kind in ("Pod", "Node", "Event")
        if kind not in coverage.kinds
    ]:
        hidden = f"The data holds no {alternatives(lacking)}, which hides some incidents and causes."
        if coverage.one_look:
            paragraph(screen, hidden)
        else:
            paragraph(screen, f"{hidden} For more, use `kubewake detect --context NAME`, or save a dump:")
            print_command(screen, DUMP_COMMAND)
    for name, error in coverage.failed_detectors.items():
        missing = f"The detector {name} failed, so its findings are missing. This is a bug in kubewake: {error}"
        paragraph(screen, missing, style="bold red")
    refused = [gap for gap in coverage.gaps if coverage.one_look and gap.reason.startswith("forbidden")]
    if refused:
        paragraph(screen, f"You may not list {', '.join(sorted({_stream(gap) for gap in refused}))}.", style="yellow")
    print_gaps(screen, [gap for gap in coverage.gaps if gap not in refused])


def _stream(gap: Gap) -> str:
    return (gap.kind or "all kinds") + (f" in {gap.namespace}" if gap.namespace else "")


def print_gaps(screen: Console, gaps: Sequence[Gap]) -> None:
    if unread := sorted({str(gap.kind) for gap in gaps if is_unread_optional_kind(gap.kind, gap.reason)}):
        text = f"{count(len(unread), 'kind')} could not be read (forbidden, or not served): {', '.join(unread)}."
        paragraph(screen, text, style="yellow")
    gaps = [gap for gap in gaps if not is_unread_optional_kind(gap.kind, gap.reason)]
    if not gaps:
        return
    paragraph(screen, f"Changes may be missing in {count(len(gaps), 'gap')}:", style="yellow")
    for gap in sorted(gaps, key=lambda gap: gap.until)[-_GAPS_SHOWN:]:
        stream = _stream(gap)
        paragraph(
            screen, f"{stream}, {span(gap.until - gap.since)} from {moment(gap.since)}: {gap.reason}", "  - ", "    "
        )
    if len(gaps) > _GAPS_SHOWN:
        paragraph(screen, "For all:", "  ")
        print_command(screen, "kubewake sql \"from coverage where type = 'gap'\"", "    ")


def print_explanation(explanation: Explanation) -> None:
    screen = console()
    style = _STYLES["critical" if explanation.outlook == "blocked" else "warning" if explanation.cause else "info"]
    verdict = explanation.outlook if explanation.state == "waiting" and explanation.outlook else explanation.state
    title = one_line(explanation.title)
    cause = f" {explanation.cause}" if explanation.cause else ""
    _heading(
        screen,
        Text.assemble((verdict.upper().replace("_", " "), style), f"{cause}  ", (title, "bold")),
        f"at {moment(explanation.at)}",
    )
    paragraph(screen, explanation.summary)
    if explanation.trigger:
        _print_trigger(screen, explanation.trigger, "", explanation.at)
    print_steps(screen, explanation.fix)
    if explanation.nodes:
        screen.print("\nNodes that refuse it", style="bold")
        for group in explanation.nodes:
            paragraph(screen, f"{group.detail}: {listing(group.nodes, 6)}", f"{len(group.nodes):>5}  ", " " * 7)
    if explanation.not_judged:
        screen.print("\nNot judged", style="bold")
        for limit in explanation.not_judged:
            paragraph(screen, limit, "  - ", "    ")
