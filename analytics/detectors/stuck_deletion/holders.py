"""What holds one object that is being deleted, and how to release it."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from kubewake.analytics.detectors.base import Reference
from kubewake.analytics.detectors.stuck_deletion.deletions import CLAIM, Deletion, Deletions
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.model.selectors import dig
from kubewake.model.text import truncated

_CLAIM_PROTECTION, _VOLUME_PROTECTION = "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"
_FOREGROUND = "foregroundDeletion"
_OF_CONTROLLER_MANAGER = {
    _CLAIM_PROTECTION,
    _VOLUME_PROTECTION,
    _FOREGROUND,
    "orphan",
    "batch.kubernetes.io/job-tracking",
}
# Who removes a finalizer, by the start of its name.
_CONTROLLERS = {
    "service.kubernetes.io/load-balancer-cleanup": "the cloud controller manager",
    "service.k8s.aws/": "the AWS Load Balancer Controller",
    "ingress.k8s.aws/": "the AWS Load Balancer Controller",
    "external-attacher/": "the CSI driver's attacher",
    "external-provisioner.volume.kubernetes.io/": "the CSI driver's provisioner",
    "snapshot.storage.kubernetes.io/": "the snapshot controller",
    "karpenter.sh/": "Karpenter",
    "chains.tekton.dev": "Tekton Chains",
    "results.tekton.dev/": "Tekton Results",
} | dict.fromkeys(sorted(_OF_CONTROLLER_MANAGER), "the controller manager")
_CAUSES_BEHIND_A_ROW = {
    "Pod": "either a finalizer holds it, or its node is down and the kubelet cannot confirm that it has stopped",
    "Namespace": "either an object in it has a finalizer, or an aggregated API (APIService) does not answer",
    CLAIM: "either a pod still mounts it, or another finalizer holds it",
    "PersistentVolume": "either a claim is still bound to it, or its driver has not removed its finalizer",
}
_NAMESPACE_FAILURES = ("NamespaceDeletionGroupVersionParsingFailure", "NamespaceDeletionContentFailure")


class Holder(NamedTuple):
    cause: str
    summary: str
    steps: Sequence[Step]
    evidence: dict[str, Any]
    proved: bool = False  # it will not let go by itself, however young the deletion is
    awaits_controller_manager: bool = False
    nodes: Sequence[str | None] = ()  # those whose kubelets must act before it can go
    workloads: Sequence[Reference] = ()  # those whose pods hold it and are stuck themselves


def holder_of(deletion: Deletion, deletions: Deletions) -> Holder | None:
    """None if it only waits for another deletion, which is judged by itself."""
    if deletion.is_row:
        return _row(deletion, deletions)
    if deletion.kind == "Namespace":
        return _namespace(deletion, deletions)
    if not deletion.stopped:
        return _kubelet(deletion, deletions)
    if deletion.kind == CLAIM and _CLAIM_PROTECTION in deletion.finalizers:
        return _claim(deletion, deletions)
    if _VOLUME_PROTECTION in deletion.finalizers and deletion.object:
        volume = stored_object(deletion.object)
        if dig(volume, "status", "phase") == "Bound" and (claim := dig(volume, "spec", "claimRef")):
            return _volume(deletion, claim.get("namespace"), claim.get("name", ""), deletions)
    if _FOREGROUND in deletion.finalizers and deletion.uid in deletions.owner_uids:
        return None
    return _finalizers(deletion)


def _target(deletion: Deletion) -> str:
    return f"{deletion.kind.lower().removesuffix('.core')}/{deletion.name}"


def _describe(deletion: Deletion, advice: str) -> Step:
    return Step(advice, kubectl(deletion.namespace, "describe", names=[_target(deletion)]))


def _row(deletion: Deletion, deletions: Deletions) -> Holder | None:
    node = deletions.window.nodes.get(deletion.node, deletions.window.end)
    if node and node.down:
        return None
    causes = _CAUSES_BEHIND_A_ROW.get(deletion.kind, "a finalizer holds it")
    summary = f"A row does not show since when. If it stays, {causes}."
    command = kubectl(deletion.namespace, "get", "--output=yaml", names=[_target(deletion)])
    steps = [Step("Read its deletionTimestamp, finalizers and conditions", command)]
    is_routine = deletion.kind == "Pod" and deletions.may_be_a_rollout(deletion)
    return Holder("unknown", summary, steps, {}, proved=not is_routine)


def _finalizers(deletion: Deletion) -> Holder:
    finalizers = deletion.finalizers
    if not finalizers:
        return Holder("unknown", "The data does not show what holds it.", [_describe(deletion, "Look at it")], {})
    protections = (_CLAIM_PROTECTION, _VOLUME_PROTECTION)
    first = next((each for each in finalizers if each not in protections), finalizers[0])
    controller = next((name for prefix, name in _CONTROLLERS.items() if first.startswith(prefix)), None)
    noun = "finalizer" if len(finalizers) == 1 else "finalizers"
    summary = f"It is held by the {noun} {listing(finalizers)}."
    summary += f" It is for {controller} to remove {'that' if len(finalizers) == 1 else first}." if controller else ""
    who = controller or f"the controller that owns {first}"
    steps = [_describe(deletion, f"Check that {who} is running, and read its log: it must clean up first")]
    if first not in protections and not deletion.gone_at:
        path = f"/metadata/finalizers/{finalizers.index(first)}"
        patch = json.dumps([{"op": "test", "path": path, "value": first}, {"op": "remove", "path": path}])
        command = kubectl(deletion.namespace, "patch", "--type=json", f"--patch={patch}", names=[_target(deletion)])
        warning = "its clean-up is skipped, so what it guards, such as a load balancer, a disk or a backup, is on you"
        steps.append(
            Step("As a last resort, if that controller is gone for good, remove the finalizer", command, warning)
        )
    built_in = _OF_CONTROLLER_MANAGER.issuperset(finalizers)
    proved = deletion.kind == "Pod" and not built_in
    return Holder("finalizer", summary, steps, {"finalizers": finalizers}, proved, built_in)


def _kubelet(pod: Deletion, deletions: Deletions) -> Holder:
    summary = f"Its grace period is over, and the kubelet of {pod.node} has not confirmed that it stopped."
    if message := deletions.failed_kills.get((pod.namespace, pod.name)):
        summary += f" The kubelet says: {truncated(message.rstrip('.'))}."
    if pod.finalizers:
        summary += f" It also has the finalizer {listing(pod.finalizers)}."
    steps = [
        _describe(pod, "Look for a container that cannot be killed, or a volume that cannot be unmounted"),
        Step("Check the node's kubelet and container runtime", kubectl(None, "describe", f"node/{pod.node}")),
    ]
    return Holder(
        "kubelet_unconfirmed", summary, steps, {"node": pod.node, "finalizers": pod.finalizers}, nodes=[pod.node]
    )


def _claim(claim: Deletion, deletions: Deletions) -> Holder | None:
    mounts = deletions.mounts(claim)
    overdue_at = claim.requested_at + deletions.patience
    pods = [pod for pod in mounts if (pod.deletion_requested_at or pod.gone_at or overdue_at) >= overdue_at]
    if not pods:
        # A generic ephemeral volume's claim is owned by its pod, which does not name it.
        waits = any(pod.gone_at is None or claim.gone_at for pod in mounts) or any(
            each.uid in claim.owner_uids and each.kind == "Pod" for each in deletions.inside(claim.namespace, claim)
        )
        return None if waits else _finalizers(claim)
    names, workloads = [pod.name for pod in pods], sorted({"/".join(pod.workload) for pod in pods})
    owners = "" if pods[0].workload_kind == "Pod" else f" of {listing(workloads)}"
    summary = f"It is held by {'pod' if len(pods) == 1 else 'pods'} {listing(names)}{owners}"
    summary += ", which still mounts it." if len(pods) == 1 else ", which still mount it."
    loss = "the claim then goes, and under the reclaim policy Delete its data goes with it"
    if all(pod.finished_at for pod in pods):
        summary += " A pod that has finished holds its claims until it is deleted."
        release = Step("Delete the finished pods", kubectl(claim.namespace, "delete", "pod", names=names[:20]), loss)
    else:
        summary += " No new pod can use it."
        release = Step(
            f"To let the deletion finish, stop {listing(workloads)} or take the volume out of it", None, loss
        )
    keep = "A deletion cannot be undone. To keep the data, first set its volume's reclaim policy to Retain"
    evidence = {"pods": names[:20], "workloads": workloads[:20], "finalizers": claim.finalizers}
    # A pod that nobody has deleted would hold the claim on a healthy node too.
    nodes = [pod.node for pod in pods] if all(pod.deletion_requested_at for pod in pods) else []
    overdue = {each.uid for each in deletions.inside(claim.namespace, claim) if deletions.is_overdue(each)}
    stuck = [Reference(claim.namespace, *pod.workload) for pod in pods if nodes and pod.uid in overdue]
    steps = [_describe(claim, keep), release]
    return Holder("claim_in_use", summary, steps, evidence, proved=True, nodes=nodes, workloads=stuck)


def _volume(volume: Deletion, namespace: str | None, claim: str, deletions: Deletions) -> Holder | None:
    if any(
        (each.kind, each.name) == (CLAIM, claim) and each.requested_at < volume.requested_at + deletions.patience
        for each in deletions.inside(namespace, volume)
    ):
        return None
    advice = "See who uses the claim. The volume works until that is deleted, and then goes"
    steps = [Step(advice, kubectl(namespace, "describe", f"pvc/{claim}"))]
    summary = f"It is held by the claim {namespace}/{claim}, which is bound to it."
    return Holder("volume_bound", summary, steps, {"claim": f"{namespace}/{claim}"}, proved=True)


def _namespace(namespace: Deletion, deletions: Deletions) -> Holder:
    obj = stored_object(namespace.object) if namespace.object else {}
    conditions = {
        each.get("type"): each.get("message", "").rstrip(".")[:400]
        for each in dig(obj, "status", "conditions") or ()
        if each.get("status") == "True"
    }
    if message := conditions.get("NamespaceDeletionDiscoveryFailure"):
        advice = "Find the APIService that is not Available. Restore its server, or delete it if it was uninstalled"
        summary = f"Its contents cannot be listed, because an API does not answer: {message}."
        steps = [Step(advice, kubectl(None, "get", "apiservices"))]
        return Holder("api_unavailable", summary, steps, {"message": message}, proved=True)

    # Pods come first, since the namespace's claims and workloads wait for them.
    inside = sorted(deletions.inside(namespace.name, namespace), key=lambda each: each.kind != "Pod")
    for each in inside:
        if holder := holder_of(each, deletions):
            others = [str(other) for other in inside if other is not each]
            summary = f"It waits for {each}. {holder.summary.replace('It is held', 'That is held', 1)}"
            summary += f" Also left: {listing(others)}." if others else ""
            evidence = holder.evidence | {"held_by": str(each), "objects_left": len(inside)}
            return holder._replace(summary=summary, evidence=evidence, proved=False)

    reports = ("NamespaceContentRemaining", "NamespaceFinalizersRemaining", *_NAMESPACE_FAILURES)
    if messages := [conditions[name] for name in reports if conditions.get(name)]:
        remaining = conditions.get("NamespaceContentRemaining", "").partition(": ")[2].partition(" has ")[0]
        command = kubectl(namespace.name, "get", "--output=yaml", names=[remaining.rstrip(".")]) if remaining else None
        advice = "Find the objects that remain, and restore the controller that owns their finalizers"
        cause = "finalizer" if "NamespaceFinalizersRemaining" in conditions else "unknown"
        summary = " ".join(f"{message}." for message in messages)
        return Holder(cause, summary, [Step(advice, command)], {"message": summary})
    if namespace.finalizers:
        return _finalizers(namespace)
    if foreign := [each for each in dig(obj, "spec", "finalizers") or () if each != "kubernetes"]:
        steps = [_describe(namespace, f"Check that the controller that owns {foreign[0]} is running")]
        return Holder(
            "finalizer", f"It is held by {listing(foreign)} in spec.finalizers.", steps, {"finalizers": foreign}
        )
    return _finalizers(namespace)._replace(awaits_controller_manager=True)
