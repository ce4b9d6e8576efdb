"""What the explanation of a storm works from, and what it hands back."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from kubewake.analytics.findings import Severity
from kubewake.analytics.history.pods import Life
from kubewake.analytics.scheduling.selectors import dig
from kubewake.analytics.scheduling.state import Notice, Object
from kubewake.analytics.wording import listing


@dataclass(frozen=True)
class Loop:
    lost: list[Life]  # in the order in which they were lost
    pod: Object  # one of them
    notices: list[Notice]
    period: timedelta | None
    hostname: str | None  # the label of the last pod's node

    @property
    def latest(self) -> Life:
        return self.lost[-1]

    @property
    def pinned(self) -> bool:
        # A dump or an Event can hide how one pod got its node, so the majority decides.
        return 2 * sum(loss["pinned"] for loss in self.lost) > len(self.lost)

    @property
    def nodes(self) -> list[str]:
        return [node for node, _ in Counter(loss["node"] for loss in self.lost if loss["node"]).most_common()]

    @property
    def where(self) -> str:
        return listing(self.nodes) or "its node"

    def said(self, *reasons: str) -> str:
        """What the kubelet or the scheduler said as it took the pod."""
        told = [notice.message for notice in self.notices if notice.reason in reasons]
        return str(dig(self.pod, "status", "message") or (told[-1] if told else "")).strip().rstrip(".")[:300]


@dataclass(frozen=True)
class Reading:
    cause: str
    summary: str
    fix: list[str]
    severity: Severity = "critical"
    evidence: dict[str, Any] = field(default_factory=dict)
