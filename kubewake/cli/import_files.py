"""`kubewake import`, and the same import for commands that take files in place of a lake."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import kubewake
from kubewake.cli.options import DEFAULT_LAKE, ConfigOption, Format, FormatOption, KindsOption, LakeOption
from kubewake.model.errors import InputError
from kubewake.model.text import printable
from kubewake.model.times import rfc3339

if TYPE_CHECKING:
    from kubewake import ImportSummary, Lake

CapturedAtOption = Annotated[
    str | None,
    Option("--captured-at", metavar="TIME", help="When the files were saved. Ages such as 7m count back from it."),
]
_QUIET_BYTES = 1_000_000  # below this, only the start of the program takes time
_QUIET_SECONDS = 2
_LOG_SECONDS = 15
_ONLY_MANIFESTS = (
    "there is nothing to judge: a manifest has no status, so it does not show what happened; "
    "paste the output of `kubectl get pods` and `kubectl describe pod NAME` too"
)


def import_files(
    paths: Annotated[list[str], Argument(metavar="PATH", help="Files, folders or archives; - is standard input.")],
    lake: LakeOption = DEFAULT_LAKE,
    cluster: Annotated[
        str | None,
        Option(
            "--cluster",
            envvar="KUBEWAKE_CLUSTER",
            metavar="NAME",
            help="The name to store this cluster under. Default: an exporter's clusterName, or `default`.",
        ),
    ] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="The namespace of records that name none.")
    ] = None,
    captured_at: CapturedAtOption = None,
    kind: KindsOption = None,
    config: ConfigOption = None,
    strict: Annotated[bool, Option("--strict", help="Stop at the first bad record, and store nothing.")] = False,
    output: FormatOption = Format.table,
) -> None:
    """Load kubectl output, dumps, exporter archives and audit logs into a lake, which is made if need be.

    Example: kubewake import dump.json must-gather.tar.gz --lake lake
    """
    from kubewake.cli.output import print_document, print_rows
    from kubewake.service.configured_kinds import configured_kinds

    with _progress() as progress:
        summary = kubewake.import_files(
            paths,
            lake,
            cluster=cluster,
            namespace=namespace,
            captured_at=captured_at,
            strict=strict,
            progress=progress,
            kinds=configured_kinds(kind, config),
        )
    _print_problems(summary)
    if output is Format.json:
        print(json.dumps(vars(summary), indent=2, default=rfc3339))
    elif output is Format.yaml:
        print_document(vars(summary), output)
    elif output is Format.csv:
        print_rows(("outcome", "kind", "records"), _csv_rows(summary), output)
    else:
        print(printable("\n".join(_summary_lines(summary))))


@contextmanager
def opened_files(
    paths: Sequence[str], cluster: str | None, namespace: str | None, captured_at: str | None, kinds: Sequence[str]
) -> Iterator["Lake"]:
    """The files as a temporary lake. It prints only to stderr."""
    with ExitStack() as stack:
        with _progress() as progress:
            opened, summary = stack.enter_context(
                kubewake.open_files(
                    paths, cluster=cluster, namespace=namespace, captured_at=captured_at, progress=progress, kinds=kinds
                )
            )
        _print_problems(summary)
        print(printable("\n".join(_summary_lines(summary))), file=sys.stderr)
        if summary.manifests == summary.read.total() and not opened.detect():
            raise InputError(_ONLY_MANIFESTS)
        yield opened


def _print_problems(summary: "ImportSummary") -> None:
    unlisted = summary.bad_records - len(summary.problems)
    more = [f"and {unlisted:,} more bad records"] if unlisted else []
    for line in [*summary.problems, *more, *summary.notices]:
        print(f"kubewake: {printable(' '.join(line.splitlines()))}", file=sys.stderr)


@contextmanager
def _progress() -> Iterator[Callable[[int, int | None], None]]:
    """Silent for a short import. A terminal gets one line that is redrawn; a log gets a line now and then."""
    terminal, due, shown = sys.stderr.isatty(), time.monotonic() + _QUIET_SECONDS, False

    def show(done: int, total: int | None) -> None:
        nonlocal due, shown
        if time.monotonic() >= due and (total is None or total >= _QUIET_BYTES):
            due, shown = time.monotonic() + (0.2 if terminal else _LOG_SECONDS), True
            share = f" of {total / 1e6:,.0f} MB ({min(done / total, 1):.0%})" if total else " MB"
            print(f"Reading: {done / 1e6:,.0f}{share}", end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown and terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def _summary_lines(summary: "ImportSummary") -> Iterator[str]:
    yield f"Read {_count(summary.read.total(), 'record')} from {_count(summary.files, 'file')}: {_tally(summary.read)}."
    if summary.since and summary.until:
        since, until = (rfc3339(each.replace(microsecond=0)) for each in (summary.since, summary.until))
        span = f"at {until}" if since == until else f"from {since} to {until}"
        noun = "cluster" if len(summary.clusters) == 1 else "clusters"
        yield f"They show {noun} {', '.join(summary.clusters)} {span}."
    for outcome, blocks in (("Read", summary.blocks_read), ("Not read", summary.blocks_not_read)):
        for file, own in groupby((each.rpartition(": ") for each in blocks), key=lambda each: each[0]):
            yield f"{outcome} in {file}: {', '.join(block for *_, block in own)}."
    if summary.already_there:
        yield f"Already in the lake: {_count(summary.already_there, 'record')}."
    if summary.misdated:
        yield f"Corrected the time of {_count(summary.misdated, 'record')} whose own cannot be true."
    if summary.skipped:
        yield f"Skipped {_count(summary.skipped.total(), 'record')} of other sorts: {_tally(summary.skipped)}."
    if summary.files_passed_over:
        yield f"Passed over {_count(summary.files_passed_over, 'file')} with nothing to import."
    if summary.bad_records:
        yield f"Could not read {_count(summary.bad_records, 'record')}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _tally(counts: Counter[str]) -> str:
    parts = [f"{name} {number:,}" for name, number in counts.most_common(14)]
    return ", ".join(parts) + (" and others" if len(counts) > len(parts) else "")


def _csv_rows(summary: "ImportSummary") -> Iterator[tuple[str, str, int]]:
    yield from (("read", kind, number) for kind, number in summary.read.most_common())
    yield from (("skipped", what, number) for what, number in summary.skipped.most_common())
    yield "already_there", "", summary.already_there
    yield "bad", "", summary.bad_records
    if summary.misdated:
        yield "misdated", "", summary.misdated
