"""Whether a quota that has refused a pod only queues it, judged by the quota and the pods as they are now."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.investigate.whatif.defaults import quantity
from kubewake.analytics.investigate.whatif.quotas import pod_charge
from kubewake.model.selectors import Object, dig
from kubewake.service.wait_members import Members, is_active, is_ready, owner_of
from kubewake.service.wait_progress import Progress, shows_trouble
from kubewake.service.wait_reads import Reads, workload_of
from kubewake.service.wait_status import RUN_KINDS


async def judge_quota(verdict: Progress, finding: Finding, members: Members, reads: Reads) -> Progress:
    """`verdict`, which says that the outlook depends, made blocked if nothing is going to make room."""
    evidence = finding.evidence
    quota = await reads.named("ResourceQuota", evidence["quota"]) if "quota" in evidence else None
    # The refusal is as old as the controller's last try, which may be a quarter of an hour ago.
    hard = _amounts(dig(quota, "spec", "hard") if quota else evidence.get("limited"))
    used = _amounts(dig(quota, "status", "used") if quota else evidence.get("used"))
    wanted = {name: amount for name, amount in _amounts(evidence.get("requested")).items() if name in hard}
    lacking = {name: short for name in wanted if (short := used.get(name, 0) + wanted[name] - hard[name]) > 0}
    if any(amount > hard[name] for name, amount in wanted.items()):
        return replace(verdict, outlook="blocked", needs_edit=quota is not None)
    if quota and evidence.get("requested") and not lacking:
        return replace(verdict, summary=f"{verdict.summary} It has room now, and the controller will try again.")
    if members.kind in RUN_KINDS:
        return verdict

    pods = await reads.unfinished_pods() or []
    own = (members.kind, members.workload["metadata"]["name"])
    status = members.controllers[-1].get("status") or {}
    rollouts = _untroubled_rollouts(pods)
    moving = {workload for workload, its_pods in rollouts.items() if not all(map(is_ready, its_pods))}
    if members.pods and members.old_pods and status.get("availableReplicas", 0) < status.get("replicas", 0):
        moving.add(own)  # a pod that is ready may still have to last for minReadySeconds
    leaving = [pod for pod in pods if _ends_by_itself(pod) or workload_of(pod) in moving]
    if leaving and _frees(leaving, lacking):
        return replace(verdict, summary=f"{verdict.summary} Pods that are on their way out may make room.")
    return replace(verdict, outlook="blocked", needs_edit=bool(quota and lacking) and rollouts.keys() <= {own})


def _amounts(quantities: Object | None) -> dict[str, Fraction]:
    return {name: quantity(value) for name, value in (quantities or {}).items()}


def _untroubled_rollouts(pods: Iterable[Object]) -> dict[tuple[str, str] | None, list[Object]]:
    """The pods of each workload that runs two revisions, and so will give back its surge."""
    by_workload = defaultdict(list)
    for pod in filter(is_active, pods):
        by_workload[workload_of(pod)].append(pod)
    return {
        workload: its_pods
        for workload, its_pods in by_workload.items()
        if len({owner_of(pod).get("uid") for pod in its_pods}) > 1
        and not any(shows_trouble(pod) and not is_ready(pod) for pod in its_pods)
    }


def _ends_by_itself(pod: Object) -> bool:
    return not is_active(pod) or dig(pod, "spec", "restartPolicy") in ("Never", "OnFailure")


def _frees(pods: Iterable[Object], lacking: dict[str, Fraction]) -> bool:
    usages = [pod_charge("", pod.get("spec") or {}).usage for pod in pods]
    return all(sum(usage.get(name, 0) for usage in usages) >= amount for name, amount in lacking.items())
