"""Quotas that are used up while no refused pod shows it. A refused Service or claim often leaves no trace."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from msgspec import Struct, json

from kubewake.analytics.detectors.base import Episode, number_episodes
from kubewake.analytics.detectors.rejected_create.admission import histories, spelled_usage, usage
from kubewake.analytics.diagnosis.messages import Rejection
from kubewake.analytics.diagnosis.messages.advice import quoted
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.analytics.history.rows import rows_of
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.versions import ObjectsAt
from kubewake.analytics.history.window import Window
from kubewake.model.quantities import parse_quantity
from kubewake.model.selectors import dig, labels_match

_FOLDER = Path(__file__).parent
_ALMOST_FULL = 0.9  # as in kubernetes-mixin's KubeQuotaAlmostFull
_SERVICES = ("services", "count/services")
_ONE_RELEASE = timedelta(minutes=1)  # objects that were applied together are created within this time


class _Period(Struct, frozen=True, kw_only=True):
    """An unbroken time in which a quota was almost full, with its last status and its last refusal in that time."""

    namespace: str
    name: str
    created_at: datetime | None
    status: str
    since: datetime
    last_at: datetime
    ongoing: bool
    refusal: str | None


def full_quotas(window: Window, refused: Sequence[Episode], patience: timedelta) -> Iterator[Episode]:
    """Leaves out a quota that one of `refused`, the episodes of workloads, names for as long as it is full."""
    naming = defaultdict(list)
    for episode in refused:
        naming[episode.namespace, episode.evidence.get("quota")].append(episode)
    for period in _periods(window, patience):
        if any(_tells_of(each, period, patience) for each in naming[period.namespace, period.name]):
            continue
        quota = {"status": json.decode(period.status)}
        shares = _almost_full(period.status)
        most = max(shares.values())
        state = "exceeded" if most > 1 else "full" if most == 1 else "almost full"
        verb, used = ("is", "has used") if period.ongoing else ("was", "had used")
        summary = f"ResourceQuota {period.name} {verb} {state}: it {used} {spelled_usage(quota, list(shares))}."
        unserved = []
        if period.ongoing and not period.refusal and max(shares.get(name, 0) for name in _SERVICES) >= 1:
            unserved = _left_without_service(window, period.namespace, period.created_at)
        if unserved:
            summary += f" No Service leads to Deployment {listing(unserved)}, so the quota may have refused one."
        if not (period.refusal or unserved or period.last_at - period.since >= patience):
            continue
        describe = kubectl(period.namespace, "describe", f"resourcequota/{period.name}")
        advice = "Raise the quota or delete what is not needed, then create" if period.ongoing else "Create"
        yield Episode(
            namespace=period.namespace,
            subject=Subject("ResourceQuota", period.name),
            started_at=period.since,
            last_at=period.last_at,
            ongoing=period.ongoing,
            cause="quota_full",
            severity="info",
            summary=summary,
            steps=[Step(f"{advice} again what it refused", describe)],
            evidence={"quota": period.name, "resources": list(shares), "without_service": unserved},
            members=frozenset(filter(None, [period.refusal])),
            error_in_itself=bool(unserved),
        )


def with_refusal(episode: Episode) -> Episode:
    """A quota is a warning once it has refused an object, which only an earlier window may have seen."""
    if episode.cause != "quota_full" or not episode.members:
        return episode
    summary = f"{episode.summary} It has refused an object: {quoted(max(episode.members))}"
    return replace(episode, severity="warning", summary=summary)


def _tells_of(refusal: Episode, period: _Period, patience: timedelta) -> bool:
    if period.ongoing:
        return refusal.ongoing
    return refusal.started_at <= period.last_at <= refusal.last_at + patience


def _periods(window: Window, patience: timedelta) -> list[_Period]:
    """Those that may be worth reporting. A quota changes with every pod, so each distinct status is judged once."""
    if not window.holds("ResourceQuota"):
        return []
    statuses = window.frame(_FOLDER / "quota_statuses.sql")
    full = [status for status in statuses["status"].unique() if _almost_full(status)]
    if not full:
        return []
    spans = statuses.filter(pl.col("status").is_in(full)).with_columns(
        last_at=pl.col("until").fill_null(window.end), ongoing=pl.col("until").is_null()
    )
    quota = ["namespace", "name"]
    periods = (
        number_episodes(spans, quota, "since", "last_at", timedelta(0))
        .sort("since", "last_at", "ongoing", "status")
        .group_by("episode")
        .agg(pl.min("since"), pl.col(*quota, "created_at", "status", "last_at", "ongoing").last())
    )
    refusals = window.frame(_FOLDER / "quota_refusals.sql", namespaces=periods["namespace"].unique().to_list())
    periods = (
        periods.sort("last_at", "episode")
        .join_asof(refusals, left_on="last_at", right_on="refused_at", by=quota, check_sortedness=False)
        .with_columns(refusal=pl.when(pl.col("refused_at") >= pl.col("since")).then("refusal"))
    )
    is_long = pl.col("last_at") - pl.col("since") >= patience
    return rows_of(_Period, periods.filter(pl.col("ongoing") | is_long | pl.col("refusal").is_not_null()))


def _almost_full(status: str) -> dict[str, float]:
    return {name: share for name, share in usage({"status": json.decode(status)}).items() if share > _ALMOST_FULL}


def has_room(window: Window, namespace: str, rejection: Rejection) -> bool | None:
    """Whether the quota would admit the refused pod at the end of the window. None if the data does not say."""
    quota = ObjectsAt(histories(window, "ResourceQuota", namespace), window.end).get(rejection.details.get("quota", ""))
    hard, used = dig(quota, "spec", "hard"), dig(quota, "status", "used")
    if not (hard and used and (requested := rejection.details.get("requested"))):
        return None
    return all(
        parse_quantity(str(used.get(name, 0))) + parse_quantity(amount) <= parse_quantity(str(hard[name]))
        for name, amount in requested.items()
        if name in hard
    )


def _left_without_service(window: Window, namespace: str, quota_made_at: datetime | None) -> list[str]:
    """Deployments with a port and no Service, made since the quota filled up, where most such Deployments have one."""
    if not window.extent.has_all("Service", namespace):
        return []
    services = ObjectsAt(histories(window, "Service", namespace), window.end)
    selectors = [selector for each in services.values() if (selector := dig(each, "spec", "selector"))]
    created = [dig(each, "metadata", "creationTimestamp") for each in services.values()]
    times = [quota_made_at, *(datetime.fromisoformat(time) for time in created if time)]
    filled_at = max(filter(None, times), default=window.end)
    served, unserved = 0, []
    for name, created_at, text in window.run(_FOLDER / "deployments.sql", namespace=namespace).fetchall():
        template = dig(stored_object(text), "spec", "template")
        labels = dig(template, "metadata", "labels") or {}
        has_port = any(each.get("ports") for each in dig(template, "spec", "containers") or ())
        if name in services or any(labels_match({"matchLabels": selector}, labels) for selector in selectors):
            served += 1
        elif has_port and created_at and created_at >= filled_at - _ONE_RELEASE:
            unserved.append(name)
    return unserved if served > 2 * len(unserved) else []
