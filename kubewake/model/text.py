"""Escapes and shortens text from a cluster or a file, so that it is safe to show in a terminal or a spreadsheet."""

import re
from collections.abc import Iterable

# C0 and C1 controls except tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_QUOTE = 300


def printable(text: str) -> str:
    """The text with escape codes and other controls spelled out, so that a terminal shows them and obeys none."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spreadsheet_cell(text: str) -> str:
    """The text with a leading apostrophe if a spreadsheet would run it as a formula."""
    return printable(f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r") else text)


def alternatives(words: Iterable[str]) -> str:
    """`a`, `a or b`, `a, b or c`."""
    *first, last = list(words) or [""]
    return f"{', '.join(first)} or {last}" if first else last


def truncated(message: str) -> str:
    """The start of another program's message, short enough to quote in one of ours."""
    return message[:_LONGEST_QUOTE]
