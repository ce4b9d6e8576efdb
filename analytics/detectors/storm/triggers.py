"""The changes that could have set off a loop of pods."""

import re
from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    LONGEST_DELAY,
    Suspect,
    field,
    in_pod,
    is_set,
    preemptor,
    revision,
)
from kubewake.analytics.detectors.template_edits import lost_toleration, lowered_storage_limit, raised_request
from kubewake.analytics.findings.finding import Finding

_PINNED = ("pinned_to_noexecute_node", "pinned_to_missing_node", "kubelet_rejects_pinned_pod", "pinned_to_down_node")


def suspects(finding: Finding) -> Iterator[Suspect]:
    evidence = finding.evidence
    if finding.cause in _PINNED:
        yield from revision(finding.namespace, *finding.subject, in_pod("nodeName", is_set))
    if finding.cause in ("pinned_to_noexecute_node", "toleration_expires") and evidence.get("taint"):
        key = re.split("[=:]", evidence["taint"])[0]
        yield from revision(finding.namespace, *finding.subject, lost_toleration([key]), grace=_toleration(finding))
        for node in evidence.get("nodes") or ():
            yield Suspect("Node", None, node, field(rf"^spec\.taints\[{re.escape(key)}:NoExecute\]", is_set))
    if finding.cause == "kubelet_rejects_pinned_pod" and (reason := evidence.get("reason") or "").startswith("OutOf"):
        yield from revision(finding.namespace, *finding.subject, raised_request(reason.removeprefix("OutOf")))
    if finding.cause == "pinned_to_missing_node" and finding.node:
        yield Suspect("Node", None, finding.node, action="deleted", can_be_undone=False)
    if finding.cause == "evicted_over_storage_limit":
        limit = lowered_storage_limit(evidence.get("message") or "")
        yield from revision(finding.namespace, *finding.subject, limit, grace=LONGEST_DELAY)
    yield from preemptor(finding)


def _toleration(finding: Finding) -> timedelta:
    """How long a pod may be well before the taint evicts it."""
    return timedelta(seconds=15 + (finding.evidence.get("toleration_seconds") or 0))
