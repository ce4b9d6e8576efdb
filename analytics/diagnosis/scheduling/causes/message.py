"""What can be said from the scheduler's own message, where the replay has no nodes or cannot see the reason."""

import re
from collections.abc import Collection

from kubewake.analytics.diagnosis.messages.scheduling_advice import UNNAMED_TAINT
from kubewake.analytics.diagnosis.result import Outlook
from kubewake.analytics.diagnosis.scheduling.causes.affinity import find_target, known_matches
from kubewake.analytics.diagnosis.scheduling.causes.capacity import amounts
from kubewake.analytics.diagnosis.scheduling.filters.affinity import affinity_terms
from kubewake.analytics.diagnosis.scheduling.filters.nodes import selector_text
from kubewake.analytics.diagnosis.scheduling.replay import other_scheduler
from kubewake.analytics.diagnosis.scheduling.replayed_pod import SHORTAGES, ReplayedPod, WaitDiagnosis
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.model.text import alternatives

# The reasons of the first filters. A cluster with several node pools reports these for any pending pod.
SORTING = frozenset(["node_selector", "taint", "node_unschedulable", "node_condition"])
_NEVER_REPLAYED = frozenset(["volume_limit", "volume_in_use", "device_claim", "gang"])
_ABOUT_PODS = SHORTAGES | {"host_port", "topology_spread", "pod_affinity", "pod_anti_affinity"}
_ABOUT_VOLUMES = frozenset(["volume_unbound", "volume_node_conflict"])
_ABSENT_CLAIM = re.compile(r'persistentvolumeclaim "[^"]+" (not found|is being deleted)')

# A reason in the message: the cause that it supports, what stands in the way, and what to do.
_BY_REASON = {
    "insufficient_resource": ("insufficient_resources", "a lack of room", "Wait, lower its requests or add a node"),
    "too_many_pods": ("insufficient_resources", "the limit of pods on a node", "Wait, or add a node"),
    "node_selector": ("selector_matches_no_node", "its node selector", "Check the selector against the nodes' labels"),
    "taint": ("untolerated_taint", "a taint", "If it belongs on a tainted node, add a toleration"),
    "node_unschedulable": ("nodes_cordoned", "a cordon", "If it belongs on a cordoned node, uncordon that"),
    "node_condition": ("nodes_not_ready", "a node that is not healthy", "Repair or replace the nodes"),
    "pod_affinity": ("pod_affinity_unmet", "its pod affinity", "Check that the pod it must be near runs"),
    "pod_anti_affinity": ("anti_affinity_conflict", "pod anti-affinity", "Add a node, or relax the anti-affinity"),
    "topology_spread": ("topology_spread", "its topology spread", "Relax the spread constraint"),
    "host_port": ("host_port", "a host port in use", "Drop the hostPort, or choose another"),
    "volume_unbound": ("unbound_pvc", "a claim that is missing or not bound", "Create or bind the claim"),
    "volume_node_conflict": ("volume_node_conflict", "where its volume can be", "Add a node where the volume is"),
    "volume_limit": ("volume_limit", "the limit of volumes on a node", "Wait, or add a node"),
    "volume_in_use": ("volume_in_use", "a volume that another pod holds", "Stop the other pod"),
    "device_claim": ("device_claim", "its device claims", "Check its ResourceClaims"),
    "gang": ("gang", "its group, which must be placed whole", "Make room for the whole group"),
    "no_nodes": ("no_nodes", "that there are no nodes", "Add a node"),
}


def from_message_alone(replayed: ReplayedPod, unknown: str = "") -> WaitDiagnosis:
    unknown = unknown or ("Nodes are" if replayed.state.nodes is None else "The pod's spec is")
    more = f" {unknown} not known; with nodes and pods recorded, a replay would show what each node lacks."
    if not replayed.message:
        summary = f"The data holds no message from the scheduler about it.{more}"
        return WaitDiagnosis("unknown", summary, [replayed.describe("Look at the pod's Events")], outlook="depends")
    parsed = replayed.parsed
    reasons = [reason for reason in replayed.reported if reason not in SORTING]
    # Older schedulers count a node under each of its reasons, so a shortage may be that of nodes ruled out anyway.
    if parsed.nodes_total and sum(replayed.reported.get(reason) or 0 for reason in SORTING) >= parsed.nodes_total:
        reasons = ["node_selector"] if replayed.reported.get("node_selector") == parsed.nodes_total else []
    if len(reasons) > 1 and "pod_affinity_or_anti_affinity" in reasons:
        reasons.remove("pod_affinity_or_anti_affinity")
    # The scheduler checks the selector after cordons and taints, so when those are reported too, the selector may or
    # may not be the real obstacle.
    reasons = reasons or list(replayed.reported)
    is_proved = reasons == ["node_selector"] and replayed.reported["node_selector"] == parsed.nodes_total is not None
    if SHORTAGES.issuperset(reasons):
        more = f" {unknown} not known, so this may be a queue, or a request that no node can ever hold."
    return from_reasons(replayed, reasons, "blocked" if is_proved else "depends", more)


def fits_yet_waits(replayed: ReplayedPod) -> WaitDiagnosis | None:
    fits = replayed.replay.fits
    if not fits:
        return None
    blind = set(_NEVER_REPLAYED)
    if not replayed.sees_all_pods:
        blind |= _ABOUT_PODS
    if replayed.state.claims is None or replayed.state.volumes is None:
        blind |= _ABOUT_VOLUMES
    if reasons := [reason for reason in replayed.reported if reason in blind]:
        sized = all(replayed.index.nodes[node].allocatable for node in fits)
        if SHORTAGES.issuperset(reasons) and sized and not affinity_terms(replayed):
            return from_reasons(
                replayed, reasons, "transient", f" It would fit on {listing(fits)} once other pods leave."
            )
        return from_reasons(replayed, reasons, "depends", "")
    summary = f"By the filters that can be replayed, it fits on {listing(fits)}."
    scheduler = other_scheduler(replayed.spec)
    if replayed.message:
        summary += f" The scheduler last said otherwise: {replayed.quoted_message}. It may not have tried again since."
    elif scheduler and not replayed.spec.get("nodeName"):
        summary += f' It names the scheduler "{scheduler}", which has said nothing about it.'
        fix = replayed.change(f'Start the scheduler "{scheduler}", or correct schedulerName')
        return WaitDiagnosis("scheduler_silent", summary, [fix], {"scheduler": scheduler}, outlook="depends")
    return WaitDiagnosis(
        "unknown", summary, [replayed.describe("If it still waits, look at its Events")], outlook="depends"
    )


def from_reasons(replayed: ReplayedPod, reasons: Collection[str], outlook: Outlook, more: str) -> WaitDiagnosis:
    known = {reason: _BY_REASON[reason] for reason in reasons if reason in _BY_REASON}
    causes = {cause for cause, _, _ in known.values()}
    cause = causes.pop() if len(causes) == 1 and len(known) == len(reasons) else "unknown"
    if cause == "unbound_pvc" and _ABSENT_CLAIM.search(replayed.message):
        cause = "missing_pvc"
    summary = f"The scheduler says: {replayed.quoted_message}."
    if known:
        obstacles = alternatives(obstacle for _, obstacle, _ in known.values())
        summary += f" So the obstacle {'may be' if cause == 'unknown' else 'is'} {obstacles}."
    summary += _own_terms(replayed, reasons)
    fix = [Step(advice) for _, _, advice in known.values()]
    if "taint" in reasons and replayed.parsed.has_unnamed_taint:
        summary += f" The taint is {UNNAMED_TAINT[0]}."
        fix[list(known).index("taint")] = UNNAMED_TAINT[1]
    if "pod_affinity" in reasons and (terms := affinity_terms(replayed)):
        summary += known_matches(replayed, terms)
        fix = [find_target(replayed, terms)]
    if _ABOUT_VOLUMES & set(reasons):
        fix.append(Step("See the state of its claims", kubectl(replayed.namespace, "describe", "pvc")))
    fix.append(replayed.describe("Read the pod's spec and Events"))
    return WaitDiagnosis(
        cause, summary + more, fix, outlook=outlook, new_node_may_help=True, needs_action=cause == "missing_pvc"
    )


def _own_terms(replayed: ReplayedPod, reasons: Collection[str]) -> str:
    """A sentence on what the pod's spec, if known, asks for under each reason in the message."""
    asks = []
    if "insufficient_resource" in reasons and replayed.footprint.requests:
        short = [name for name in replayed.parsed.resources if name in replayed.footprint.requests]
        asks.append(f"requests {amounts(replayed.footprint.requests, short)}")
    if "node_selector" in reasons and (rule := selector_text(replayed.spec)):
        asks.append(f"has {rule}")
    if "pod_affinity" in reasons and (terms := affinity_terms(replayed)):
        asks.append(f"must run near a pod with {listing(map(str, terms))}")
    return f" It {listing(asks)}." if asks else ""
