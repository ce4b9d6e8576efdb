"""A review as sentences and tables of plain text, which the page and the Markdown both show."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from kubewake.analytics.findings import markdown
from kubewake.analytics.findings.wording import count, moment, span
from kubewake.analytics.investigate.review.result import (
    ClusterReview,
    Figures,
    Restarts,
    Review,
    SinglePoint,
    Team,
    Total,
    Waits,
)

_MOST_TEAMS, _MOST_WORKLOADS, _MOST_SINGLE_POINTS = 30, 10, 20
_TOTALS = {
    "incidents": "Incidents",
    "unavailable_minutes": "Minutes unavailable",
    "restarts": "Restarts",
    "oom_kills": "OOM kills",
}


class Cell(NamedTuple):
    text: str
    before: str = ""  # the same figure in the period before
    trend: str = ""  # `worse` or `better`, if both periods were recorded in full


class Table(NamedTuple):
    title: str
    meaning: str
    headers: list[str]
    numbers: range  # the columns that hold figures
    rows: list[list[Cell]]
    left_out: str  # says how many rows are not shown, and which query has them


def headline(review: ClusterReview) -> dict[str, Cell]:
    return dict(zip(_TOTALS.values(), _totals(review.whole), strict=True))


def tables(review: ClusterReview, label: str | None) -> list[Table]:
    """Those with no rows are left out."""
    group = f"Team ({label})" if label else "Namespace"
    team_header = ["Team"] if label else []

    def named(subject: str, team: str) -> list[Cell]:
        return [Cell(subject), Cell(team)] if label else [Cell(subject)]

    def figures(number: int) -> range:
        return range(1 + len(team_header), 1 + len(team_header) + number)

    troubled = [team for team in review.teams if _has_trouble(team.current) or _has_trouble(team.before)]
    starting = [team for team in review.teams if team.current.to_ready or team.current.in_queue or team.still_waiting]
    starting.sort(key=lambda team: (-_p95(team.current.in_queue), -_p95(team.current.to_ready), team.name))
    found = [
        Table(
            f"Incidents by {'team' if label else 'namespace'}",
            "An incident counts for each one that it reached. Minutes are added up over workloads.",
            [group, *_TOTALS.values()],
            range(1, 5),
            *_cut([[Cell(team.name), *_totals(team)] for team in troubled], _MOST_TEAMS, "incidents_by_team"),
        ),
        Table(
            "Longest unavailable",
            "Minutes in which a workload wanted pods and had none ready.",
            ["Workload", *team_header, "Minutes"],
            figures(1),
            *_cut(
                [[*named(it.workload, it.team), _compared(it.minutes, it.minutes_before)] for it in review.outages],
                _MOST_WORKLOADS,
                "unavailable_minutes",
            ),
        ),
        Table(
            "Restarts and OOM kills",
            "Only those inside the period. The limit is the one in force at the last kill.",
            ["Workload", *team_header, "Restarts", "OOM kills", "Memory limit", "Last exit"],
            figures(2),
            *_cut(
                [[*named(it.workload, it.team), *_restarts(it)] for it in review.restarts], _MOST_WORKLOADS, "restarts"
            ),
        ),
        Table(
            "Time in the queue and time to ready",
            "From a pod's creation until it got a node, and until it was first Ready.",
            [group, "Scheduled", "Queue, median", "Queue, p95", "Still waiting", "Ready, median", "Ready, p95"],
            range(1, 7),
            *_cut([[Cell(team.name), *_starts(team)] for team in starting], _MOST_TEAMS, "queue_times"),
        ),
        Table(
            "Slowest to become ready",
            "Deployments, StatefulSets, DaemonSets and CronJobs.",
            ["Workload", *team_header, "Pods", "Median", "p95", "Longest"],
            figures(4),
            *_cut(
                [[*named(it.workload, it.team), *_waits(it.to_ready)] for it in review.startups], _MOST_WORKLOADS, ""
            ),
        ),
        Table(
            "Single points of failure",
            "As things stood at the end of the period.",
            ["Subject", *team_header, "Risk"],
            range(0),
            *_cut(
                [[*named(it.subject, it.team), Cell(_risk(it))] for it in review.single_points],
                _MOST_SINGLE_POINTS,
                "single_points_of_failure",
            ),
        ),
    ]
    has_past = any(team.before.restarts.recorded or _has_trouble(team.before) for team in [review.whole, *review.teams])
    return [table if has_past else _without_past(table) for table in found if table.rows]


def _without_past(table: Table) -> Table:
    """The headline says that the period before was not recorded, so no cell needs to repeat it."""
    return table._replace(rows=[[Cell(cell.text) for cell in row] for row in table.rows])


def _cut(rows: list[list[Cell]], most: int, query: str) -> tuple[list[list[Cell]], str]:
    more = len(rows) - most
    return rows[:most], f"{more:,} more are in the ready-made query {query}." if more > 0 and query else ""


def _has_trouble(figures: Figures) -> bool:
    return any(getattr(figures, name).seen for name in _TOTALS)


def _totals(team: Team) -> list[Cell]:
    return [_compared(getattr(team.current, name), getattr(team.before, name)) for name in _TOTALS]


def _compared(current: Total, before: Total) -> Cell:
    differs = current.is_complete and before.is_complete and str(current) != str(before)
    return Cell(str(current), str(before), ("worse" if current.seen > before.seen else "better") if differs else "")


def _restarts(it: Restarts) -> list[Cell]:
    limit = f"{it.memory_limit or 'none'} on {it.killed_container}" if it.oom_kills else ""
    code = "" if it.last_exit_code is None else f"({it.last_exit_code})"
    last_exit = f"{it.last_exit_reason or ''} {code}".strip()
    return [Cell(f"{it.restarts:,}", str(it.restarts_before)), Cell(f"{it.oom_kills:,}"), Cell(limit), Cell(last_exit)]


def _p95(waits: Waits | None) -> timedelta:
    return waits.p95 if waits else timedelta(0)


def _waits(waits: Waits) -> list[Cell]:
    return [Cell(f"{waits.pods:,}"), *(Cell(span(each)) for each in (waits.median, waits.p95, waits.longest))]


def _starts(team: Team) -> list[Cell]:
    def percentiles(current: Waits | None, before: Waits | None) -> list[Cell]:
        earlier = span(before.p95) if before else "none seen" if team.before.restarts.recorded else "not recorded"
        return (
            [Cell(span(current.median)), Cell(span(current.p95), earlier)] if current else [Cell("none seen"), Cell("")]
        )

    queue = team.current.in_queue
    return [
        Cell(f"{queue.pods if queue else 0:,}"),
        *percentiles(queue, team.before.in_queue),
        Cell(f"{team.still_waiting:,}"),
        *percentiles(team.current.to_ready, team.before.to_ready),
    ]


def _risk(it: SinglePoint) -> str:
    if it.pods is None:
        return f"Every node is in zone {it.detail}"
    return {
        "one_replica": "One replica",
        "one_node": f"All {it.pods:,} replicas are on node {it.detail}",
        "one_zone": f"All {it.pods:,} replicas are in zone {it.detail}",
        "no_disruption_allowed": f"With {it.detail} and {count(it.pods, 'pod')}, it allows no eviction",
    }[it.risk]


def as_markdown(review: Review) -> str:
    length = span(review.until - review.since)
    scope = f" of namespace {markdown.text(review.namespace)}" if review.namespace else ""
    blocks = [
        f"# Review{scope}: {length} up to {moment(review.until)}",
        f"It is compared with the {length} before.",
    ]
    for cluster in review.clusters:
        blocks += [
            f"## Cluster {markdown.text(cluster.cluster)}",
            *(f"> {markdown.text(note)}" for note in cluster.notes),
        ]
        blocks.append("\n".join(f"- {name}: {_cell(cell)}" for name, cell in headline(cluster).items()))
        for table in tables(cluster, review.team_label):
            blocks += [f"### {table.title}", table.meaning, "\n".join(_lines(table)), markdown.text(table.left_out)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _lines(table: Table) -> Iterator[str]:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield line([_cell(Cell(header)) for header in table.headers])
    yield line(["--:" if column in table.numbers else "---" for column in range(len(table.headers))])
    yield from (line([_cell(cell) for cell in row]) for row in table.rows)


def _cell(cell: Cell) -> str:
    # A bar would end the cell even inside a code span, where `markdown.text` does not escape it.
    text = markdown.text(cell.text).replace("\\|", "|").replace("|", "\\|")
    return f"{text} (before: {cell.before})" if cell.before else text
