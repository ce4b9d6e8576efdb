"""The changes that could have set a drain against a budget."""

import math
from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import CORDON, Suspect, either, field, is_lowered, is_raised, is_set, one_of
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.nodes import RETIRING_TAINTS

_DRAIN = either(CORDON, field(rf"^spec\.taints\[{one_of(RETIRING_TAINTS)}:", is_set))
_SELECTOR = field(r"^spec\.selector")
_BOUND = r"^spec\.(minAvailable|maxUnavailable)$"
_AT_ONCE = timedelta(seconds=10)  # a budget that is made during a drain holds it from then on


def suspects(finding: Finding) -> Iterator[Suspect]:
    namespace, (kind, name) = finding.namespace, finding.subject
    for node in finding.evidence.get("nodes") or ():
        yield Suspect("Node", None, node, _DRAIN, within=timedelta(hours=1), can_be_undone=False)
    for budget in filter(None, [name, finding.evidence.get("other_budget")]):
        yield Suspect(kind, namespace, budget, _SELECTOR)
        yield Suspect(kind, namespace, budget, action="created", within=_AT_ONCE)
    if finding.cause != "overlapping_budgets":
        yield Suspect(kind, namespace, name, field(_BOUND, _is_tightened))
    healthy = finding.evidence.get("healthy") or 0
    if finding.cause == "budget_allows_none" and (finding.evidence.get("needed") or 0) >= healthy > 0:
        took_the_last = field(_BOUND, lambda change: _is_tightened(change) and _allowed_one(change, healthy))
        yield Suspect(kind, namespace, name, took_the_last, comes_first=True)


def _allowed_one(change: FieldChange, healthy: int) -> bool:
    """Whether the earlier bound let one of that many pods go. Kubernetes rounds a percentage up."""
    number = (change.before or "").removesuffix("%")
    if not number.isdecimal():
        return False
    pods = int(number) if number == change.before else math.ceil(int(number) * healthy / 100)
    return pods < healthy if change.field.endswith("minAvailable") else pods > 0


def _is_tightened(change: FieldChange) -> bool:
    """A number and a percentage cannot be compared, unless the new one allows nothing."""
    is_minimum = change.field.endswith("minAvailable")
    if change.after in (("100%",) if is_minimum else ("0", "0%")):
        return True
    if len({value.endswith("%") for value in (change.before, change.after) if value}) > 1:
        return False
    before, after = (value and value.removesuffix("%") for value in (change.before, change.after))
    return (is_raised if is_minimum else is_lowered)(FieldChange(change.field, before, after))
