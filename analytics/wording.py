"""Small helpers for the sentences and commands in findings."""

import shlex
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta


def kubectl(namespace: str | None, *arguments: str) -> str:
    """A command that is safe to paste: whatever a name holds, it stays one argument."""
    return shlex.join(["kubectl", *(["-n", namespace] if namespace else []), *arguments])


def step(advice: str, command: str, warning: str = "") -> str:
    """One entry of a finding's `fix`. The command stands alone on the second line: zsh would run a pasted comment."""
    return f"{advice}. WARNING: {warning}\n{command}" if warning else f"{advice}\n{command}"


def count(number: int, noun: str) -> str:
    """`1 pod`, `3,000 pods`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 4) -> str:
    """`a`, `a and b`, `a, b, c, d and 7 more`."""
    shown = list(names)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def span(length: timedelta) -> str:
    """A duration in its two largest units, as kubectl prints ages: `45s`, `7m48s`, `3d2h`."""
    rest = max(0, round(length.total_seconds()))
    parts: list[str] = []
    for unit, seconds in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, rest = divmod(rest, seconds)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return "".join(parts[:2]) or "0s"


def moment(time: datetime) -> str:
    """A time inside a sentence. It carries its date, since an alert or a report may be read days later."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
