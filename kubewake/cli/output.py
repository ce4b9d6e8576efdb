"""Prints text, and rows as a table, JSON or CSV. Whatever a cluster or a file said stays text."""

import json
import math
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from kubewake.analytics.findings.wording import split_step
from kubewake.cli.invocation import as_invoked
from kubewake.cli.options import Format
from kubewake.model.plain import NUMBERS, cell_text, plain, write_csv
from kubewake.model.text import printable

LONGEST_LINE = 120  # prose is hard to read when it is wider

_QUOTED = re.compile("`[^`]+`")
_NARROWEST_COLUMN = 12
_UNLIMITED = 10**6


def console(*, wide: bool = False) -> Console:
    # A pipe has no width, and rich would assume 80 columns.
    width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else 120
    return Console(markup=False, highlight=False, emoji=False, width=_UNLIMITED if wide else width)


def note(message: str) -> None:
    """A word to the person, kept out of the data on stdout."""
    print(printable(as_invoked(message)), file=sys.stderr)


def paragraph(screen: Console, text: str, first: str = "", rest: str = "", style: str = "") -> None:
    width = min(screen.width, LONGEST_LINE)
    # Spaces in backquotes are hidden from the wrapping, so that a quoted command stays on one line and can be pasted.
    whole = _QUOTED.sub(lambda quoted: as_invoked(quoted[0]).replace(" ", "\0"), printable(text))
    wrapped = textwrap.fill(
        whole,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    screen.print(Text(wrapped.replace("\0", " "), style), soft_wrap=True)


def print_steps(screen: Console, fix: Sequence[str]) -> None:
    for step in fix:
        advice, command = split_step(step)
        paragraph(screen, advice, "  - ", "    ")
        if command:
            print_command(screen, command, "      ")


def print_command(screen: Console, command: str, indent: str = "  ") -> None:
    """On a line of its own and never wrapped, so that it can be pasted."""
    screen.print(Text(indent + as_invoked(command), "cyan"), soft_wrap=True)


def print_json(document: Any) -> None:
    # With `indent`, the standard encoder is five times slower. Unlike msgspec's, it escapes all that is not ASCII.
    print(msgspec.json.format(json.dumps(plain(document)), indent=2))


def print_document(document: Any, output: Format) -> None:
    """As YAML if that was asked for, or else as JSON."""
    if output is Format.yaml:
        import yaml

        print(yaml.safe_dump(plain(document), sort_keys=False, width=math.inf), end="")
    else:
        print_json(document)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], output: Format) -> None:
    if output.is_document:
        print_document([dict(zip(columns, row, strict=True)) for row in rows], output)
    elif output is Format.csv:
        write_csv(sys.stdout, columns, rows)
    else:
        _print_table(console(wide=output is Format.wide), columns, list(rows))


def print_records(records: Sequence[Mapping[str, Any]], output: Format, columns: Sequence[str] = ()) -> None:
    columns = columns or list(dict.fromkeys(key for record in records for key in record))
    print_rows(columns, ([record.get(column) for column in columns] for record in records), output)


def _print_table(screen: Console, columns: Sequence[str], rows: list[Sequence[Any]]) -> None:
    cells = [[printable(cell_text(value)) for value in row] for row in rows]
    widths = [max(len(text) for text in column) for column in zip(columns, *cells, strict=True)]
    least = [max(len(name), min(width, _NARROWEST_COLUMN)) for name, width in zip(columns, widths, strict=True)]
    if sum(least) + 2 * (len(least) - 1) > screen.width:
        # Too wide to read across, so each row is read down.
        label_width = max(map(len, columns))
        for row in cells:
            for name, text in zip(columns, row, strict=True):
                screen.print(Text.assemble((printable(name).ljust(label_width), "bold"), "  ", text), soft_wrap=True)
            screen.print()
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], NUMBERS) and not isinstance(row[index], bool) for row in rows)
        justify: JustifyMethod = "right" if numeric else "left"
        # A column that fits whole is never folded to make room for a longer one.
        whole = widths[index] == least[index]
        table.add_column(Text(printable(name)), justify=justify, overflow="fold", min_width=least[index], no_wrap=whole)
    for row in cells:
        table.add_row(*map(Text, row))
    with screen.capture() as drawn:
        screen.print(table)
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")
