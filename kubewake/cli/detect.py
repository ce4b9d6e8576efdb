"""`kubewake detect`."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from kubewake.cli import alert_options as alerting
from kubewake.cli import service_options
from kubewake.cli.alert_options import Severity
from kubewake.cli.options import (
    AtOption,
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    UntilOption,
)
from kubewake.cli.output import note
from kubewake.cli.source import PathsArgument, Source, reads
from kubewake.cli.subjects import warn_of_unknown_namespace
from kubewake.model.errors import InputError, ServiceError

if TYPE_CHECKING:
    from kubewake import Findings
    from kubewake.service.follow import Following

_NOT_WITH_FOLLOW = (
    *("paths", "since", "until", "at", "fail_on", "namespace", "captured_at", "output", "dask"),
    *("live", "kube_context", "kubeconfig"),
)
_ONLY_WITH_FOLLOW = (
    "alertmanager",
    "slack",
    "webhook",
    "alert_on",
    "resolve_after",
    "interval",
    "listen",
    "log_level",
    "external_url",
)


@reads()
def detect(
    source: Source,
    context: Context,
    paths: PathsArgument = None,
    since: SinceOption = None,
    until: UntilOption = None,
    at: AtOption = None,
    config: ConfigOption = None,
    detector: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A detector of your own, as a .sql or .py file; repeatable.")
    ] = None,
    fail_on: Annotated[Severity | None, Option(help="Exit 1 if a finding is this severe or worse.")] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Share the clusters and days among this Dask scheduler's workers.")
    ] = None,
    output: FormatOption = Format.table,
    follow: Annotated[
        bool, Option("--follow", help="Go on as the lake grows: store findings and send alerts, until stopped.")
    ] = False,
    alertmanager: alerting.AlertmanagerOption = None,
    slack: alerting.SlackOption = None,
    webhook: alerting.WebhookOption = None,
    alert_on: alerting.AlertOnOption = alerting.Severity.warning,
    resolve_after: alerting.ResolveAfterOption = alerting.DEFAULT_RESOLVE_AFTER,
    interval: alerting.IntervalOption = alerting.DEFAULT_INTERVAL,
    external_url: alerting.ExternalUrlOption = None,
    listen: service_options.ListenOption = service_options.DEFAULT_LISTEN,
    log_level: service_options.LogLevelOption = service_options.LogLevel.info,
) -> None:
    """Find incidents, and say why they happened and what to change.

    Example: kubewake detect --context prod -n shop

    Example: kubewake detect --since 2h --fail-on critical
    """
    from kubewake.api.dask import dask_executor

    _refuse_flags_of_other_mode(context, follow)
    if follow:
        from kubewake.service.settings import parse_following

        following = parse_following(
            config=config,
            alertmanager=alertmanager,
            slack=slack,
            webhook=webhook,
            alert_on=alert_on.value,
            resolve_after=resolve_after,
            interval=interval,
            external_url=external_url,
            detectors=detector or (),
        )
        _follow(source.lake, source.cluster, following, listen, log_level)
        return
    if dask is not None and (paths or source.is_live()):
        raise InputError("--dask needs a lake that its workers can read; store the data in one first")
    with (
        source.open(paths, config=config) as opened,
        nullcontext() if dask is None else dask_executor(dask) as executor,
    ):
        findings = opened.detect(
            since=since, until=until, at=at, config=config, detectors=detector or (), executor=executor
        )
        if source.namespace:
            findings = findings.in_namespace(source.namespace)
            if not findings and not findings.watching:
                warn_of_unknown_namespace(opened, source.namespace)
    if not findings.coverage:
        empty = f"{opened.path} holds no data {'for that time' if since or at else 'yet'}, so there is nothing to judge"
        raise ServiceError(empty) if fail_on else InputError(empty)
    print_result(findings, output)
    if fail_on and any(finding.is_at_least(fail_on.value) for finding in findings):
        raise Exit(1)
    if failed := sorted({name for each in findings.coverage for name in each.failed_detectors}):
        missing = f"the findings of {', '.join(failed)} are missing, because of a bug in kubewake"
        if fail_on:
            raise ServiceError(f"--fail-on cannot be judged: {missing}")
        note(f"warning: {missing}")


def _refuse_flags_of_other_mode(context: Context, follow: bool) -> None:
    """Checks flags but not environment variables, so that a plain `detect` works inside a `--follow` pod."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if (
            parameter.name in (_NOT_WITH_FOLLOW if follow else _ONLY_WITH_FOLLOW)
            and source
            and source.name == "COMMANDLINE"
        ):
            name = "a PATH" if parameter.name == "paths" else parameter.opts[0]
            raise InputError(f"--follow does not take {name}" if follow else f"{name} needs --follow")


def _follow(lake: str, cluster: str | None, following: "Following", listen: str, log_level: str) -> None:
    from kubewake.service.follow import follow_lake
    from kubewake.service.process import serve
    from kubewake.service.settings import store_to_follow

    store = store_to_follow(lake, cluster)
    serve(partial(follow_lake, store=store, following=following, cluster=cluster), listen=listen, log_level=log_level)


def print_result(findings: "Findings", output: Format) -> None:
    from kubewake.cli.output import print_document, print_records
    from kubewake.cli.prose import print_findings

    if output.is_document:
        print_document(findings.to_dict(), output)
    elif output is Format.csv:
        from kubewake import Finding

        rows = [each.to_dict() | {"subject": "/".join(each.subject), "fix": "\n".join(each.fix)} for each in findings]
        rows = [row | {"trigger": each.trigger_text} for row, each in zip(rows, findings, strict=True)]
        print_records(rows, output, list(Finding.__dataclass_fields__))
    else:
        print_findings(findings, wide=output is Format.wide)
