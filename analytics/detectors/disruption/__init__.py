"""A PodDisruptionBudget does not let a drain finish."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import Detector, Episode, Lead, Reference, node_references
from kubewake.analytics.detectors.disruption.blocks import (
    Block,
    Budget,
    DrainedPod,
    UnreadyPod,
    drained_pods,
    find_blocks,
)
from kubewake.analytics.detectors.disruption.shortages import shortages
from kubewake.analytics.detectors.disruption.triggers import suspects
from kubewake.analytics.diagnosis.result import Cause, Diagnosis
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, count, kubectl, listing, span
from kubewake.analytics.history.window import Window
from kubewake.model.text import truncated

_FOLDER = Path(__file__).parent
_KIND = "PodDisruptionBudget"

RUNBOOK = """\
A node is out of service, and a PodDisruptionBudget does not allow the eviction of pods that are left on it. A refused
eviction leaves no record, so a cordoned node counts as being drained when a pod was evicted from it, or when only such
pods remain. A drain that a budget only slows is not reported. A budget that can allow nothing is only watched until a
drain meets it.

**Harm.** The drain never ends, and the upgrade or scale-down behind it stops. Some providers give up after an hour, and
remove the node with its pods.

**What to do.** Add a replica, mend the unhealthy pods, or relax the budget. Deleting a pod bypasses the budget, at the
cost of the outage that it was written to prevent.
"""

LEAD = Lead(
    words=r"drain\w{0,3} .{0,30}(stuck|hangs|never|blocked)|cannot evict|disruption.?budget",
    symptom="a drain that does not finish",
    explanation="A PodDisruptionBudget that allows no disruption refuses every eviction.",
    command="kubectl get pdb,pods,nodes -A -o yaml",
)

CAUSES = [
    Cause("budget_allows_none", "The budget allows no disruption even when all its pods are healthy."),
    Cause("unhealthy_pods", "Pods that are not ready use up what the budget allows."),
    Cause("overlapping_budgets", "Two budgets select one pod, which the eviction API refuses outright."),
    Cause("too_few_healthy", "The budget has fewer healthy pods than it needs. It is only watched."),
]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_duration: Annotated[timedelta, Meta(description="A drain that is held for less is not reported.")] = timedelta(
        minutes=3
    )
    patience: Annotated[
        timedelta, Meta(description="How long a drain may wait for pods that are starting and show no fault.")
    ] = timedelta(minutes=15)
    too_few_healthy: Annotated[
        timedelta, Meta(description="A budget that lacks healthy pods for this long is listed under `watching`.")
    ] = timedelta(minutes=15)


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not window.holds(_KIND):
        return
    pods = drained_pods(window, thresholds.min_duration)
    budgets = window.rows(Budget, _FOLDER / "budgets.sql", namespaces=list({pod.namespace for pod in pods}))
    groups = defaultdict(list)
    for block in find_blocks(pods, budgets):
        if block.until is None or block.until - block.since >= thresholds.min_duration:
            groups[block.budget, block.other_budget, block.until].append(block)
    namespaces = [budget.namespace for budget, other, until in groups if not (other or until or budget.allows_none)]
    holding = {budget for budget, _, until in groups if not until}
    short = [budget for budget in budgets if budget.short_since and not budget.until and budget not in holding]
    namespaces += [budget.namespace for budget in short]
    unready = window.rows(UnreadyPod, _FOLDER / "unready_pods.sql", namespaces=namespaces) if namespaces else []
    for (budget, _, until), blocks in groups.items():
        own = [pod for pod in unready if not until and pod.namespace == budget.namespace and budget.selects(pod.labels)]
        yield _blocked_drain(blocks, own, window.end, thresholds)
    for budget in budgets:
        if budget.allows_none and budget.until is None and budget.healthy >= budget.expected > 0:
            yield _idle_budget(budget, window.end)
    yield from shortages(short, unready, window.end, thresholds.too_few_healthy)


def _blocked_drain(blocks: list[Block], unready: list[UnreadyPod], end: datetime, thresholds: Thresholds) -> Episode:
    first = min(blocks, key=lambda block: block.since)
    budget, last_at = first.budget, first.until or end
    nodes, pods = sorted({each.pod.node for each in blocks}), sorted({each.pod.name for each in blocks})
    workloads = sorted({"/".join(each.pod.workload) for each in blocks})
    diagnosis = _diagnose(first, unready)
    # A replacement that is still starting makes a drain slow. A pod that was unready well before it will not help.
    is_stuck = diagnosis.cause != "unhealthy_pods" or any(
        pod.fault or (pod.since and pod.since < first.pod.cordoned_at - thresholds.min_duration) for pod in unready
    )
    opening = (
        f"The drain of {listing(nodes)} {'was' if first.until else 'has been'} held for {span(last_at - first.since)}"
        f" by {budget.name}, which does not allow the eviction of {count(len(pods), 'pod')} of {listing(workloads)}."
    )
    uncordon = Step("If the node was not meant to be drained, return it", kubectl(None, "uncordon", names=nodes[:1]))
    return Episode(
        namespace=budget.namespace,
        subject=Subject(_KIND, budget.name),
        started_at=first.since,
        last_at=last_at,
        ongoing=first.until is None,
        cause=diagnosis.cause,
        severity="warning",
        summary=f"{opening} {diagnosis.summary}",
        steps=[*diagnosis.steps, *([] if first.until else [uncordon])],
        evidence={"nodes": nodes[:20], "pod": first.pod.name, "pods": pods[:20], "workloads": workloads[:20]}
        | budget.figures
        | diagnosis.evidence,
        node=first.pod.node,
        follows=_behind_unready_pods(first, unready) if diagnosis.cause == "unhealthy_pods" else (),
        too_young=last_at - first.since < (thresholds.min_duration if is_stuck else thresholds.patience),
        error_in_itself=diagnosis.cause != "unhealthy_pods",
    )


def _behind_unready_pods(block: Block, unready: list[UnreadyPod]) -> list[Reference]:
    """The nodes and the workloads of the pods that use up the budget. Those of the held pod stand in for past ones."""
    pods: Sequence[UnreadyPod | DrainedPod] = unready or [block.pod]
    workloads = dict.fromkeys(Reference(block.budget.namespace, *pod.workload) for pod in pods)
    return [*node_references(pod.node for pod in pods), *workloads]


def _diagnose(block: Block, unready: list[UnreadyPod]) -> Diagnosis:
    budget = block.budget
    if other := block.other_budget:
        summary = f"{other.name} selects them too, and a pod with more than one budget can never be evicted."
        step = Step("Delete one of the budgets, or narrow its selector", kubectl(budget.namespace, "get", "pdb"))
        return Diagnosis("overlapping_budgets", summary, [step], {"other_budget": other.name})
    if budget.allows_none:
        return _allows_none(budget)
    summary = f"With {budget.rule} it needs {budget.needed} healthy, and {budget.healthy} of {budget.expected} are."
    steps = [Step("Bring its pods back to health", kubectl(budget.namespace, "describe", f"pdb/{budget.name}"))]
    if unready:
        states = [f"{pod.name} ({pod.fault})" if pod.fault else pod.name for pod in unready]
        summary += f" Not ready: {listing(states)}."
        steps = [Step("Bring its pods back to health", kubectl(budget.namespace, "describe", f"pod/{unready[0].name}"))]
    if block.pod.ready is False:
        steps.append(Step("Set unhealthyPodEvictionPolicy: AlwaysAllow in the budget, so that unready pods can leave"))
    return Diagnosis("unhealthy_pods", summary, steps, {"unready": [pod.name for pod in unready[:20]]})


def _allows_none(budget: Budget) -> Diagnosis:
    edit = kubectl(budget.namespace, "edit", f"pdb/{budget.name}")
    if budget.sync_error is not None:
        summary = f"Its controller cannot count its pods, so it allows no disruption: {truncated(budget.sync_error)}"
        steps = [Step("Give it a whole number as minAvailable, or select only pods that can be scaled", edit)]
    else:
        summary = f"With {budget.rule} and {count(budget.expected, 'pod')}, it can never allow a disruption."
        steps = [Step("Let one pod go at a time, with maxUnavailable: 1", edit)]
        if budget.rule.startswith("minAvailable") and not budget.rule.endswith("%"):
            steps.insert(0, Step(f"Run {budget.needed + 1} replicas, so that one can leave"))
    return Diagnosis("budget_allows_none", summary, steps, {})


def _idle_budget(budget: Budget, end: datetime) -> Episode:
    """It is only watched. As a finding it would be merged with a later drain, and lend that its start and its id."""
    diagnosis = _allows_none(budget)
    return Episode(
        namespace=budget.namespace,
        subject=Subject(_KIND, budget.name),
        started_at=budget.since,
        last_at=end,
        ongoing=True,
        cause=diagnosis.cause,
        severity="info",
        summary=f"{diagnosis.summary} It will hold any drain of their nodes.",
        steps=diagnosis.steps,
        evidence=budget.figures,
        too_young=True,
    )


DETECTOR = Detector(
    name="disruption",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=("Pod", "Node", _KIND),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=_FOLDER / "evidence.sql",
)
