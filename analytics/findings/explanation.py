"""The result of `explain`."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from kubewake.analytics.findings.display import notebook_html
from kubewake.analytics.findings.trigger import Trigger
from kubewake.model.times import rfc3339

State = Literal["waiting", "waited", "failing", "lost", "refused", "starting", "running", "ended", "no_finding"]


class Group(NamedTuple):
    """Nodes that refuse the pod for the same reason."""

    reason: str
    detail: str
    nodes: list[str]


@dataclass(frozen=True)
class Explanation:
    cluster: str
    namespace: str
    pod: str
    at: datetime  # the moment that was judged
    state: State
    summary: str
    cause: str | None = None  # None if nothing went wrong
    outlook: str | None = None
    fix: list[str] = field(default_factory=list)  # the smallest change first
    nodes: list[Group] = field(default_factory=list)  # grouped by the reason for which they refuse it
    not_judged: list[str] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)
    trigger: Trigger | None = None  # that of the finding on the same problem, if one is known
    workload: str | None = None  # as `Deployment/web`, if the summary is about it as a whole

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.workload or self.pod}"

    def to_dict(self) -> dict[str, Any]:
        """As `explain --format json` prints it."""
        nodes, trigger = [group._asdict() for group in self.nodes], self.trigger and self.trigger.to_dict()
        return asdict(self) | {"at": rfc3339(self.at), "nodes": nodes, "trigger": trigger}

    def _repr_html_(self) -> str:
        return notebook_html("explanation", self)
