"""Quotas that are used up while no refused pod shows it. A refused Service or claim often leaves no trace."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.detectors.rejected_create.admission import histories, spelled_usage, usage
from kubewake.analytics.diagnosis.messages import Rejection
from kubewake.analytics.diagnosis.messages.advice import quoted
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.versions import ObjectsAt, Version
from kubewake.analytics.history.window import Window
from kubewake.model.quantities import parse_quantity
from kubewake.model.selectors import Object, dig, labels_match

_FOLDER = Path(__file__).parent
_ALMOST_FULL = 0.9  # as in kubernetes-mixin's KubeQuotaAlmostFull
_ONE_RELEASE = timedelta(minutes=1)  # objects that were applied together are created within this time


class _Quota(Struct, frozen=True, kw_only=True):
    """A row of `quotas.sql`."""

    namespace: str
    name: str
    object: str
    refused_at: datetime | None
    refusal: str | None


def full_quotas(window: Window, reported: Collection[tuple[str | None, str]], patience: timedelta) -> Iterator[Episode]:
    """`reported` holds the namespace and name of each quota that a finding on a workload already names."""
    if not window.holds("ResourceQuota"):
        return
    for row in window.rows(_Quota, _FOLDER / "quotas.sql"):
        quota = stored_object(row.object)
        shares = {name: share for name, share in usage(quota).items() if share > _ALMOST_FULL}
        if not shares or (row.namespace, row.name) in reported:
            continue
        since = _almost_full_since(histories(window, "ResourceQuota", row.namespace)[row.name])
        most = max(shares.values())
        state = "exceeded" if most > 1 else "full" if most == 1 else "almost full"
        summary = f"ResourceQuota {row.name} is {state}: it has used {spelled_usage(quota, list(shares))}."
        has_refused = row.refused_at is not None and row.refused_at >= since
        unserved = []
        if has_refused:
            summary += f" It has refused an object: {quoted(row.refusal or '')}"
        elif max(shares.get("services", 0), shares.get("count/services", 0)) >= 1:
            unserved = _left_without_service(window, row.namespace, quota)
        if unserved:
            summary += f" No Service leads to Deployment {listing(unserved)}, so the quota may have refused one."
        if not (has_refused or unserved or window.end - since >= patience):
            continue
        describe = kubectl(row.namespace, "describe", f"resourcequota/{row.name}")
        yield Episode(
            namespace=row.namespace,
            subject=Subject("ResourceQuota", row.name),
            started_at=since,
            last_at=window.end,
            ongoing=True,
            cause="quota_full",
            severity="warning" if has_refused else "info",
            summary=summary,
            steps=[Step("Raise the quota or delete what is not needed, then create again what it refused", describe)],
            evidence={"quota": row.name, "resources": list(shares), "without_service": unserved},
            error_in_itself=bool(unserved),
        )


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


def _almost_full_since(versions: list[Version]) -> datetime:
    since = versions[-1].since
    for version in reversed(versions):
        if version.deleted or max(usage(stored_object(version.text)).values(), default=0) <= _ALMOST_FULL:
            break
        since = version.since
    return since


def _left_without_service(window: Window, namespace: str, quota: Object) -> list[str]:
    """Deployments with a port and no Service, made since the quota filled up, where most such Deployments have one."""
    if not window.extent.has_all("Service", namespace):
        return []
    services = ObjectsAt(histories(window, "Service", namespace), window.end)
    selectors = [selector for each in services.values() if (selector := dig(each, "spec", "selector"))]
    created = [dig(each, "metadata", "creationTimestamp") for each in (quota, *services.values())]
    filled_at = max((datetime.fromisoformat(time) for time in created if time), default=window.end)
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
