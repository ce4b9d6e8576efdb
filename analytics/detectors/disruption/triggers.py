"""The changes that could have set a drain against a budget."""

from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import CORDON, Suspect, either, field, is_lowered, is_raised, is_set, one_of
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.nodes import RETIRING_TAINTS

_DRAIN = either(CORDON, field(rf"^spec\.taints\[{one_of(RETIRING_TAINTS)}:", is_set))
_SELECTOR = field(r"^spec\.selector")
_AT_ONCE = timedelta(seconds=10)  # a budget that is made during a drain holds it from then on


def suspects(finding: Finding) -> Iterator[Suspect]:
    namespace, (kind, name) = finding.namespace, finding.subject
    for node in finding.evidence.get("nodes") or ():
        yield Suspect("Node", None, node, _DRAIN, within=timedelta(hours=1), can_be_undone=False)
    for budget in filter(None, [name, finding.evidence.get("other_budget")]):
        yield Suspect(kind, namespace, budget, _SELECTOR)
        yield Suspect(kind, namespace, budget, action="created", within=_AT_ONCE)
    if finding.cause != "overlapping_budgets":
        yield Suspect(kind, namespace, name, field(r"^spec\.(minAvailable|maxUnavailable)$", _is_tightened))


def _is_tightened(change: FieldChange) -> bool:
    """A number and a percentage cannot be compared, unless the new one allows nothing."""
    is_minimum = change.field.endswith("minAvailable")
    if change.after in (("100%",) if is_minimum else ("0", "0%")):
        return True
    if len({value.endswith("%") for value in (change.before, change.after) if value}) > 1:
        return False
    before, after = (value and value.removesuffix("%") for value in (change.before, change.after))
    return (is_raised if is_minimum else is_lowered)(FieldChange(change.field, before, after))
