"""A Service or an Ingress leads nowhere."""

from collections.abc import Iterator
from pathlib import Path

from kubewake.analytics.detectors.base import Detector, Episode, Lead
from kubewake.analytics.detectors.service.endpoints import find_dead_ends, with_past_selection
from kubewake.analytics.detectors.service.references import find_broken_links, find_idle_policies
from kubewake.analytics.detectors.service.thresholds import Thresholds
from kubewake.analytics.detectors.service.triggers import suspects
from kubewake.analytics.diagnosis.result import Cause
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl
from kubewake.analytics.history.window import Window

_FOLDER = Path(__file__).parent
_INGRESS_NEEDS = ("Ingress", "Service")

RUNBOOK = """\
A Service's selector or port, or an Ingress's backend, leads nowhere. A selector that matches no pod is reported only
with a near miss: pods that it selected before, a workload of the Service's name, or pods without a Service that are one
label or a typo away. A process may listen on a port that it does not declare, so a numeric `targetPort` that differs is
a warning only when the probes show where the pods listen. Headless, ExternalName, selector-less and left-over Services
are not reported, and one whose workload is scaled to zero is `info`. Pods that fail are reported on their workload.

**Harm.** Clients get refused connections, timeouts or 503s, while the pods may look healthy.

**What to do.** Correct the selector, port or backend that the finding names.
"""

LEAD = Lead(
    words=r"no endpoints|(service|ingress) .{0,40}(unreachable|not reachable|refused|50[23])",
    symptom="a Service that does not answer",
    explanation="Its selector may match no ready pod, or its targetPort may not be the one that the pods listen on.",
    command="kubectl describe services,ingresses,pods",
)

CAUSES = [
    Cause("selector_mismatch", "The selector matches no pod, and nearly matches a workload's."),
    Cause("target_port_missing", "No selected container has a port with the name in `targetPort`."),
    Cause("target_port_mismatch", "The number in `targetPort` is not one that the pods declare or probe."),
    Cause("protocol_mismatch", "The pods declare the port with another protocol."),
    Cause("no_ready_endpoints", "No selected pod is ready, and no other finding says why."),
    Cause("scaled_to_zero", "The selected workload has zero replicas."),
    Cause("no_address", "A controller fails to provide the load balancer.", ("Service", "Event")),
    Cause("backend_missing", "An Ingress routes to a Service that does not exist.", _INGRESS_NEEDS),
    Cause("backend_port_missing", "An Ingress routes to a port that its Service lacks.", _INGRESS_NEEDS),
    Cause("ingress_class_missing", "An Ingress has no address, and its class does not exist.", ("Ingress",)),
    Cause("governing_service_missing", "A StatefulSet's `serviceName` names no Service.", ("StatefulSet", "Service")),
    Cause("policy_selects_nothing", "A NetworkPolicy selects no pod.", ("NetworkPolicy", "Pod")),
]


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not any(map(window.extent.has, ("Service", "Ingress", "NetworkPolicy"))):
        return
    kinds = {kind for (kind,) in window.run(_FOLDER / "kinds.sql").fetchall()}
    if "Service" in kinds:
        yield from find_dead_ends(window, thresholds)
        yield from _find_missing_addresses(window, thresholds)
    if kinds & {"Ingress", "StatefulSet"}:
        yield from find_broken_links(window, thresholds)
    if "NetworkPolicy" in kinds:
        yield from find_idle_policies(window)


def _find_missing_addresses(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    for namespace, name, since, until, reason, message in window.frame(_FOLDER / "load_balancers.sql").iter_rows():
        describe = Step("See the controller's errors", kubectl(namespace, "describe", f"service/{name}"))
        yield Episode(
            namespace=namespace,
            subject=Subject("Service", name),
            started_at=since,
            last_at=until or window.end,
            ongoing=until is None,
            cause="no_address",
            severity="warning",
            summary=f"Its load balancer has no address. Its controller says {reason}: {(message or '').rstrip('.')}.",
            steps=[] if until else [describe],
            evidence={"reason": reason, "message": message},
            too_young=(until or window.end) - since < thresholds.no_endpoints,
            error_in_itself=True,
        )


DETECTOR = Detector(
    name="service",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    finish=with_past_selection,
    needs=("Service", "Pod"),
    chart="timeline",
    evidence_query=_FOLDER / "evidence.sql",
    evidence_needs_pods=False,
)
