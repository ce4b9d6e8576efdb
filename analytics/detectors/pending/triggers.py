"""The changes that could have left a workload's pods without a node."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from kubewake.analytics.detectors.suspects import (
    CORDON,
    TAINT,
    FieldTest,
    Suspect,
    either,
    field,
    holds,
    in_container,
    in_pod,
    is_less,
    is_lowered,
    is_raised,
    is_set,
    one_of,
    preemptor,
    revision,
)
from kubewake.analytics.detectors.template_edits import affinity, lost_toleration, raised_request
from kubewake.analytics.diagnosis.scheduling.replayed_pod import MOST_NAMES, SHORTAGES, WaitDiagnosis
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.model.selectors import REQUIRED

_NODE_AFFINITY = affinity("nodeAffinity", REQUIRED)
_SELECTOR = either(in_pod("nodeSelector", is_set), _NODE_AFFINITY)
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
_CLOSURES = ("node_unschedulable", "taint")
# What would keep a pod off a node even if the node were open, besides a lack of room.
_OBSTACLES = ("volume_node_conflict", "host_port", "topology_spread", "pod_affinity", "pod_anti_affinity")
_ROLLOUT = timedelta(minutes=5)  # the first pods of a new revision may find room before one does not
_REPLACEMENT = timedelta(minutes=5)  # by then the pods of a deleted node have been collected and made again


def closed_nodes(diagnosis: WaitDiagnosis) -> dict[str, list[str]]:
    """Evidence of the nodes that a cordon or a taint closes to the pod, and where no volume or other pod bars it."""
    obstacles = {*_OBSTACLES, *(SHORTAGES if diagnosis.cause == "insufficient_resources" else ())}
    closed = {node for group in diagnosis.groups if group.reason in _CLOSURES for node in group.nodes}
    if diagnosis.cause not in _FOR_LACK_OF_NODES or not closed:
        return {}
    closed.difference_update(*(group.nodes for group in diagnosis.groups if group.reason in obstacles))
    cordoned = {node for group in diagnosis.groups if group.reason == "node_unschedulable" for node in group.nodes}
    # Many nodes are tainted for good, and must not crowd a cordoned one out of the list.
    names = [*sorted(closed & cordoned)[:MOST_NAMES], *sorted(closed - cordoned)[:MOST_NAMES]]
    return {"closed_nodes": names} if names else {}


def suspects(finding: Finding) -> Iterator[Suspect]:
    cause, evidence = finding.cause, finding.evidence
    if finding.severity == "info" and cause == "insufficient_resources":  # an ordinary queue
        return
    if edits := _template_edits(cause, evidence):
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


def _template_edits(cause: str, evidence: Mapping[str, Any]) -> FieldTest | None:
    if "affinity" in cause:
        return affinity("podAntiAffinity" if "anti_affinity" in cause else "podAffinity", REQUIRED)
    match cause:
        case "insufficient_resources" | "never_fits":
            requests = evidence.get("requests") or {}
            return either(_SELECTOR, *(raised_request(name, requests.get(name)) for name in _lacking(evidence)))
        case "selector_matches_no_node" if unmet := _words(evidence.get("unmet") or ""):
            return either(in_pod(rf"nodeSelector\[{one_of(unmet)}\]", is_set), _naming(unmet, _NODE_AFFINITY))
        case "selector_matches_no_node":
            return _SELECTOR
        case "untolerated_taint":
            taints = evidence.get("taints")
            return either(_SELECTOR, lost_toleration(taints) if taints else in_pod("tolerations", _was_set))
        case "volume_node_conflict":
            return either(_SELECTOR, _mounts_claim(None))
        case "missing_pvc" | "unbound_pvc":
            return _mounts_claim(evidence.get("claim"))
        case "topology_spread":
            key = re.escape(evidence["topology_key"]) if evidence.get("topology_key") else "[^]]+"
            return in_pod(rf"topologySpreadConstraints\[{key}(#\d+)?\]", _tightens_spread)
        case "host_port":
            takes_port = in_container("ports", lambda change: "hostPort" in change.field + (change.after or ""))
            return either(takes_port, in_pod("hostNetwork", is_set))
        case "scheduling_gate":
            return in_pod("schedulingGates", is_set)
        case "scheduler_silent":
            return in_pod("schedulerName")
    return None


def _lacking(evidence: Mapping[str, Any]) -> list[str]:
    """The resources of which the closest node has too little, or else those that the scheduler names."""
    supply = next((evidence[key] for key in ("free", "allocatable", "beside_daemons") if key in evidence), None)
    if supply is None:
        return re.findall(r"Insufficient ([\w./-]*\w)", evidence.get("scheduler_message") or "")
    requests = evidence.get("requests") or {}
    return [name for name, amount in requests.items() if is_less(supply.get(name, "0"), amount)]


def _words(selector: str) -> set[str]:
    return set(re.findall(r"[^\s,()=!<>]+", selector))


def _naming(words: set[str], test: FieldTest) -> FieldTest:
    """Narrows `test` to the edits whose field or value has one of the words, and to the removal of an alternative."""
    named = re.compile(rf'[\["]{one_of(words)}[]"#]')
    return lambda change: test(change) and (change.after is None or bool(named.search(change.field + change.after)))


def _was_set(change: FieldChange) -> bool:
    return change.before is not None


def _mounts_claim(claim: str | None) -> FieldTest:
    def names_it(change: FieldChange) -> bool:
        if change.field.endswith(".claimName"):
            return claim in (None, change.after)
        after = change.after or ""
        is_ephemeral = "ephemeral" in change.field + after  # its claim is named after the pod
        return is_ephemeral or (holds(after, "claimName", claim) if claim else '"claimName"' in after)

    return in_pod("volumes", names_it)


def _tightens_spread(change: FieldChange) -> bool:
    if change.field.endswith(".maxSkew"):
        return is_lowered(change)
    if change.field.endswith(".minDomains"):
        return is_raised(change)
    is_removed = change.after is None and bool(re.search(r"Constraints\[[^]]+\]$", change.field))
    return not is_removed and "ScheduleAnyway" not in (change.after or "")


def _nodes_taken_away(finding: Finding) -> Iterator[Suspect]:
    evidence, pod = finding.evidence, finding.evidence.get("pod")
    for node in evidence.get("closed_nodes") or ():
        yield Suspect("Node", None, node, either(CORDON, TAINT), taken_from=pod)
    for group in evidence.get("refusals") or ():
        if group["reason"] == "node_selector":
            labels = field(rf"^metadata\.labels\[{one_of(_words(group['detail']))}\]")
            yield Suspect("Node", None, None, labels, taken_from=pod)
    # An autoscaler deletes idle nodes as a matter of course, and adds one when it is needed.
    if finding.cause == "selector_matches_no_node" and evidence.get("refusals") and "autoscaler" not in evidence:
        yield Suspect("Node", None, None, action="deleted", within=_REPLACEMENT, taken_from=pod, can_be_undone=False)
