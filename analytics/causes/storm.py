"""Why a workload keeps losing its pods."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from kubewake.analytics.causes import storm_fixes
from kubewake.analytics.causes.taints import eviction_by_taint, spell
from kubewake.analytics.findings import Severity
from kubewake.analytics.history.nodes import DOWN_TAINTS
from kubewake.analytics.history.pods import Life
from kubewake.analytics.history.window import Window
from kubewake.analytics.scheduling.selectors import dig
from kubewake.analytics.scheduling.state import Notice, Object
from kubewake.analytics.wording import count, kubectl, listing, moment, span, step

CAUSES = {
    "pinned_to_down_node": "`spec.nodeName` puts each pod on a node that is down, where its toleration runs out.",
    "pinned_to_noexecute_node": "`spec.nodeName` puts each replacement on a node whose NoExecute taint evicts it.",
    "pinned_to_missing_node": "`spec.nodeName` names a node that does not exist, so each pod is collected.",
    "toleration_expires": "The pod is scheduled onto a node whose taint it tolerates only for `tolerationSeconds`.",
    "kubelet_rejects_pinned_pod": "`spec.nodeName` skips the scheduler's checks, and the kubelet refuses each pod.",
    "kubelet_rejects_scheduled_pod": "Kubelets refuse each pod for something that the scheduler does not check.",
    "evicted_by_node_pressure": "A kubelet short of memory, disk or PIDs evicts each pod.",
    "evicted_over_storage_limit": "Each pod outgrows its own ephemeral storage limit.",
    "evicted_through_api": "Something keeps calling the eviction API, outside any drain.",
    "preempted": "Pods of higher priority keep taking each replacement's place.",
    "replicaset_storm": "A Deployment keeps making new ReplicaSets.",
}


@dataclass(frozen=True)
class Loop:
    lost: list[Life]  # in the order in which they were lost
    pod: Object  # one of them
    notices: list[Notice]
    period: timedelta | None

    @property
    def latest(self) -> Life:
        return self.lost[-1]

    @property
    def pinned(self) -> bool:
        # A dump or an Event can hide how one pod got its node, so the majority decides.
        return 2 * sum(loss["pinned"] for loss in self.lost) > len(self.lost)

    @property
    def nodes(self) -> list[str]:
        return [node for node, _ in Counter(loss["node"] for loss in self.lost if loss["node"]).most_common()]

    @property
    def where(self) -> str:
        return listing(self.nodes) or "its node"

    def said(self, *reasons: str) -> str:
        """What the kubelet or the scheduler said as it took the pod."""
        told = [notice.message for notice in self.notices if notice.reason in reasons]
        return str(dig(self.pod, "status", "message") or (told[-1] if told else "")).strip().rstrip(".")[:300]


@dataclass(frozen=True)
class _Reading:
    cause: str
    summary: str
    fix: list[str]
    severity: Severity = "critical"
    evidence: dict[str, Any] = field(default_factory=dict)


def explain_loop(window: Window, loop: Loop, pods: list[Life]) -> dict[str, Any]:
    """The fields of an Episode that say why, and what to do."""
    hows = Counter(loss["how"] for loss in loop.lost)
    how = hows.most_common(1)[0][0]
    by_taint = _by_taint(window, loop) if how in ("taint", "deleted") else None
    reading = by_taint or _by_missing_node(window, loop) or _EXPLAIN.get(how, _unexplained)(loop)

    node = loop.nodes[0] if len(loop.nodes) == 1 else None
    state = window.nodes.get(node, window.end)
    node_down = state is not None and state.ready != "True"
    # A pod that a live kubelet is shutting down is not stuck.
    overdue = [
        pod for pod in pods if pod["terminating"] and (node_down or window.end - pod["ended_at"] > timedelta(minutes=2))
    ]
    terminating, failed = len(overdue), sum(bool(pod["failed"]) for pod in pods)
    owner = loop.latest | {"node": node}
    stop = storm_fixes.stop(owner) if reading.severity == "critical" and not owner["owner_stopped"] else []
    pile = storm_fixes.clear_pile(owner, loop.pod, terminating=terminating, failed=failed, node_down=node_down)
    return {
        "cause": reading.cause,
        "severity": reading.severity,
        "summary": reading.summary,
        "fix": [*stop, *reading.fix, *pile],
        "node": node,
        "follows_node_failure": reading.evidence.get("taint", "").partition(":")[0] in DOWN_TAINTS,
        "evidence": {
            "terminating": terminating,
            "failed": failed,
            "period_seconds": loop.period.total_seconds()
            if loop.period
            else reading.evidence.get("toleration_seconds"),
            "owner": f"{owner['owner_kind']}/{owner['owner_name']}",
            "nodes": loop.nodes[:10],
            "last_pod": owner["name"],
            "lower_bound": any(pod["uid"] is None for pod in pods),
            **reading.evidence,
        },
    }


def _by_taint(window: Window, loop: Loop) -> _Reading | None:
    latest = loop.latest
    node = window.nodes.get(latest["node"], latest["ended_at"] + timedelta(seconds=1))
    eviction = eviction_by_taint(loop.pod, node)
    if node is None or eviction is None:
        return _by_unseen_taint(loop) if latest["how"] == "taint" else None
    taint = spell(eviction.taint)
    evidence = {"taint": taint, "toleration_seconds": eviction.after_seconds}
    when = (
        f"when its {span(timedelta(seconds=eviction.after_seconds))} toleration runs out"
        if eviction.tolerated
        else "at once"
    )
    if not loop.pinned:
        if not eviction.tolerated:
            return None
        summary = (
            f"Its toleration of {taint} lets the scheduler place it on {loop.where}, and each pod is evicted {when}."
        )
        fix = [f"Fix it: remove that toleration, or its tolerationSeconds if the pod belongs on {loop.where}"]
        return _Reading("toleration_expires", summary, fix, evidence=evidence)
    fix = [storm_fixes.unpin(latest)]
    if eviction.taint.get("key") in DOWN_TAINTS:
        condition = "unreachable" if eviction.taint["key"] == DOWN_TAINTS[0] else "not ready"
        since = f" since {moment(node.ready_changed_at)}" if node.ready_changed_at and node.ready != "True" else ""
        summary = f"spec.nodeName pins it to {node.name}, {condition}{since}. Each replacement is evicted {when}."
        return _Reading("pinned_to_down_node", summary, fix, evidence=evidence)
    summary = f"spec.nodeName pins it to {node.name}, which has the taint {taint}. Each replacement is evicted {when}."
    return _Reading("pinned_to_noexecute_node", summary, fix, evidence=evidence)


def _by_unseen_taint(loop: Loop) -> _Reading:
    """Without the node's history, only the pods' own Events can tell."""
    evicted = "The taint manager evicts each replacement"
    if loop.pinned and any(loss["node_went_down"] for loss in loop.lost):
        summary = f"{evicted}. No scheduler placed them, so spec.nodeName pins them to {loop.where}, which went down."
        return _Reading("pinned_to_down_node", summary, [storm_fixes.unpin(loop.latest)])
    hint = " No scheduler placed them, which points to spec.nodeName." if loop.pinned else ""
    look = step("See which node they get", kubectl(loop.latest["namespace"], "get", "pods", "-o", "wide"))
    return _Reading("unknown", f"{evicted}, for a NoExecute taint that the data does not show.{hint}", [look])


def _by_missing_node(window: Window, loop: Loop) -> _Reading | None:
    latest = loop.latest
    if not (loop.pinned and latest["how"] in ("orphaned", "deleted") and window.extent.has("Node")):
        return None
    if window.nodes.get(latest["node"], latest["ended_at"]):
        return None
    summary = (
        f"spec.nodeName pins it to {latest['node']}, and there is no such node. The pod collector deletes each pod."
    )
    return _Reading(
        "pinned_to_missing_node", summary, ["Fix it: remove nodeName, or select nodes by a label that lasts"]
    )


_REJECTION_FIXES = {
    "OutOf": "lower the pod's requests, or make room on the node",
    "SysctlForbidden": "remove the sysctl from securityContext, or allow it with the kubelet's allowedUnsafeSysctls",
    "NodeAffinity": "make the pod's nodeSelector and affinity agree with the node's labels",
    "NodePorts": "free the host port, or drop hostPort",
    "AppArmor": "load the AppArmor profile on the nodes, or drop it",
    "UnexpectedAdmissionError": "check the device plugin on the node",
    "TopologyAffinityError": "ask for less than one NUMA node holds, or relax the topology manager's policy",
}


def _rejected(loop: Loop) -> _Reading:
    reason = Counter(loss["reason"] for loss in loop.lost if loss["how"] == "rejected").most_common(1)[0][0]
    said = loop.said(reason).removeprefix("Pod was rejected: ")
    refuses = f"refuses each pod with {reason}" + (f" ({said})" if said else "")
    cure = next(
        (cure for start, cure in _REJECTION_FIXES.items() if reason.startswith(start)), "act on the kubelet's message"
    )
    evidence = {"reason": reason, "message": said}
    if loop.pinned:
        summary = f"spec.nodeName pins it to {loop.where}, past the scheduler's checks, and the kubelet {refuses}."
        fix = [storm_fixes.unpin(loop.latest), f"To let it run there, {cure}"]
        return _Reading("kubelet_rejects_pinned_pod", summary, fix, evidence=evidence)
    summary = f"The kubelet on {loop.where} {refuses}, and its {loop.latest['owner_kind']} makes another."
    scheduled = loop.latest["uid"] or (loop.latest["node"] and loop.latest["created_at"] < loop.latest["ended_at"])
    return _Reading(
        "kubelet_rejects_scheduled_pod" if scheduled or len(loop.nodes) > 1 else "unknown",
        summary,
        [f"Fix it: {cure}"],
        evidence=evidence,
    )


def _under_pressure(loop: Loop) -> _Reading:
    said = loop.said("Evicted")
    evidence = {"reason": "Evicted", "message": said}
    if "exceed" in said and "limit" in said and "low on resource" not in said:
        fix = ["Fix it: raise the ephemeral-storage limit or the emptyDir's sizeLimit, or write less"]
        return _Reading(
            "evicted_over_storage_limit",
            f"Each pod is evicted for outgrowing its storage ({said}).",
            fix,
            evidence=evidence,
        )
    why = "spec.nodeName sends the next one back" if loop.pinned else "the next one meets the same end"
    summary = f"The kubelet on {loop.where} evicts each pod under pressure ({said or 'no message'}), and {why}."
    fix = (
        [step("See what the node is short of", kubectl(None, "describe", f"node/{loop.nodes[0]}"))]
        if loop.nodes
        else []
    )
    fix.append(
        storm_fixes.unpin(loop.latest)
        if loop.pinned
        else "Fix it: set requests to what the pod really uses, and drop any toleration of the pressure taints"
    )
    return _Reading("evicted_by_node_pressure", summary, fix, evidence=evidence)


def _evicted(loop: Loop) -> _Reading:
    said = loop.said("EvictionRequested")
    summary = f"Something keeps evicting its pods from {loop.where} through the eviction API, outside any drain."
    fix = [
        "Find the caller in the audit log (pods/eviction): a descheduler, a vertical autoscaler or a script",
        "Fix it: exclude the workload there, or make its rule agree with where the scheduler puts the pod",
    ]
    return _Reading("evicted_through_api", f"{summary} {said}." if said else summary, fix, "warning")


def _preempted(loop: Loop) -> _Reading:
    priority = dig(loop.pod, "spec", "priority")
    summary = f"Pods of higher priority keep preempting it on {loop.where}" + (
        f"; its own is {priority}." if priority is not None else "."
    )
    fix = ["Fix it: add capacity, raise its priority, or give the pods that displace it preemptionPolicy: Never"]
    # A negative priority is how placeholder pods ask to be preempted.
    return _Reading("preempted", summary, fix, "info" if (priority or 0) < 0 else "warning", {"priority": priority})


def _unexplained(loop: Loop) -> _Reading:
    summary = "Its pods keep being deleted and replaced, with no rollout, scale-down or stated reason behind it."
    said = loop.said("DeleteRequested")
    fix = [
        "Fix it: stop whatever deletes them" if said else "Import the API server's audit log to see who deletes them"
    ]
    return _Reading("unknown", f"{summary} {said}." if said else summary, fix, "warning")


_EXPLAIN = {"rejected": _rejected, "pressure": _under_pressure, "eviction": _evicted, "preempted": _preempted}


def explain_replica_sets(made: list[Life]) -> dict[str, Any]:
    latest = made[-1]
    target = storm_fixes.target(latest)
    return {
        "cause": "replicaset_storm",
        "severity": "critical",
        "summary": (
            f"It made {count(len(made), 'ReplicaSet')} in {span(latest['created_at'] - made[0]['created_at'])}: "
            "its pod template keeps changing, or a webhook changes each ReplicaSet so that it no longer matches."
        ),
        "fix": [
            step("Stop it", kubectl(latest["namespace"], "rollout", "pause", target)),
            step(
                "See who writes the template",
                kubectl(latest["namespace"], "get", target, "-o", "yaml", "--show-managed-fields"),
            ),
            "Fix it: leave the template to one controller, and keep mutating webhooks off ReplicaSets",
        ],
        "evidence": {"replica_sets": len(made), "last_replica_set": latest["name"]},
    }
