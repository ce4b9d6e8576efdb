"""How a detector says which changes could have triggered an episode. `engine/triggers` looks for them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import TEMPLATE
from kubewake.model.quantities import parse_quantity

LONGEST_DELAY = timedelta(days=7)
WITH_TEMPLATE = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")

FieldTest = Callable[[FieldChange], bool]


@dataclass(frozen=True)
class Suspect:
    """Changes to one object, or with no `name` to any of its kind there, that would cause the episode."""

    kind: str
    namespace: str | None
    name: str | None
    edits: FieldTest | None = None  # whether the edit of one field would cause it
    action: Literal["created", "deleted"] | None = None  # this would cause it too
    within: timedelta = LONGEST_DELAY  # the longest time from the change to the episode's start
    # Kubernetes' own times have whole seconds, and a watch sees a change a moment after it was made.
    clock_error: timedelta = timedelta(seconds=2)
    # It counts only if the subject's pods were admitted before it, and none has been since.
    stops_admission: bool = False
    # For a Node: it counts only if this pod could use the node before it, and not after.
    taken_from: str | None = None
    comes_first: bool = False  # it is blamed before any later change, which only ran into it
    can_be_undone: bool = True  # False if reversing the change is no fix


@dataclass(frozen=True)
class Revision(Suspect):
    """An edit of a pod template. It counts only if the pods from before it were well, and those after it are not.

    `edits` picks the fields that the cause names. Those count even if no earlier pod is on record.
    """

    may_cause: FieldTest | None = None  # further fields, which count only if the earlier pods are seen to be well
    grace: timedelta = timedelta(seconds=15)  # new pods that were ready for longer than this clear the edit


def revision(namespace: str | None, kind: str, name: str, edits: FieldTest | None, **options: object) -> list[Suspect]:
    """A `Revision`, or nothing for a kind whose template cannot be edited."""
    return [Revision(kind, namespace, name, edits, **options)] if kind in WITH_TEMPLATE else []  # type: ignore[arg-type]


def field(pattern: str, test: FieldTest | None = None) -> FieldTest:
    """Picks the fields in which the regular expression is found, if they pass `test` too."""
    return lambda change: bool(re.search(pattern, change.field)) and (test is None or test(change))


def in_pod(pattern: str, test: FieldTest | None = None) -> FieldTest:
    """Like `field`, for a pattern that matches the start of a path in a template's pod spec."""
    return field(rf"{TEMPLATE}spec\.(?:{pattern})", test)


def in_container(pattern: str, test: FieldTest | None = None, name: str | None = None) -> FieldTest:
    return in_pod(rf"(?:initC|c)ontainers\[{re.escape(name) if name else '[^]]+'}\]\.(?:{pattern})", test)


def either(*tests: FieldTest) -> FieldTest:
    return lambda change: any(test(change) for test in tests)


def one_of(words: Iterable[object]) -> str:
    """A pattern for exactly these words. With none, it matches nothing."""
    return f"(?:{'|'.join(re.escape(str(word)) for word in words) or '(?!)'})"


def holds(document: str | None, key: str, value: str) -> bool:
    """Whether the JSON of a field that was added or removed as a whole has that value under a key of that pattern."""
    return bool(re.search(rf'"(?:{key})":"?{re.escape(value)}[",}}]', document or ""))


def is_set(change: FieldChange) -> bool:
    return change.after not in (None, "false")


def is_zeroed(change: FieldChange) -> bool:
    return change.after == "0"


def is_lowered(change: FieldChange) -> bool:
    """Whether a bound is tighter. One that is unset is no bound."""
    return change.after is not None and (change.before is None or is_less(change.after, change.before))


def is_raised(change: FieldChange) -> bool:
    return change.after is not None and (change.before is None or is_less(change.before, change.after))


def is_less(one: str, other: str) -> bool:
    try:
        return parse_quantity(one) < parse_quantity(other)
    except ValueError:
        return False


CORDON = field(r"^spec\.unschedulable$", is_set)
TAINT = field(r"^spec\.taints\[(?![^]]*:PreferNoSchedule)", is_set)
SCALE_TO_ZERO = field(r"^spec\.replicas$", is_zeroed)


def preemptor(finding: Finding) -> list[Suspect]:
    """The arrival or growth of the workload whose pods of higher priority took the place of the finding's."""
    by = finding.evidence.get("preempted_by")
    if not by:
        return []
    edits = either(field(r"^spec\.(replicas|parallelism)$", is_raised), in_pod("priorityClassName", is_set))
    return [Suspect(by["kind"], by["namespace"], by["name"], edits, "created", timedelta(hours=1), can_be_undone=False)]
