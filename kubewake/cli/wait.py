"""`kubewake wait`."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from kubewake.cli.options import ContextOption, Format, FormatOption, KubeconfigOption
from kubewake.cli.source import cleanup_on_termination
from kubewake.model.errors import InputError
from kubewake.model.times import parse_duration

if TYPE_CHECKING:
    from kubewake.model.subjects import Target
    from kubewake.service.wait import Outcome
    from kubewake.service.wait_progress import Progress

_EXIT_STATUS = {"failed": 1, "timeout": 3}
_REST_OF_AN_APPLY = timedelta(seconds=5)  # a later document of the same apply may be the edit that is needed


def wait(
    invocation: Context,
    pod: Annotated[
        str | None, Argument(metavar="OBJECT", help="A pod, Deployment, StatefulSet, DaemonSet, Job or Tekton run.")
    ] = None,
    more: Annotated[list[str] | None, Argument(metavar="NAME", help="Names after a kind, or further objects.")] = None,
    selector: Annotated[
        str | None,
        Option(
            "--selector",
            "-l",
            metavar="LABELS",
            help="Wait for the workloads that have these labels, or whose pods do.",
        ),
    ] = None,
    timeout: Annotated[str, Option(metavar="DURATION", help="Exit 3 if the wait is not over by then.")] = "1h",
    grace: Annotated[
        str,
        Option(
            metavar="DURATION",
            help="How long a dead end must hold before the wait fails. "
            "If this is not given, a workload's fault that only an edit can mend gets 5s.",
        ),
    ] = "1m",
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Default: that of the context.")
    ] = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Wait for a rollout, a run or a pod: exit 0 when it is done, 1 with the cause once it cannot be, 3 at the timeout.

    What is only queued or slow is waited for. Needs no lake.

    Example: kubewake wait deploy/web -n shop --timeout 10m

    Example: kubewake wait ci/runner-7xk2p --timeout 2h
    """
    import asyncio

    from kubewake.service.logs import configure_logs
    from kubewake.service.wait import wait_for
    from kubewake.service.wait_follow import Grace
    from kubewake.service.wait_subjects import parse_selection

    patience, held_for = parse_duration(timeout), parse_duration(grace)
    if patience <= timedelta(0):
        raise InputError("--timeout must be longer than 0")
    selection = parse_selection([] if pod is None else [pod, *(more or ())], selector, namespace)
    grace_source = invocation.get_parameter_source("grace")
    is_grace_given = grace_source is not None and grace_source.name != "DEFAULT"
    configure_logs("error")
    began = time.monotonic()
    with cleanup_on_termination():
        outcomes = asyncio.run(
            wait_for(
                selection,
                kubeconfig=kubeconfig,
                context=context,
                patience=patience,
                grace=Grace(held_for, held_for if is_grace_given else _REST_OF_AN_APPLY),
                report=_print_progress,
            )
        )
    _print_result(outcomes, round(time.monotonic() - began), output)
    raise Exit(_EXIT_STATUS.get(outcomes[0].progress.result or "", 0))


def _print_progress(target: "Target | None", progress: "Progress") -> None:
    from kubewake.cli.output import note

    about = f"{target.kind}/{target.name}: " if target else ""
    cause = f" ({progress.cause})" if progress.cause else ""
    note(f"{about}{progress.outlook or 'waiting'}{cause}: {' '.join(progress.summary.split())}")


def _row(outcome: "Outcome", seconds: int) -> dict[str, Any]:
    (namespace, kind, name), progress = outcome
    return {
        "namespace": namespace,
        "pod": name if kind == "Pod" else progress.pod,
        "result": progress.result or "unfinished",
        "node": progress.node,
        "cause": progress.cause,
        "outlook": progress.outlook,
        "waited_seconds": seconds,
        "summary": progress.summary,
        "fix": list(progress.fix),
        "kind": kind or None,
        "name": name,
        "trigger": progress.trigger and progress.trigger.to_dict(),
    }


def _print_result(outcomes: list["Outcome"], seconds: int, output: Format) -> None:
    from kubewake.cli.output import console, paragraph, print_document, print_records, print_steps

    rows = [_row(each, seconds) for each in outcomes]
    if output.is_document:
        print_document(rows[0] | {"objects": rows}, output)
    elif output is Format.csv:
        print_records(rows, output)
    else:
        screen = console()
        for (target, progress), row in zip(outcomes, rows, strict=True):
            verdict = " ".join(filter(None, [row["result"].upper().replace("_", " "), progress.cause]))
            title = str(target._replace(kind="") if target.kind == "Pod" else target)
            paragraph(screen, f"{verdict}  {title}  after {seconds}s", style="bold")
            paragraph(screen, progress.summary)
            if trigger := progress.trigger:
                paragraph(screen, f"{trigger.at:%Y-%m-%d %H:%M:%S}, {trigger.sentence(title)}", "Trigger  ", " " * 9)
            print_steps(screen, progress.fix)
