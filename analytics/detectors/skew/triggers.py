"""The changes that could have kept a workload's pods off the other nodes."""

from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    CORDON,
    TAINT,
    Suspect,
    revision,
)
from kubewake.analytics.detectors.template_edits import affinity
from kubewake.analytics.findings.finding import Finding


def suspects(finding: Finding) -> Iterator[Suspect]:
    edits = {"other_nodes_cordoned": CORDON, "other_nodes_tainted": TAINT}.get(finding.cause)
    pod = next(iter(finding.evidence.get("names") or ()), None)
    for node, cause in (finding.evidence.get("other_nodes") or {}).items():
        if edits and cause == finding.cause:
            # No pod moves when the node comes back, so undoing the change is no fix.
            yield Suspect("Node", None, node, edits, taken_from=pod, can_be_undone=False)
    if finding.cause == "pod_affinity":
        yield from revision(finding.namespace, *finding.subject, affinity("podAffinity"), grace=timedelta(minutes=10))
