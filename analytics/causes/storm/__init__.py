"""Why a workload keeps losing its pods."""

from collections import Counter
from datetime import timedelta
from typing import Any

from kubewake.analytics.causes.storm import fixes
from kubewake.analytics.causes.storm.by_node import by_drain, by_missing_node, by_taint
from kubewake.analytics.causes.storm.by_pod import by_how
from kubewake.analytics.causes.storm.loop import Loop
from kubewake.analytics.history.nodes import DOWN_TAINTS
from kubewake.analytics.history.pods import Life
from kubewake.analytics.history.window import Window
from kubewake.analytics.wording import count, kubectl, span, step

CAUSES = {
    "pinned_to_down_node": "`spec.nodeName` puts each pod on a node that is down, where its toleration runs out.",
    "pinned_to_noexecute_node": "`spec.nodeName` puts each replacement on a node whose NoExecute taint evicts it.",
    "pinned_to_missing_node": "`spec.nodeName` names a node that does not exist, so each pod is collected.",
    "toleration_expires": "The pod is scheduled onto a node whose taint it tolerates only for `tolerationSeconds`.",
    "kubelet_rejects_pinned_pod": "`spec.nodeName` skips the scheduler's checks, and the kubelet refuses each pod.",
    "kubelet_rejects_scheduled_pod": "Kubelets refuse each pod for something that the scheduler does not check.",
    "evicted_by_node_pressure": "A kubelet short of memory, disk or PIDs evicts each pod.",
    "evicted_over_storage_limit": "Each pod outgrows its own ephemeral storage limit.",
    "evicted_through_api": "Something keeps calling the eviction API, or each replacement returns to a draining node.",
    "preempted": "Pods of higher priority keep taking each replacement's place.",
    "replicaset_storm": "A Deployment keeps making new ReplicaSets.",
}


def explain_loop(window: Window, loop: Loop, pods: list[Life]) -> dict[str, Any]:
    """The fields of an Episode that say why, and what to do."""
    hows = Counter(loss["how"] for loss in loop.lost)
    how = hows.most_common(1)[0][0]
    tainted = by_taint(window, loop) if how in ("taint", "deleted") else None
    reading = tainted or by_missing_node(window, loop) or by_drain(window, loop) or by_how(loop, how)

    node = loop.nodes[0] if len(loop.nodes) == 1 else None
    state = window.nodes.get(node, window.end)
    node_down = state is not None and state.ready != "True"
    # A pod that a live kubelet is shutting down is not stuck.
    ages = [window.end - pod["ended_at"] for pod in pods if pod["terminating"]]
    terminating = len(ages) if node_down or any(age > timedelta(minutes=2) for age in ages) else 0
    failed = sum(bool(pod["failed"]) for pod in pods)
    owner = loop.latest | {"node": node}
    stop = fixes.stop(owner) if reading.severity == "critical" and not owner["owner_stopped"] else []
    pile = fixes.clear_pile(owner, loop.pod, terminating=terminating, failed=failed, node_down=node_down)
    return {
        "cause": reading.cause,
        "severity": reading.severity,
        "summary": reading.summary,
        "fix": [*stop, *reading.fix, *pile, *(fixes.restart(owner) if stop else ())],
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


def explain_replica_sets(made: list[Life]) -> dict[str, Any]:
    latest = made[-1]
    target = fixes.target(latest)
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
