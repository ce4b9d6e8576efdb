"""Times and durations as people and Kubernetes write them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from kubewake.model.errors import InputError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|[smhdwy])"
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?Z?")
_LONGEST = timedelta(days=365 * 200)
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)  # room for date arithmetic


def now() -> datetime:
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    """`90s`, `1h30m`, `1.5h`, `14d`, or `0`."""
    text = text.strip()
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,7}}", text):
        raise InputError(f"{text[:60]!r} is not a duration; write it like 90s, 1h30m or 14d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    if seconds > _LONGEST.total_seconds():
        raise InputError(f"the duration {text} is too long")
    return timedelta(seconds=seconds)


def parse_time(value: str | datetime) -> datetime:
    """An RFC 3339 time or a date. One without a zone is in UTC, as everything that kubewake prints is."""
    try:
        time = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{str(value)[:60]!r} is not a time; write it like 2026-03-01T09:30:00Z") from None


def resolve(when: str | datetime | timedelta, end: Callable[[], datetime]) -> datetime:
    """A time; or, counted back from `end()`, a duration or the last time that a UTC clock showed `09:12`."""
    if isinstance(when, str) and (clock := _CLOCK.fullmatch(when.strip())):
        last = end().astimezone(UTC)
        when = last.replace(hour=int(clock[1]), minute=int(clock[2]), second=int(clock[3] or 0), microsecond=0)
        when -= timedelta(days=when > last)
    elif isinstance(when, str) and not re.match(r"\s*[0-9]{4}-", when):
        text = when
        try:
            when = parse_duration(text)
        except InputError:
            raise InputError(
                f"{text[:60]!r} is neither a duration like 2h nor a time like 09:30 or 2026-03-01T09:30:00Z"
            ) from None
    time = end() - when if isinstance(when, timedelta) else parse_time(when)
    return min(max(time, _EARLIEST), _LATEST)


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")
