"""What the recorded ServiceAccounts, quotas and LimitRanges add to the API server's own words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from kubewake.analytics.diagnosis.messages import Rejection
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.diagnosis.scheduling.causes.labels import nearest
from kubewake.analytics.findings.wording import listing, moment
from kubewake.analytics.history.versions import ObjectsAt, Version, version_at
from kubewake.analytics.history.window import Window
from kubewake.model.quantities import parse_quantity
from kubewake.model.selectors import Object, dig

Histories = dict[str, list[Version]]
# By the `bound` of a refusal. A request above its limit has none, and ran into the default limit.
LIMIT_RANGE_KEYS = {"minimum": "min", "maximum": "max", "ratio": "maxLimitRequestRatio", None: "default"}
_OBJECTS = Path(__file__).with_name("objects.sql")


def histories(window: Window, kind: str, namespace: str | None = None, prefix: str = "") -> Histories:
    """The versions of the objects of a kind whose names start with `prefix`, by name. Each is read once a window."""
    known = window.cached(_read_so_far)
    if (kind, namespace, prefix) not in known:
        found = defaultdict(list)
        if window.extent.has(kind):
            for name, *version in window.run(_OBJECTS, kind=kind, namespace=namespace, prefix=prefix).fetchall():
                found[name].append(Version(*version))
        known[kind, namespace, prefix] = dict(found)
    return known[kind, namespace, prefix]


def _read_so_far(window: Window) -> dict[tuple[str, str | None, str], Histories]:
    return {}


def account_made_at(window: Window, namespace: str, rejection: Rejection) -> datetime | None:
    """When the ServiceAccount that was missing was created, if it exists at the end of the window."""
    if rejection.cause != "service_account_missing":
        return None
    versions = histories(window, "ServiceAccount", namespace).get(rejection.details.get("service_account", ""))
    current = version_at(versions, window.end) if versions else None
    return (current.created_at or current.since) if current else None


def usage(quota: Object) -> dict[str, float]:
    """The share that is used of each of a quota's limits. A limit of 0 is a ban, and has no share."""
    used = dig(quota, "status", "used") or {}
    hard = {name: parse_quantity(str(limit)) for name, limit in (dig(quota, "status", "hard") or {}).items()}
    return {name: float(parse_quantity(str(used[name])) / hard[name]) for name in hard if name in used and hard[name]}


def spelled_usage(quota: Object, resources: list[str]) -> str:
    status = quota["status"]
    return listing(f"{status['used'][name]} of {status['hard'][name]} {name}" for name in resources)


def with_recorded_objects(
    window: Window, diagnosis: Diagnosis, rejection: Rejection, namespace: str, at: datetime
) -> Diagnosis:
    details, more, evidence = rejection.details, "", {}
    if rejection.cause == "service_account_missing" and (account := details.get("service_account")):
        more = _about_account(histories(window, "ServiceAccount", namespace), account, at)
    elif rejection.cause == "quota_exceeded" and not details.get("used") and "scopes" not in details:
        for name, quota in ObjectsAt(histories(window, "ResourceQuota", namespace), at).items():
            if details.get("quota", name) == name and (shares := usage(quota)):
                more += f" ResourceQuota {name} has used {spelled_usage(quota, [max(shares, key=shares.__getitem__)])}."
    elif rejection.cause == "limit_range" or "LimitRange" in diagnosis.summary:
        ranges = ObjectsAt(histories(window, "LimitRange", namespace), at)
        names = [name for name, each in ranges.items() if _has_quoted_amount(each, details)]
        if names := names or [name for name, each in ranges.items() if _bounds(each, details.get("resource"))]:
            more, evidence = f" See LimitRange {listing(names)}.", {"limit_ranges": names}
    return replace(diagnosis, summary=diagnosis.summary + more, evidence=diagnosis.evidence | evidence)


def _about_account(accounts: Histories, name: str, at: datetime) -> str:
    if deletions := [version.since for version in accounts.get(name, ()) if version.deleted and version.since <= at]:
        return f" It was deleted at {moment(deletions[-1])}."
    meant = nearest(name, set(ObjectsAt(accounts, at)) - {name})
    return f" There is one named {meant}." if meant else ""


def _has_quoted_amount(limit_range: Object, violation: Mapping[str, Any]) -> bool:
    key, quoted = LIMIT_RANGE_KEYS[violation.get("bound")], violation.get("allowed") or violation.get("limit")
    limits = dig(limit_range, "spec", "limits") or ()
    return bool(quoted) and any(dig(limit, key, violation.get("resource", "")) == quoted for limit in limits)


def _bounds(limit_range: Object, resource: str | None) -> bool:
    limits = dig(limit_range, "spec", "limits") or ()
    return any(isinstance(part, dict) and resource in part for limit in limits for part in limit.values())
