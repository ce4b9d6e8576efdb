"""The changes that could have left a workload's pods without a node."""

import re
from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    CORDON,
    FieldTest,
    Suspect,
    either,
    field,
    in_container,
    in_pod,
    is_raised,
    is_set,
    one_of,
    preemptor,
    revision,
)
from kubewake.analytics.findings.finding import Finding

_REQUESTS = in_container(r"resources\.(requests|limits)", is_raised)
_SELECTOR = in_pod(r"nodeSelector|affinity(?!\.pod)")
_VOLUMES = in_pod("volumes")
_TEMPLATE_FIELDS = {
    "insufficient_resources": either(_REQUESTS, _SELECTOR),
    "never_fits": either(_REQUESTS, _SELECTOR),
    "selector_matches_no_node": _SELECTOR,
    "untolerated_taint": either(_SELECTOR, in_pod("tolerations")),
    "volume_node_conflict": either(_SELECTOR, _VOLUMES),
    "missing_pvc": _VOLUMES,
    "unbound_pvc": _VOLUMES,
    "topology_spread": in_pod("topologySpreadConstraints"),
    "host_port": either(in_container("ports"), in_pod("hostNetwork")),
    "scheduling_gate": in_pod("schedulingGates"),
    "scheduler_silent": in_pod("schedulerName"),
}
# The causes that one more usable node would remove.
_FOR_LACK_OF_NODES = (
    "selector_matches_no_node",
    "untolerated_taint",
    "nodes_cordoned",
    "insufficient_resources",
    "topology_spread",
    "anti_affinity_exceeds_nodes",
    "affinity_target_node_cordoned",
    "volume_node_conflict",
)
_ROLLOUT = timedelta(minutes=5)  # the first pods of a new revision may find room before one does not


def suspects(finding: Finding) -> Iterator[Suspect]:
    cause, evidence = finding.cause, finding.evidence
    if finding.severity == "info" and cause == "insufficient_resources":  # an ordinary queue
        return
    if edits := in_pod("affinity") if "affinity" in cause else _TEMPLATE_FIELDS.get(cause):
        yield from revision(finding.namespace, *finding.subject, edits, grace=_ROLLOUT)
    if cause in _FOR_LACK_OF_NODES:
        yield from _nodes_taken_away(finding)
    if cause == "missing_pvc" and evidence.get("claim"):
        yield Suspect("PersistentVolumeClaim", finding.namespace, evidence["claim"], action="deleted")
    if cause == "unbound_pvc" and evidence.get("unbound_reason") == "class_missing":
        yield Suspect("StorageClass", None, evidence["storage_class"], action="deleted")
    if cause == "lost_claim" and evidence.get("volume"):
        yield Suspect("PersistentVolume", None, evidence["volume"], action="deleted", can_be_undone=False)
    yield from preemptor(finding)


def _nodes_taken_away(finding: Finding) -> Iterator[Suspect]:
    """A node outside the pod's selector is refused for that alone, so the cordoned and tainted ones would suit it."""
    for group in finding.evidence.get("refusals") or ():
        words = set(re.split(r"[\s,()=]+", group["detail"]))
        if group["reason"] == "node_selector":
            yield Suspect("Node", None, None, field(rf"^metadata\.labels\[{one_of(words)}\]", _loses(words)))
        elif group["reason"] == "node_unschedulable":
            yield from (Suspect("Node", None, node, CORDON) for node in group["nodes"])
        elif group["reason"] == "taint":
            keys = one_of(word.partition(":")[0] for word in words)
            taint = field(rf"^spec\.taints\[{keys}:No", is_set)
            yield from (Suspect("Node", None, node, taint) for node in group["nodes"])


def _loses(wanted: set[str]) -> FieldTest:
    return lambda change: change.before in wanted and change.after not in wanted
