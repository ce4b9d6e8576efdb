"""What `Lake.detect` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, overload

from kubewake.analytics.findings import SEVERITIES, Finding
from kubewake.lake.extent import Gap
from kubewake.model.times import rfc3339


@dataclass(frozen=True)
class Coverage:
    """What one cluster's findings rest on."""

    cluster: str
    since: datetime
    until: datetime
    kinds: list[str]
    gaps: list[Gap]  # those that touch the time from `since` to `until`

    def to_dict(self) -> dict[str, Any]:
        times = {"since": rfc3339(self.since), "until": rfc3339(self.until)}
        return vars(self) | times | {"gaps": [gap.to_dict() for gap in self.gaps]}


@dataclass(frozen=True)
class Findings(Sequence[Finding]):
    """A sequence of findings, worst first, that also says what data was judged."""

    findings: list[Finding]
    coverage: list[Coverage]

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | list[Finding]:
        return self.findings[index]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def counts(self, cluster: str) -> dict[str, int]:
        """The number of one cluster's findings of each severity."""
        own = [finding.severity for finding in self if finding.cluster == cluster]
        return {severity: own.count(severity) for severity in SEVERITIES}

    def to_dict(self) -> dict[str, Any]:
        """As `detect --format json` prints it."""
        return {
            "findings": [finding.to_dict() for finding in self],
            "coverage": [each.to_dict() | {"findings": self.counts(each.cluster)} for each in self.coverage],
        }
