"""The review of a period, usually a week, against the one before it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.incidents import incidents
from kubewake.analytics.findings.wording import count, listing, span
from kubewake.analytics.investigate.review.reading import Period, Workload, read_end, read_period
from kubewake.analytics.investigate.review.result import (
    ClusterReview,
    Outage,
    Restarts,
    SinglePoint,
    Startup,
    Team,
    Total,
)
from kubewake.analytics.investigate.review.totals import WHOLE, Teams, Totals, is_counted, waits, workloads_of_incidents
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store

_NEEDED_FOR_SINGLE_POINTS = ("Pod", "Node", "Deployment", "StatefulSet", "PodDisruptionBudget")


def review_cluster(
    store: Store,
    extent: Extent,
    since: datetime,
    until: datetime,
    findings: Sequence[Finding],
    findings_before: Sequence[Finding],
    *,
    team_label: str | None = None,
    namespace: str | None = None,
) -> ClusterReview:
    """The findings are this cluster's, of the period and of the one before it."""
    reached = workloads_of_incidents([*findings, *findings_before])
    subjects = {each.name for workloads in reached for each in workloads if each.name}
    period = read_period(store, extent, since, until, team_label, subjects)
    earlier = read_period(store, extent, since - (until - since), since - timedelta.resolution, team_label, subjects)
    risks, waiting = read_end(store, extent.cluster, min(until, extent.end), namespace)

    label_values = earlier.label_values | period.label_values
    teams = Teams(team_label, label_values)
    current, before = Totals(period, findings, teams, namespace), Totals(earlier, findings_before, teams, namespace)
    still_waiting: Counter[str] = Counter()
    for *workload, pods in (waiting.filter(namespace=namespace) if namespace else waiting).iter_rows():
        still_waiting.update(dict.fromkeys([teams.of(Workload(*workload)), WHOLE], pods))
    watched = (
        [namespace] if namespace else {scope for _, scope in [*period.recorded_seconds, *earlier.recorded_seconds]}
    )

    def team(name: str) -> Team:
        scopes = teams.namespaces.get(name, watched)
        return Team(name, current.figures(name, scopes), before.figures(name, scopes), still_waiting[name])

    whole = team(WHOLE)
    notes = [*_unrecorded(whole, period), *_unchecked(extent), *_uncounted(findings, namespace)]
    if team_label and not any(label_values.values()):
        notes.append(f"No namespace or workload has the label {team_label}.")
    return ClusterReview(
        cluster=extent.cluster,
        whole=whole,
        teams=sorted(map(team, {*current.teams(), *before.teams(), *still_waiting} - {WHOLE}), key=_worst_first),
        outages=_outages(current, before, teams),
        restarts=_restarts(current, before, teams),
        startups=sorted(
            (Startup(str(each), teams.of(each), waits(seconds)) for each, seconds in current.ready_seconds.items()),
            key=lambda each: (-each.to_ready.p95, each.workload),
        ),
        single_points=[
            SinglePoint(str(subject), teams.of(subject), risk, pods, detail)
            for _, scope, name, risk, pods, detail in risks.iter_rows()
            for subject in [Workload(scope, *name.split("/", 1))]
        ],
        notes=notes,
    )


def _worst_first(team: Team) -> tuple[list[float], str]:
    totals = [(each.incidents, each.unavailable_minutes, each.restarts) for each in (team.current, team.before)]
    return [-total.seen for period in totals for total in period], team.name


def _outages(current: Totals, before: Totals, teams: Teams) -> list[Outage]:
    def minutes(totals: Totals, workload: Workload) -> Total:
        return Total(totals.minutes.get(workload, 0), totals.period.recorded(workload.kind, [workload.namespace]))

    found = [
        Outage(str(each), teams.of(each), minutes(current, each), minutes(before, each)) for each in current.minutes
    ]
    return sorted(found, key=lambda each: (-each.minutes.seen, each.workload))


def _restarts(current: Totals, before: Totals, teams: Teams) -> list[Restarts]:
    found = [
        Restarts(
            workload=str(workload),
            team=teams.of(workload),
            restarts_before=Total(
                before.restarts.get(workload, {}).get("restarts", 0),
                before.period.recorded("Pod", [workload.namespace]),
            ),
            **{name: value for name, value in row.items() if name not in Workload._fields},
        )
        for workload, row in current.restarts.items()
    ]
    return sorted(found, key=lambda each: (-max(each.restarts, each.oom_kills), each.workload))


def _unrecorded(whole: Team, period: Period) -> Iterator[str]:
    length = period.until - period.since
    for name, figures in (("This period", whole.current), ("The period before", whole.before)):
        pods, workloads = figures.restarts, figures.unavailable_minutes
        if not pods.recorded:
            yield f"{name} was not recorded."
        elif not pods.is_complete:
            yield f"{name} was not recorded in full: the data covers {span(length * pods.recorded)} of {span(length)}."
        elif not workloads.is_complete:
            yield f"{name} lacks {span(length * (1 - workloads.recorded))} of Deployments, which were not recorded."


def _uncounted(findings: Sequence[Finding], namespace: str | None) -> Iterator[str]:
    """Says why there are fewer incidents than findings."""
    own = [each for each in incidents(findings) if any(namespace in (None, it.namespace) for it in each.findings)]
    counted = [each for each in own if is_counted(each)]
    minor = sum(len(each.findings) for each in own if not is_counted(each))
    folded = sum(len(each.folded) for each in counted)
    reasons = [
        *([f"{folded:,} {'is' if folded == 1 else 'are'} part of another's incident"] if folded else []),
        *([f"{minor:,} never rose above info"] if minor else []),
    ]
    if reasons:
        total = count(len(counted) + folded + minor, "finding")
        yield f"Of {total}, {listing(reasons)}, which leaves {count(len(counted), 'incident')}."


def _unchecked(extent: Extent) -> Iterator[str]:
    if lacking := [f"{kind}s" for kind in _NEEDED_FOR_SINGLE_POINTS if not extent.has(kind)]:
        yield f"The data has no {listing(lacking)}, so some single points of failure cannot be seen."
