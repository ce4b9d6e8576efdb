"""`explain` for a name. A pod explains itself and its workload; findings explain what no pod shows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from kubewake.analytics.engine.stored import stored_findings
from kubewake.analytics.findings.explanation import Explanation
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import GO_BACK
from kubewake.analytics.investigate.explain import explain
from kubewake.analytics.investigate.explain_finding import explain_finding
from kubewake.analytics.investigate.explain_workload import explain_workload
from kubewake.analytics.investigate.suggestions import known_names, matches, rank, suggestion
from kubewake.api.results import Findings
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.errors import InputError, NotFound
from kubewake.model.kinds import KINDS
from kubewake.model.subjects import Target, readings
from kubewake.model.times import rfc3339

_WITHOUT_PODS = ("rejected_create", "rollout")  # the detectors whose problem may leave every pod well
_OWNERS = [kind.name for kind in KINDS.values() if kind.table == "workloads"]


def explain_named(
    store: Store,
    extents: Sequence[Extent],
    text: str,
    at: datetime | None,
    detect: Callable[[], Findings],
    *,
    is_small: bool,
) -> Explanation:
    """`detect` gives the findings of that moment. On a large lake it is called only if no pod shows a cause."""
    if text.count("/") not in (1, 2) or not all(text.split("/")):
        raise InputError(f"name the pod as NAMESPACE/POD, not {text!r}")
    possible = readings(text, None)
    target = possible[0]
    has_pods = target.kind not in KINDS or KINDS[target.kind].table in ("pods", "workloads")
    answers = [explain(store, extent, target.namespace or "", target.name, at) for extent in extents if has_pods]
    found = [answer for answer in answers if answer]
    if len(found) > 1:
        clusters = ", ".join(each.cluster for each in found)
        raise InputError(f"{text} is in the clusters {clusters}; choose one with --cluster")
    is_past_wait = bool(found) and found[0].state == "waited" and found[0].pod != target.name
    if found and found[0].cause and not is_past_wait:
        stored = [] if is_small else stored_findings(store, found[0].cluster, found[0].at)
        return _with_trigger(found[0], target, detect() if is_small else stored)
    if found and found[0].pod == target.name:
        return found[0]

    known = [target] if found else known_names(store, extents, possible, nearly=True)
    existing = [each for each in known if any(matches(reading, each) for reading in possible) and each.kind != "Pod"]
    if not found and not existing:
        when = f" up to {rfc3339(at)}" if at else ""
        raise NotFound(f"there is no {'pod ' * (not target.kind)}{text} in the data{when}{suggestion(possible, known)}")
    subject, current = target if found else min(existing, key=rank), detect()
    about = [each for each in [*current, *current.watching] if not each.ended_at and _is_about(each, subject)]
    if finding := next((each for each in about if not found or each.detector in _WITHOUT_PODS), None):
        return explain_finding(store, next(each for each in extents if each.cluster == finding.cluster), finding, at)
    if found:
        extent = next(each for each in extents if each.cluster == found[0].cluster)
        whole = explain_workload(store, extent, target, found[0], at)
        if about:
            return replace(whole, summary=f"{whole.summary} A finding is open on it: {about[0].summary}")
        return _with_trigger(whole, target, current)
    if subject.kind in _OWNERS and at:
        raise NotFound(f"there is no pod of {text} in the data up to {rfc3339(at)}")
    return _no_finding(max(extents, key=lambda each: each.end), subject)


def _no_finding(extent: Extent, subject: Target) -> Explanation:
    summary = f"No finding is open on this {subject.kind}"
    if not extent.has(subject.kind):
        summary += ", but the data does not hold the object itself, so little could be judged"
    elif subject.kind in _OWNERS:
        summary += ", and it has no pod"
    where = subject.namespace or subject.kind.lower()
    return Explanation(extent.cluster, where, subject.name, extent.end, "no_finding", f"{summary}.")


def _is_about(finding: Finding, target: Target) -> bool:
    """A Service without endpoints, or a node under a storm, is part of another object's finding."""
    emptied = finding.impact.services_without_endpoints if finding.impact else []
    is_affected = {
        "Namespace": target.name == finding.namespace or finding.subject == ("Namespace", target.name),
        "Node": target.name == finding.node,
        "Service": f"{target.namespace}/{target.name}" in emptied,
    }
    return is_affected.get(target.kind) or matches(target, Target(finding.namespace, *finding.subject))


def _with_trigger(explanation: Explanation, target: Target, findings: Sequence[Finding]) -> Explanation:
    """Adds the trigger of the finding that has the same cause, on the same workload."""
    for finding in findings:
        is_owner = finding.namespace == explanation.namespace and (
            explanation.pod == finding.evidence.get("pod") or _is_about(finding, target)
        )
        lasts = finding.started_at <= explanation.at <= (finding.ended_at or explanation.at)
        if is_owner and lasts and finding.trigger and finding.cause == explanation.cause:
            undo = [step for step in finding.fix if step.startswith(GO_BACK)]
            return replace(explanation, trigger=finding.trigger, fix=[*explanation.fix, *undo])
    return explanation
