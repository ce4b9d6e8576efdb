"""The changes that could have left a Service or an Ingress leading nowhere."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    SCALE_TO_ZERO,
    FieldTest,
    Suspect,
    either,
    field,
    holds,
    in_container,
    is_set,
    revision,
)
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import TEMPLATE

_AT_ONCE = timedelta(minutes=2)  # an edit of a Service or an Ingress takes effect as it is made
_ROLLOUT = timedelta(days=1)  # the Service works until the last old pod has gone


def suspects(finding: Finding) -> Iterator[Suspect]:
    namespace, (kind, name), evidence = finding.namespace, finding.subject, finding.evidence
    workload = evidence.get("workload_kind") or "", evidence.get("workload") or ""
    match finding.cause:
        case "selector_mismatch":
            yield Suspect(kind, namespace, name, field(r"^spec\.selector", is_set), within=_AT_ONCE)
            labels = _loses_label(evidence.get("selector") or {})
            yield from revision(namespace, *workload, labels, grace=_ROLLOUT)
        case "target_port_missing" | "target_port_mismatch" | "protocol_mismatch":
            target = str(evidence.get("target_port"))
            yield Suspect(kind, namespace, name, _targets(target, evidence.get("protocol")), within=_AT_ONCE)
            yield from revision(namespace, *workload, _stops_declaring(target), grace=_ROLLOUT)
        case "no_ready_endpoints":
            yield Suspect(kind, namespace, name, field(r"^spec\.selector"), within=timedelta(0))
        case "scaled_to_zero":
            yield Suspect(workload[0], namespace, workload[1], SCALE_TO_ZERO, can_be_undone=False)
        case "no_address":
            yield Suspect(kind, namespace, name, field(r"^spec\.(type|loadBalancer)"), within=_AT_ONCE)
        case "backend_missing" | "backend_port_missing" | "governing_service_missing" if evidence.get("target"):
            port = evidence.get("port") if finding.cause == "backend_port_missing" else None
            yield Suspect(kind, namespace, name, _routes_to(evidence["target"], port), within=_AT_ONCE)
            edits = _takes_port_away(port) if port else None
            yield Suspect("Service", namespace, evidence["target"], edits, "deleted", within=_AT_ONCE)
        case "ingress_class_missing":
            yield Suspect(kind, namespace, name, field(r"^spec\.ingressClassName"), within=_AT_ONCE)
            if evidence.get("target"):
                yield Suspect("IngressClass", None, evidence["target"], action="deleted")


def _loses_label(selector: Mapping[str, str]) -> FieldTest:
    def loses(key: str, value: str) -> FieldTest:
        return field(rf"{TEMPLATE}metadata\.labels\[{re.escape(key)}\]", lambda change: change.before == value)

    return either(*(loses(key, value) for key, value in selector.items()))


def _targets(port: str, protocol: str | None) -> FieldTest:
    """Edits of a Service that send it to this port of the pods, or to other pods."""
    return either(
        field(r"^spec\.selector", is_set),
        field(r"^spec\.ports\[[^]]+\]$", lambda change: holds(change.after, "targetPort", port)),
        field(r"^spec\.ports\[[^]]+\]\.targetPort$", lambda change: change.after == port),
        field(r"^spec\.ports\[[^]]+\]\.protocol$", lambda change: change.after == protocol),
    )


def _stops_declaring(port: str) -> FieldTest:
    """Edits of a container that remove the port of this name or number, or change its protocol."""
    return either(
        in_container(r"ports\[[^]]+\]$", lambda change: holds(change.before, "name|containerPort", port)),
        in_container(r"ports\[[^]]+\]\.(name|containerPort)$", lambda change: change.before == port),
        in_container(r"ports\[[^]]+\]\.protocol$"),
    )


def _routes_to(service: str, port: str | None) -> FieldTest:
    """Edits of an Ingress that name this Service, or this port."""
    routes = r"^spec\.(rules|defaultBackend)"
    return either(
        field(routes, lambda change: holds(change.after, "name", service)),
        field(rf"{routes}.*\.service\.name$", lambda change: change.after == service),
        field(rf"{routes}.*\.service\.port\.", lambda change: port is not None and change.after == port),
    )


def _takes_port_away(port: str) -> FieldTest:
    return either(
        field(r"^spec\.ports\[[^]]+\]$", lambda change: holds(change.before, "port|name", port)),
        field(r"^spec\.ports\[[^]]+\]\.(port|name)$", lambda change: change.before == port),
    )
