"""`kubewake report`."""

from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubewake.cli.options import ConfigOption, Format, SinceOption, UntilOption
from kubewake.cli.source import Source, reads
from kubewake.cli.subjects import warn_of_unknown_namespace
from kubewake.model.errors import InputError
from kubewake.model.text import printable
from kubewake.model.times import resolve

if TYPE_CHECKING:
    from kubewake import Findings

_DEFAULT = Path("kubewake-report.html")
_MOST_NAMED = 10
_SHORTEST_REVIEWED = timedelta(days=2)


class ReportFormat(StrEnum):
    html = "html"
    markdown = "markdown"


@reads()
def report(
    source: Source,
    context: Context,
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="[ID] PATH", help="A finding's id, for its incident alone. Files or folders, instead of a lake."
        ),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write it.")] = _DEFAULT,
    since: SinceOption = None,
    until: UntilOption = None,
    config: ConfigOption = None,
    form: Annotated[
        ReportFormat,
        Option("--format", help="markdown: a post-mortem draft or the review, printed unless -o is given."),
    ] = ReportFormat.html,
    review: Annotated[
        bool | None,
        Option(
            "--review/--no-review",
            show_default=False,
            help="Compare the period with the one before. By default, when --since is two days or more.",
        ),
    ] = None,
    team_label: Annotated[
        str | None,
        Option(metavar="KEY", help="Group the review by this label of workloads or namespaces, not by namespace."),
    ] = None,
) -> None:
    """Write the findings as one HTML page that opens offline, or one incident as a post-mortem draft.

    With --since 7d, the page opens with a review of the week against the week before.

    Example: kubewake report --since 24h -o post-mortem.html
    """
    from kubewake.analytics.findings.wording import count
    from kubewake.api.finding_ids import is_id
    from kubewake.api.review import check_team_label
    from kubewake.cli.output import note

    named_by = context.get_parameter_source("output")
    to_file = form == ReportFormat.html or (named_by is not None and named_by.name != "DEFAULT")
    if str(output) in (*Format, *ReportFormat):
        note(f"For report, -o names the file to write, here ./{output}. Its format is chosen with --format.")
    if to_file and (output.is_dir() or not output.parent.is_dir()):  # before the work, which can take minutes
        raise InputError(f"cannot write {output}: {'it is a folder' if output.is_dir() else 'there is no such folder'}")
    files = list(paths or ())
    id_ = files.pop(0) if files and is_id(files[0]) and not Path(files[0]).exists() else None
    check_team_label(team_label)
    if team_label and review is False:
        raise InputError("--team-label is for the review, which --no-review leaves out")
    if review or team_label:
        if id_:
            raise InputError("a review is about a period, so it takes no finding's id")
        review, since = True, since or "7d"
    with source.open(files, config=config) as opened:
        if id_:
            findings = opened.incident(id_, since=since, until=until, config=config)
        else:
            findings = opened.detect(since=since, until=until, config=config)
        if source.namespace:
            findings = findings.in_namespace(source.namespace)
            if not findings:
                warn_of_unknown_namespace(opened, source.namespace)
        reviewed = None
        if since and (review or (review is None and not id_ and _is_long(findings, since))):
            reviewed = opened.review(
                since=since,
                until=until,
                team_label=team_label,
                namespace=source.namespace,
                config=config,
                findings=findings,
            )
        if form == ReportFormat.html:
            opened.report(output, findings, reviewed)
            print(printable(f"Wrote {'the review and ' * bool(reviewed)}{count(len(findings), 'finding')} to {output}"))
            return
        if not reviewed:
            _require_one_incident(findings)
        draft = reviewed.to_markdown() if reviewed else opened.post_mortem(findings)
    if not to_file:
        print(draft, end="")
        return
    try:
        output.write_text(draft, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    print(printable(f"Wrote {'the review' if reviewed else 'a post-mortem draft'} to {output}"))


def _is_long(findings: "Findings", since: str) -> bool:
    end = max((each.until for each in findings.coverage), default=None)
    return end is not None and end - resolve(since, lambda: end) >= _SHORTEST_REVIEWED


def _require_one_incident(findings: "Findings") -> None:
    incidents = findings.incidents()
    if len(incidents) > 1:
        named = ", ".join(f"{each.id} ({each.root.title})" for each in incidents[:_MOST_NAMED])
        raise InputError(
            f"a post-mortem is about one incident, so give its id. Of {len(incidents):,}, the worst: {named}"
        )
