"""Runs the detectors over the time that was asked for, and says what their findings rest on."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from datetime import datetime, timedelta

from kubewake.analytics.engine.custom import CustomDetector
from kubewake.analytics.engine.detection import detect
from kubewake.analytics.engine.settings import Settings
from kubewake.api.results import Findings, coverage_of
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.times import resolve, rfc3339


def detect_between(
    store: Store,
    extents_at: Callable[[datetime | None], list[Extent]],
    settings: Settings,
    since: str | datetime | timedelta | None,
    until: str | datetime | timedelta | None,
    *,
    at: datetime | None,
    custom: Iterable[CustomDetector],
    executor: Executor | None,
    is_temporary: bool,
) -> Findings:
    """`extents_at` gives what the lake held at a time, or holds now."""
    extents = extents_at(at)
    if not extents:
        return Findings([], [])
    end = max(extent.end for extent in extents)
    start, stop = (None if when is None else resolve(when, lambda: end) for when in (since, until))
    if start and stop and start > stop:
        raise InputError(f"since ({rfc3339(start)}) is after until ({rfc3339(stop)})")
    if stop and stop < end:
        at, extents = stop, extents_at(stop)
    extents = [each for each in extents if each.end >= (start or each.end)]
    last_check = is_temporary and at is None
    found, failed, watching = detect(
        store, extents, settings, since=start, at=at, custom=custom, executor=executor, last_check=last_check
    )
    return Findings(found, [coverage_of(extent, start, stop, failed[extent.cluster]) for extent in extents], watching)
