"""Ingresses, StatefulSets and NetworkPolicies that name something which does not exist."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.detectors.service.backends import spelled
from kubewake.analytics.detectors.service.thresholds import Thresholds
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.analytics.history.window import Window

_FOLDER = Path(__file__).parent


class _Link(Struct, frozen=True):
    kind: str
    namespace: str
    name: str
    target_kind: str
    target: str  # empty for the default IngressClass
    port: str
    target_exists: bool
    ports: list[str] | None  # those that the Service has
    since: datetime
    until: datetime | None


def find_broken_links(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    for link in window.rows(_Link, _FOLDER / "references.sql", start=max(window.judged_from, window.extent.start)):
        scope = link.namespace if link.target_kind == "Service" else None
        if not link.target_exists and not window.extent.has_all(link.target_kind, scope):
            continue
        diagnosis, last_at = _diagnose(link), link.until or window.end
        too_young = last_at - link.since < thresholds.min_duration
        if diagnosis.severity == "info" and (too_young or link.until):
            continue
        yield Episode(
            namespace=link.namespace,
            subject=Subject(link.kind, link.name),
            started_at=link.since,
            last_at=last_at,
            ongoing=link.until is None,
            cause=diagnosis.cause,
            severity=diagnosis.severity,
            summary=diagnosis.summary,
            steps=[] if link.until else diagnosis.steps,
            evidence={"target_kind": link.target_kind, "target": link.target, "port": link.port or None},
            too_young=too_young,
            error_in_itself=diagnosis.severity != "info",
        )


def _diagnose(link: _Link) -> Diagnosis:
    services = kubectl(link.namespace, "get", "services")
    if link.kind == "StatefulSet":
        summary = f"Its governing Service {link.target} does not exist, so its pods have no DNS names of their own."
        step = Step("If they need them, create a headless Service of that name", services)
        return Diagnosis("governing_service_missing", summary, [step], severity="info")
    if link.target_kind == "IngressClass":
        problem = f"Its class {link.target} does not exist" if link.target else "It has no class, none is the default"
        step = Step("Set ingressClassName to a class that exists", kubectl(None, "get", "ingressclasses"))
        summary = f"{problem}, and no controller has given it an address."
        return Diagnosis("ingress_class_missing", summary, [step], severity="warning" if link.target else "info")
    if link.target_exists:
        offered = listing(link.ports or ())
        summary = f"It routes to port {link.port} of Service {link.target}, which has only port {offered}."
        step = Step("Set the backend to a port of the Service", kubectl(link.namespace, "edit", f"ingress/{link.name}"))
        return Diagnosis("backend_port_missing", summary, [step], severity="warning")
    summary = f"It routes to Service {link.target}, which does not exist."
    step = Step("Correct the backend's name, or create the Service", services)
    return Diagnosis("backend_missing", summary, [step], severity="warning")


def find_idle_policies(window: Window) -> Iterator[Episode]:
    for namespace, name, created_at, selector in window.frame(_FOLDER / "policies.sql").iter_rows():
        if window.extent.has_all("Pod", namespace):
            labels = json.loads(selector)
            yield Episode(
                namespace=namespace,
                subject=Subject("NetworkPolicy", name),
                started_at=created_at or window.extent.start,
                last_at=window.end,
                ongoing=True,
                cause="policy_selects_nothing",
                severity="info",
                summary=f"Its podSelector {spelled(labels)} matches no pod, so it has no effect.",
                steps=[Step("Compare the pods' labels", kubectl(namespace, "get", "pods", "--show-labels"))],
                evidence={"selector": labels},
            )
