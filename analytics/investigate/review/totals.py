"""Adds up one period's days, for each workload and for each team."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import accumulate
from math import ceil
from typing import Any

import polars as pl

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.incidents import Incident, incidents
from kubewake.analytics.investigate.review.reading import Period, Workload
from kubewake.analytics.investigate.review.result import Figures, Total, Waits

WHOLE = "(all)"
_NO_NAMESPACE, _NO_TEAM = "(nodes and cluster)", "(no team)"


class Teams:
    """Says whose a workload is: by its own label, or else by its namespace's. The latest labels hold for all times."""

    def __init__(self, label: str | None, values: Mapping[Workload, str | None]) -> None:
        self._label, self._values = label, values
        self.namespaces: defaultdict[str, set[str | None]] = defaultdict(set)  # of each team that was asked for

    def of(self, workload: Workload, own: str | None = None) -> str:
        """`own` is the label's value on a Job or run, whose name is not kept."""
        namespace = workload.namespace
        if namespace is None:
            return _NO_NAMESPACE
        inherited = self._values.get(Workload(namespace, "Namespace", namespace))
        team = (self._values.get(workload, own) or inherited or _NO_TEAM) if self._label else namespace
        self.namespaces[team].add(namespace)
        return team


class Totals:
    def __init__(self, period: Period, findings: Sequence[Finding], teams: Teams, namespace: str | None) -> None:
        self.period = period
        self.minutes: defaultdict[Workload, float] = defaultdict(float)
        self.restarts: dict[Workload, dict[str, Any]] = {}
        self.ready_seconds: defaultdict[Workload, Counter[int]] = defaultdict(Counter)
        self._sums: defaultdict[tuple[str, str], float] = defaultdict(float)  # by team and figure
        self._seconds: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)  # by team and step

        def rows(frames: Iterable[pl.DataFrame]) -> Iterable[tuple[Workload, dict[str, Any]]]:
            for frame in filter(len, frames):
                for row in (frame.filter(namespace=namespace) if namespace else frame).iter_rows(named=True):
                    yield Workload(row["namespace"], row["kind"], row["name"]), row

        for workload, row in rows(period.unavailable):
            self.minutes[workload] += row["minutes"]
            self._add([teams.of(workload)], "minutes", row["minutes"])
        for workload, row in rows(period.restarts):
            self.restarts[workload] = _merged(self.restarts.get(workload), row)
            for figure in ("restarts", "oom_kills"):
                self._add([teams.of(workload)], figure, row[figure])
        for workload, row in rows([period.startups]):
            for team in (teams.of(workload, row["team"]), WHOLE):
                self._seconds[team, row["step"]][row["seconds"]] += row["pods"]
            if workload.name and row["step"] == "ready":
                self.ready_seconds[workload][row["seconds"]] += row["pods"]
        for reached in workloads_of_incidents(findings):
            if own := [each for each in reached if namespace in (None, each.namespace)]:
                self._add({teams.of(each) for each in own}, "incidents", 1)

    def _add(self, teams: Iterable[str], figure: str, amount: float) -> None:
        for team in (*teams, WHOLE):
            self._sums[team, figure] += amount

    def teams(self) -> set[str]:
        return {team for team, _ in [*self._sums, *self._seconds]} - {WHOLE}

    def figures(self, team: str, namespaces: Collection[str | None]) -> Figures:
        def total(figure: str, kind: str) -> Total:
            return Total(self._sums.get((team, figure), 0), self.period.recorded(kind, namespaces))

        return Figures(
            incidents=total("incidents", "Pod"),
            unavailable_minutes=total("minutes", "Deployment"),
            restarts=total("restarts", "Pod"),
            oom_kills=total("oom_kills", "Pod"),
            to_ready=waits(seconds) if (seconds := self._seconds.get((team, "ready"))) else None,
            in_queue=waits(seconds) if (seconds := self._seconds.get((team, "queue"))) else None,
        )


def workloads_of_incidents(findings: Sequence[Finding]) -> list[set[Workload]]:
    """For each incident that was at least a warning, its findings' subjects and the workloads that it left short."""
    return [
        {Workload(finding.namespace, *finding.subject) for finding in incident.findings}
        | {Workload(*name.split("/", 2)) for each in incident.findings if each.impact for name in each.impact.workloads}
        for incident in incidents(findings)
        if is_counted(incident)
    ]


def is_counted(incident: Incident) -> bool:
    return any(finding.peak_severity != "info" for finding in incident.findings)


def waits(pods_by_seconds: Mapping[int, int]) -> Waits:
    seconds = sorted(pods_by_seconds)
    ranks = list(accumulate(pods_by_seconds[each] for each in seconds))

    def percentile(percent: int) -> timedelta:
        wanted = ceil(ranks[-1] * percent / 100)
        return timedelta(seconds=next(each for each, rank in zip(seconds, ranks, strict=True) if rank >= wanted))

    return Waits(ranks[-1], percentile(50), percentile(95), percentile(100))


def _merged(earlier: dict[str, Any] | None, later: dict[str, Any]) -> dict[str, Any]:
    """The sums of two days' restarts, with the latest exit and the latest kill."""
    if earlier is None:
        return later
    kill = later if later["oom_kills"] else earlier
    return (
        later
        | {name: earlier[name] + later[name] for name in ("restarts", "oom_kills")}
        | {name: kill[name] for name in ("killed_container", "memory_limit")}
    )
