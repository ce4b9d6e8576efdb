"""How far workloads fell short of the pods that they wanted, while some findings lasted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, json, structs

from kubewake.analytics.history.shards import Shard
from kubewake.analytics.history.window import Window, open_window
from kubewake.lake.layout import midnight
from kubewake.lake.reading import retrying
from kubewake.lake.store import open_store

_STEADY_AFTER = timedelta(minutes=2)  # how long a pod that keeps crashing must stay up to count as serving
_SLICE_LAG = timedelta(seconds=2)  # a slice is written a moment after its pod


class Scope(Struct, frozen=True):
    """A workload, or a node that stands for its workloads, during one finding."""

    scope: int  # the same for all that belong to one finding
    since: datetime
    until: datetime | None
    namespace: str | None
    kind: str
    name: str


class Shortfall(Struct, frozen=True, kw_only=True):
    """One workload during one finding. The fields named `at_end` are None if it wants no pods at the window's end."""

    scope: int
    namespace: str
    kind: str
    name: str
    ready: int  # at the worst
    wanted: int
    ready_at_end: int | None
    wanted_at_end: int | None
    old_at_end: int | None  # the serving pods of earlier revisions
    stalled_at: int | None  # the number of updated pods, if a rollout is held up at the end
    lost_all: bool  # it had been serving before it had none ready
    ready_between_crashes: bool
    outages: list[list[datetime]] | None  # the start and end of each watched stretch with none ready
    services: tuple[str, ...] = ()
    emptied: tuple[str, ...] = ()  # those of `services` that had no ready endpoint while it had none ready


class _Service(NamedTuple):
    name: str
    empty_spans: list[tuple[datetime, datetime | None]]


def shortfalls_in(scopes: Sequence[Scope], shard: Shard) -> list[Shortfall]:
    """The shortfalls in one shard. It takes at most three queries, and none if no scope overlaps the shard."""
    start = midnight(shard.first_day)
    touching = [
        each for each in scopes if each.since.date() <= shard.last_day and (each.until is None or each.until >= start)
    ]
    # A node's workloads may be in any namespace.
    namespaces = {each.namespace or "" for each in touching} if all(each.namespace for each in touching) else ()

    def read() -> list[Shortfall]:
        with open_window(replace(shard, namespaces=frozenset(namespaces))) as window:
            found = window.rows(
                Shortfall,
                "history/shortfalls",
                scopes=json.encode(touching).decode(),
                start=start,
                last_moment=window.end,
                steady_after=_STEADY_AFTER,
            )
            if window.extent.imported_until and any(each.outages for each in found):
                found = _within_coverage(window, found)
            return _with_services(window, found) if found and window.extent.has("Service") else found

    return retrying(open_store(shard.lake), read) if touching else []


def _within_coverage(window: Window, shortfalls: list[Shortfall]) -> list[Shortfall]:
    """Removes from the outages the time between two imports, which was neither observed nor recorded as a gap."""
    covered = window.run("history/covered_spans").fetchall()

    def seen(outages: list[list[datetime]]) -> list[list[datetime]]:
        overlaps = ([max(since, start), min(until, end)] for since, until in outages for start, end in covered)
        return [[since, until] for since, until in overlaps if since <= until]

    return [structs.replace(each, outages=seen(each.outages or [])) for each in shortfalls]


def _with_services(window: Window, shortfalls: list[Shortfall]) -> list[Shortfall]:
    namespaces, kinds, names = map(
        list, zip(*{(each.namespace, each.kind, each.name) for each in shortfalls}, strict=True)
    )
    rows = window.run(
        "history/workload_services", namespaces=namespaces, kinds=kinds, names=names, last_moment=window.end
    )
    by_workload = defaultdict(list)
    for namespace, kind, name, service, empty_spans in rows.fetchall():
        by_workload[namespace, kind, name].append(_Service(service, empty_spans or []))
    joined = []
    for each in shortfalls:
        services = by_workload[each.namespace, each.kind, each.name]
        emptied = tuple(service.name for service in services if _was_emptied(service, each))
        joined.append(structs.replace(each, services=tuple(service.name for service in services), emptied=emptied))
    return joined


def _was_emptied(service: _Service, shortfall: Shortfall) -> bool:
    """Whether the Service lost all ready endpoints, by its EndpointSlices, since other workloads may serve it too."""
    if shortfall.ready_at_end == 0 and any(until is None for _, until in service.empty_spans):
        return True
    if not shortfall.outages:
        return False
    first, last = shortfall.outages[0][0], shortfall.outages[-1][1]
    return any(min(until or last, last) - max(since, first) > _SLICE_LAG for since, until in service.empty_spans)
