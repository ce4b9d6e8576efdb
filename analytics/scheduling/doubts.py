"""Reasons to trust a verdict less: the scheduler disagrees, another scheduler decides, or new nodes may come."""

import re
from collections.abc import Iterable
from dataclasses import replace

from kubewake.analytics.messages import parse_scheduling
from kubewake.analytics.scheduling.case import Case, Verdict
from kubewake.analytics.scheduling.replay import other_scheduler
from kubewake.analytics.scheduling.state import Notice

AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_SCALING_UP = ("TriggeredScaleUp", "Nominated")
# A pool at its limit, or a cloud with no machine to spare, is a queue. Any other refusal is about the pod.
_DECLINED_FOR_NOW = re.compile(r"max .{0,60}reached|backoff|not ready for|exceed limits|offering|quota", re.I)
# Schedulers of different versions name these in each other's place.
_SAME_REASON = {
    "node_condition": "taint",
    "node_unschedulable": "taint",
    "too_many_pods": "insufficient_resource",
    "pod_affinity": "pod_affinity_or_anti_affinity",
    "pod_anti_affinity": "pod_affinity_or_anti_affinity",
}


def weigh_doubts(case: Case, verdict: Verdict) -> Verdict:
    for doubt in (_scheduler_disagrees, _nodes_unseen, _other_rules, _autoscaler):
        verdict = doubt(case, verdict)
    return verdict


def _scheduler_disagrees(case: Case, verdict: Verdict) -> Verdict:
    """The scheduler gives a reason for each node, so one of ours for the deciding nodes must be among them."""
    if not verdict.nodes or not case.reported or case.reported.keys() & {"other", "gang", "volume_unbound"}:
        return verdict
    # A message about another number of nodes is older than a change to them, and disputes nothing.
    if parse_scheduling(case.message).nodes_total != len(case.index.nodes):
        return verdict
    if _folded(each.reason for each in case.refusals(verdict.nodes)) & _folded(case.reported):
        return verdict
    summary = (
        f"The replay and the scheduler disagree, so the data is incomplete or one of them is out of date. "
        f"The scheduler says: {case.quoted_message}. The replay says: {verdict.summary}"
    )
    evidence = verdict.evidence | {"replay_cause": verdict.cause}
    return Verdict("unknown", "depends", summary, [case.describe("See what the scheduler says now")], evidence)


def _nodes_unseen(case: Case, verdict: Verdict) -> Verdict:
    if verdict.outlook != "blocked" or not verdict.new_node_may_help or not verdict.nodes or not case.message:
        return verdict
    parsed, known = parse_scheduling(case.message), len(case.index.nodes)
    if (parsed.nodes_total or 0) <= known or parsed.outlook == "blocked":
        return verdict
    return _unproved(verdict, f"The scheduler last counted {parsed.nodes_total} nodes, and only {known} are known.")


def _other_rules(case: Case, verdict: Verdict) -> Verdict:
    scheduler = other_scheduler(case.spec)
    if verdict.outlook != "blocked" or not scheduler:
        return verdict
    return _unproved(verdict, f'Its scheduler, "{scheduler}", may have other rules.')


def _autoscaler(case: Case, verdict: Verdict) -> Verdict:
    notice = autoscaler_decision(case)
    at_stake = verdict.outlook == "blocked" and verdict.new_node_may_help
    if notice is None:
        if at_stake and case.state.autoscaler_seen:
            return _unproved(verdict, "An autoscaler is at work and has not declined, so it may add such a node.")
        return verdict
    said = notice.message[:300].rstrip(" .:")
    verdict = replace(verdict, evidence=verdict.evidence | {"autoscaler": said})
    if notice.reason in _SCALING_UP:
        note = f"The autoscaler is adding a node ({said})."
    elif _DECLINED_FOR_NOW.search(notice.message):
        note = f"The autoscaler cannot add a node for now ({said})."
    else:
        return replace(verdict, summary=f"{verdict.summary} The autoscaler declined to add a node.")
    return _unproved(verdict, note) if at_stake else replace(verdict, summary=f"{verdict.summary} {note}")


def autoscaler_decision(case: Case) -> Notice | None:
    return next(filter(_is_autoscaler_decision, case.context.notices[::-1]), None)


def _is_autoscaler_decision(notice: Notice) -> bool:
    if notice.reason in ("TriggeredScaleUp", "NotTriggerScaleUp"):
        return True
    return "karpenter" in notice.source and notice.reason in ("Nominated", "FailedScheduling")


def _unproved(verdict: Verdict, why: str) -> Verdict:
    return replace(verdict, outlook="depends", summary=f"{verdict.summary} {why}")


def _folded(reasons: Iterable[str]) -> set[str]:
    return {_SAME_REASON.get(reason, reason) for reason in reasons}
