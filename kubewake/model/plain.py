"""Turns values and rows into JSON's types or CSV, the same way for every surface."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TextIO

from kubewake.model.text import spreadsheet_cell
from kubewake.model.times import rfc3339

NUMBERS = int | float | Decimal


def plain(value: Any) -> Any:
    """The value in JSON's types."""
    if value is None or type(value) in (str, int, bool):  # first, since nearly every value is one of these
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, datetime):
        return rfc3339(value) if value.tzinfo else value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, date) or not isinstance(value, str | int | float | None):
        return str(value)
    return value


def cell_text(value: Any) -> str:
    simple = plain(value)
    return "" if simple is None else simple if isinstance(simple, str) else json.dumps(simple, ensure_ascii=False)


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """No cell is a formula to a spreadsheet."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(spreadsheet_cell, columns))
    for row in rows:
        writer.writerow(
            cell_text(value) if isinstance(value, NUMBERS) else spreadsheet_cell(cell_text(value)) for value in row
        )
