"""A finding is one problem: a workload, not each of its pods."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from kubewake.analytics.findings.display import notebook_html
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.impact import Impact
from kubewake.analytics.findings.trigger import Trigger
from kubewake.analytics.findings.wording import moment
from kubewake.model.times import rfc3339

Severity = Literal["critical", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "info")


class Subject(NamedTuple):
    kind: str
    name: str


@dataclass(frozen=True)
class Finding:
    key: str
    id: str
    cluster: str
    namespace: str | None
    node: str | None
    detector: str
    cause: str
    severity: Severity
    subject: Subject
    started_at: datetime
    ended_at: datetime | None
    outlook: str | None
    caused_by: str | None
    summary: str
    fix: list[str] = field(default_factory=list)  # in each step, a second line is a command to paste
    evidence: dict[str, Any] = field(default_factory=dict)
    trigger: Trigger | None = None
    impact: Impact | None = None
    peak_severity: Severity = "info"  # the worst that it was, and never less than `severity`
    incident: str = ""  # the id of the finding at the root of its chain of causes, which may be its own

    def __post_init__(self) -> None:
        known = (self.severity, self.peak_severity, self.evidence.get("peak_severity"))  # a follower notes the last
        object.__setattr__(self, "peak_severity", next((each for each in SEVERITIES if each in known), "info"))
        if not self.incident:  # release 1 stored none, and its chains had one link at most
            object.__setattr__(self, "incident", self.caused_by or self.id)

    @property
    def title(self) -> str:
        """`namespace/Kind/name`."""
        return "/".join(filter(None, [None if self.subject.kind == "Namespace" else self.namespace, *self.subject]))

    @property
    def trigger_text(self) -> str | None:
        """When the trigger happened, and who did what."""
        return f"{moment(self.trigger.at)}, {self.trigger.sentence(self.title)}" if self.trigger else None

    def is_at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)

    def to_dict(self) -> dict[str, Any]:
        """As `detect --format json` prints it."""
        return vars(self) | {
            "fix": list(self.fix),
            "evidence": deepcopy(self.evidence),
            "impact": self.impact and asdict(self.impact),
            "subject": self.subject._asdict(),
            "started_at": rfc3339(self.started_at),
            "ended_at": self.ended_at and rfc3339(self.ended_at),
            "trigger": self.trigger and self.trigger.to_dict(),
        }

    def _repr_html_(self) -> str:
        return notebook_html("finding", self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Finding":
        """Fills in the defaults of fields that are newer than `stored`, and skips fields that are unknown."""
        if trigger := stored.get("trigger"):
            stored = stored | {"trigger": trigger | {"changes": [FieldChange(**each) for each in trigger["changes"]]}}
        return msgspec.convert(stored | {"subject": Subject(**stored["subject"])}, cls)
