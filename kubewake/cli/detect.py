"""`kubewake detect`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from kubewake.cli.import_files import CapturedAtOption
from kubewake.cli.options import (
    DEFAULT_LAKE,
    AtOption,
    ClusterFilter,
    ConfigOption,
    FileNamespaceOption,
    Format,
    FormatOption,
    LakeOption,
    SinceOption,
    UntilOption,
)
from kubewake.cli.sources import lake_or_files
from kubewake.model.errors import InputError, ServiceError

if TYPE_CHECKING:
    from kubewake import Findings


class Severity(StrEnum):
    critical = "critical"
    warning = "warning"
    info = "info"


def detect(
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Judge these files or folders instead of a lake.")
    ] = None,
    lake: LakeOption = DEFAULT_LAKE,
    cluster: ClusterFilter = None,
    since: SinceOption = None,
    until: UntilOption = None,
    at: AtOption = None,
    config: ConfigOption = None,
    detector: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A detector of your own, as a .sql or .py file; repeatable.")
    ] = None,
    fail_on: Annotated[Severity | None, Option(help="Exit 1 if a finding is this severe or worse.")] = None,
    namespace: FileNamespaceOption = None,
    captured_at: CapturedAtOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Find incidents, and say why they happened and what to change.

    Example: kubewake detect --since 2h --fail-on critical
    """
    if namespace and not paths:
        raise InputError(
            "-n names the namespace of a file that does not show it; to hide namespaces, mute them in --config"
        )
    with lake_or_files(lake, paths, cluster, namespace, captured_at) as opened:
        findings = opened.detect(since=since, until=until, at=at, config=config, detectors=detector or ())
    if not findings.coverage:
        empty = f"{opened.path} holds no data {'for that time' if since or at else 'yet'}, so there is nothing to judge"
        raise ServiceError(empty) if fail_on else InputError(empty)
    print_result(findings, output)
    if fail_on and any(finding.is_at_least(fail_on.value) for finding in findings):
        raise Exit(1)


def print_result(findings: "Findings", output: Format) -> None:
    from kubewake.cli.output import print_json, print_records
    from kubewake.cli.prose import print_findings

    if output is Format.json:
        print_json(findings.to_dict())
    elif output is Format.csv:
        from kubewake import Finding

        rows = [each.to_dict() | {"subject": "/".join(each.subject), "fix": "\n".join(each.fix)} for each in findings]
        print_records(rows, output, list(Finding.__dataclass_fields__))
    else:
        print_findings(findings)
