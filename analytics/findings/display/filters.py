"""The filters of our templates. Each one that returns markup escapes the text that it was given."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from markupsafe import Markup, escape

from kubewake.analytics.findings.wording import count, listing, moment, one_line, span, split_step
from kubewake.model.refusals import is_unread_optional_kind
from kubewake.model.text import printable
from kubewake.model.times import rfc3339

_LONGEST_TEXT = 3000  # an Event's message can have 64 kB
_MOST_FACTS = 30
_MOST_ITEMS = 12
# `base.js` writes the same forms in local time.
_TIME_FORMS = {"full": "%Y-%m-%d %H:%M:%SZ", "date": "%b %d %H:%M:%S", "day": "%b %d %H:%M"}
_TIME_FORMS |= {"minute": "%H:%M", "second": "%H:%M:%S"}
_SPELLINGS = {each.lower(): each for each in ("API", "NoExecute", "OOM", "PID", "PVC")}
_MOMENT = re.compile(r"\b[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\dZ")


def shown(value: Any) -> Any:
    """Applied to everything that a template prints."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}… (cut short)")


def whole(text: str) -> Markup:
    """The text at any length, for what must not be cut, such as a query or an address."""
    return escape(printable(text))


def clock(time: datetime, form: str = "full") -> str:
    return time.astimezone(UTC).strftime(_TIME_FORMS[form])


def stamp(time: datetime, up: bool = False) -> str:
    """The time in whole seconds, for an address or a form."""
    return rfc3339((time + timedelta(microseconds=999_999 if up else 0)).replace(microsecond=0))


def time_element(time: datetime, form: str = "full") -> Markup:
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(rfc3339(time), form, clock(time, form))


def with_times(text: str) -> Markup:
    """The text with each time that `moment` wrote as an element, so that a page can show it in local time."""

    def element(match: re.Match[str]) -> str:
        return f'<time datetime="{match[0].replace(" ", "T")}" data-form="full">{match[0]}</time>'

    return Markup(_MOMENT.sub(element, str(escape(shown(text)))))


def with_code(text: str) -> Markup:
    """Our own prose, in which backticks enclose code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def words(name: str) -> str:
    """A name such as `oom_killed` as prose."""
    return " ".join(_SPELLINGS.get(word, word) for word in name.split("_"))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def arguments(command: str) -> Markup:
    """Each word in an element, since a browser would otherwise wrap `--force` into `--` and `force`."""
    return Markup(" ").join(Markup("<span>{}</span>").format(word) for word in printable(command).split(" "))


def breakable(path: str) -> Markup:
    """A field's path, which may wrap after its dots."""
    return Markup(".<wbr>").join(shown(path).split("."))


def step(text: str) -> tuple[str, str, str]:
    """The advice, its warning and its command. A command that `shown` would cut short is not offered for pasting."""
    advice, command = split_step(text)
    if len(command) > _LONGEST_TEXT:
        return one_line(text), "", ""
    advice, mark, warning = advice.partition("WARNING: ")
    return advice, mark + warning, command


def facts(evidence: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
    """A finding's evidence as names and lines of text. Refusals by nodes have a table of their own."""
    given = [(key, value) for key, value in evidence.items() if value not in (None, "", [], {})]
    kept = [(key, value) for key, value in given if key != "refusals" or not refusals(evidence)]
    return [(str(key).replace("_", " "), _items(value)) for key, value in kept[:_MOST_FACTS]]


def refusals(evidence: Mapping[str, Any]) -> list[tuple[str, int, list[str]]]:
    """The reason, the number of nodes and some of their names, for each group of nodes that refused a pod."""
    groups = evidence.get("refusals")
    return [
        (group["detail"], group["count"], group["nodes"])
        for group in (groups if isinstance(groups, list) else [])
        if isinstance(group, dict) and {"detail", "count", "nodes"} <= group.keys()
    ]


def _items(value: Any) -> list[str]:
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        more = [f"and {len(value) - _MOST_ITEMS:,} more"] if len(value) > _MOST_ITEMS else []
        return [_text(each) for each in value[:_MOST_ITEMS]] + more
    return [_text(value)]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return listing(map(_text, value), _MOST_ITEMS)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else json.dumps(value, default=str)


FILTERS: dict[str, Any] = {
    "counted": count,
    "number": "{:,}".format,
    "time": time_element,
    **{each.__name__: each for each in (listing, moment, span, rfc3339, whole, clock, with_times, with_code)},
    **{each.__name__: each for each in (stamp, words, sentence, arguments, breakable, step, facts, refusals)},
}
TESTS: dict[str, Any] = {"unread_kind": lambda gap: is_unread_optional_kind(gap.kind, gap.reason)}
