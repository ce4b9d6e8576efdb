"""The ready-made queries. Each file opens with its question, and then a comment for each parameter:

    -- $node!: required
    -- $rows = 20: has a default, and is a whole number
    -- $namespace: optional text

`$since`, `$until` and `$time` are times, which the caller resolves against the end of the data. `$before` is the
start of the period of the same length that ends at `$since`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from kubewake import sql
from kubewake.analytics.history.shards import DAWN
from kubewake.model.errors import InputError
from kubewake.model.times import rfc3339

_PARAMETER = re.compile(r"^-- \$(\w+)(!?)(?: = (\d+))?: (.*)$", re.MULTILINE)


class Parameter(NamedTuple):
    name: str
    required: bool
    default: int | None
    meaning: str

    def __str__(self) -> str:
        """As it is typed on the command line."""
        usage = f"{self.name}={'…' if self.default is None else self.default}"
        return usage if self.required else f"[{usage}]"


@dataclass(frozen=True)
class Query:
    """A ready-made query. `text` is its SQL."""

    name: str
    question: str
    parameters: list[Parameter]
    text: str


def ready_made(
    name: str, since: Any, until: Any, params: Mapping[str, Any], as_time: Callable[[Any], datetime | None]
) -> tuple[str, dict[str, Any], datetime | None, datetime | None]:
    """A ready-made query's SQL, the values of its parameters, and the time whose files it needs."""
    query = find_query(name)
    values = bind(query, params)
    end = as_time(values.get("time") or until or timedelta(0))
    assert end is not None
    # A query about one moment reads only that day's files, and those of its `minutes` before it.
    length = timedelta(minutes=values.get("minutes", 0)) if "time" in values else timedelta(days=1)
    start = as_time(since) or end - length
    if start > end:
        raise InputError(f"since ({rfc3339(start)}) is after until ({rfc3339(end)})")
    times = {"since": start, "until": end, "time": end}
    if "$before" in query.text:
        start = times["before"] = start - min(end - start, start - DAWN)
    values |= {key: time for key, time in times.items() if f"${key}" in query.text}
    return query.text, values, start, end


def bind(query: Query, given: Mapping[str, Any]) -> dict[str, Any]:
    """A checked value for each of the query's parameters."""
    names = [parameter.name for parameter in query.parameters]
    if unknown := sorted(given.keys() - names):
        raise InputError(f"{query.name} has no parameter {unknown[0]}; it has {', '.join(names) or 'none'}")
    return {parameter.name: _value(query, parameter, given.get(parameter.name)) for parameter in query.parameters}


def _value(query: Query, parameter: Parameter, value: Any) -> Any:
    if value is None:
        if parameter.required:
            raise InputError(f"{query.name} needs the parameter {parameter.name}: {parameter.meaning}")
        return parameter.default
    if parameter.default is None:
        return value
    if not re.fullmatch("[0-9]{1,9}", str(value)):
        raise InputError(f"{parameter.name} must be a whole number, not {value!r}")
    return int(value)


@cache
def queries() -> dict[str, Query]:
    return {name: _parse(name, sql.read(f"queries/{name}")) for name in sql.names_in("queries")}


def find_query(name: str) -> Query:
    if name not in queries():
        near = get_close_matches(name, queries(), n=1)
        advice = f"did you mean {near[0]}?" if near else "`kubewake sql --list` shows them"
        raise InputError(f"there is no ready-made query named {name}; {advice}")
    return queries()[name]


def view_descriptions() -> dict[str, str]:
    """What each view and macro holds, by name."""
    glossary = sql.glossary()
    return {**glossary["views"], **{f"{name}(t)": text for name, text in glossary["macros"].items()}}


def view_query(
    view: str, namespace: str | None, since: datetime | None, until: datetime | None
) -> tuple[str, list[Any]]:
    """The SQL and parameters for the rows of one of our views whose time span overlaps the given one."""
    begins, ends = ("first_at", "last_at") if view == "events" else ("created_at", "removed_at")
    filters = {
        "namespace = ?": namespace,
        f"coalesce({ends} >= ?, true)": since,
        f"coalesce({begins} <= ?, true)": until,
    }
    given = {condition: value for condition, value in filters.items() if value}
    where = " and ".join(given) or "true"
    return f"select * exclude (object) from {view} where {where} order by {begins}, uid", list(given.values())


def _parse(name: str, text: str) -> Query:
    parameters = [
        Parameter(word, bool(required), int(default) if default else None, meaning)
        for word, required, default, meaning in _PARAMETER.findall(text)
    ]
    return Query(name, text.partition("\n")[0].removeprefix("-- "), parameters, text)
