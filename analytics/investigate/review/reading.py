"""Reads a period one day at a time, so that memory depends on a day's churn and not on the period's length."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from kubewake import sql
from kubewake.lake.extent import Extent
from kubewake.lake.frames import hold_result, query_frame
from kubewake.lake.layout import files_between, midnight
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import connect, files_for, retrying
from kubewake.lake.store import Store
from kubewake.model.tables import STATE_TABLES

T = TypeVar("T")
Run = Callable[..., pl.DataFrame]
"""Runs the text of a query, with its parameters as keywords."""

_DAY, _INSTANT = timedelta(days=1), timedelta(microseconds=1)


class Workload(NamedTuple):
    namespace: str | None
    kind: str
    name: str | None

    def __str__(self) -> str:
        return "/".join(filter(None, self))


@dataclass
class Period:
    """One cluster's rows from `since` to `until`. Each list has a frame for each day, in order."""

    since: datetime
    until: datetime
    unavailable: list[pl.DataFrame] = field(default_factory=list)
    restarts: list[pl.DataFrame] = field(default_factory=list)
    startups: pl.DataFrame = field(default_factory=pl.DataFrame)  # the days are added up as they are read
    label_values: dict[Workload, str | None] = field(default_factory=dict)
    recorded_seconds: dict[tuple[str, str | None], float] = field(default_factory=dict)  # by kind and namespace

    def recorded(self, kind: str, namespaces: Collection[str | None]) -> float:
        """The share of the period in which the kind was recorded, in the one of these namespaces with the least."""
        everywhere = self.recorded_seconds.get((kind, None), 0)
        least = min((self.recorded_seconds.get((kind, each), everywhere) for each in namespaces), default=everywhere)
        return least and min(least / (self.until - self.since).total_seconds(), 1)


def read_period(
    store: Store, extent: Extent, since: datetime, until: datetime, label: str | None, subjects: Collection[str]
) -> Period:
    """`subjects` names the Jobs and runs whose labels are needed too."""
    period = Period(since, until)

    def read_day(first: datetime, last: datetime, run: Run) -> list[pl.DataFrame]:
        day = {"since": first, "until": last}
        restarts = run(_own("restarts"), start=since, **day)
        return [
            restarts,
            run(_own("unavailable"), **day),
            run(_own("startups"), start=since, label=label, **day),
            run(_own("teams"), label=label, names=[*subjects, *restarts["name"]]),
            run(_own("recorded"), **day),
        ]

    for first, last in _days(max(since, midnight(extent.start.date())), min(until, extent.end)):
        restarts, unavailable, startups, teams, recorded = _read(
            store, extent.cluster, first, last, partial(read_day, first, last)
        )
        period.restarts.append(restarts)
        period.unavailable.append(unavailable)
        startups = pl.concat([period.startups, startups], how="diagonal")
        period.startups = startups.group_by(pl.exclude("pods")).sum()
        period.label_values |= {Workload(*workload): team for *workload, team in teams.iter_rows()}
        _add_day(period.recorded_seconds, {(kind, scope): seconds for kind, scope, seconds in recorded.iter_rows()})
    return period


def _add_day(totals: dict[tuple[str, str | None], float], day: dict[tuple[str, str | None], float]) -> None:
    """A namespace that has no figure of its own, so far or on this day, has that of all namespaces."""
    totals |= {
        key: sum(each.get(key, each.get((key[0], None), 0)) for each in (totals, day)) for key in {*totals, *day}
    }


def read_end(store: Store, cluster: str, time: datetime, namespace: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The single points of failure, and the pods that wait for a node."""

    def read(run: Run) -> tuple[pl.DataFrame, pl.DataFrame]:
        risks = run(sql.read("queries/single_points_of_failure"), time=time, namespace=namespace)
        return risks, run(_own("waiting"), time=time)

    return _read(store, cluster, time, time, read)


def _days(since: datetime, until: datetime) -> Iterator[tuple[datetime, datetime]]:
    while since <= until:
        next_day = midnight(since.date()) + _DAY
        yield since, min(next_day - _INSTANT, until)
        since = next_day


def _read(store: Store, cluster: str, since: datetime, until: datetime, read: Callable[[Run], T]) -> T:
    def attempt() -> T:
        files = [file for file in files_for(store, cluster, since, until) if file.table in STATE_TABLES]
        # A heartbeat or a gap is filed under its end, which may be any time later.
        files += files_between(store, cluster, since.date(), tables=["coverage"])
        with connect(store, files, views=False, many_queries=True) as connection:
            views = LazyViews(connection, store, [cluster])

            def run(query: str, **parameters: Any) -> pl.DataFrame:
                views.define_for(query)
                hold_result(connection, query, parameters)
                return query_frame(connection, "from _result")

            return read(run)

    return retrying(store, attempt)


def _own(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
