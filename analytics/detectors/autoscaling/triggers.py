"""The changes that could have stopped an autoscaler from scaling."""

import re
from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    FieldTest,
    Suspect,
    either,
    field,
    in_container,
    in_pod,
    is_lowered,
    is_set,
    one_of,
    revision,
)
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding

_AT_ONCE = timedelta(minutes=2)  # the controller reads its metrics every 15 s
_SCALING = timedelta(minutes=10)  # it adds pods in steps, and gives a new pod 5 minutes


def suspects(finding: Finding) -> Iterator[Suspect]:
    namespace, (kind, name), evidence = finding.namespace, finding.subject, finding.evidence
    target_kind, target = evidence.get("target_kind") or "", evidence.get("target")
    if finding.cause == "at_maximum":
        yield Suspect(kind, namespace, name, field(r"^spec\.maxReplicas$", is_lowered))
        yield Suspect(kind, namespace, name, field(r"^spec\.metrics.*\.target\.", is_lowered), within=_SCALING)
        return
    if finding.cause != "no_metrics_api":
        yield Suspect(kind, namespace, name, field(r"^spec\.scaleTargetRef"), within=_AT_ONCE)
    if finding.cause != "target_missing":
        yield Suspect(kind, namespace, name, _failing_metric(evidence.get("reason") or ""), within=_AT_ONCE)
    if target and finding.cause == "target_missing":
        yield Suspect(target_kind, namespace, target, action="deleted")
    if target and finding.cause == "missing_request":
        edits = _loses_request(evidence.get("resource"), evidence.get("container"))
        yield from revision(namespace, target_kind, target, edits, grace=_SCALING)


def _failing_metric(reason: str) -> FieldTest:
    """Edits of what is measured, in a metric of the type that the reason names."""
    named = re.fullmatch(r"FailedGet(\w+)Metric", reason)
    return field(rf"^spec\.metrics($|\[{named[1] if named else ''})", _changes_what_is_measured)


def _changes_what_is_measured(change: FieldChange) -> bool:
    is_tuning = change.before is not None and re.search(r"\.target\.(value|average\w+)$", change.field)
    return is_set(change) and not is_tuning


def _loses_request(resource: str | None, container: str | None) -> FieldTest:
    """A request defaults to the limit, so the removal of either counts."""
    amount = rf"resources\.(requests|limits)\[{one_of([resource])}\]"
    removed = in_container(amount, lambda change: change.after is None, container)
    added = in_pod(rf"(?:initC|c)ontainers\[{re.escape(container) if container else '[^]]+'}\]$", is_set)
    return either(removed, added)
