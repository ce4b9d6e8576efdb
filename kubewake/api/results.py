"""What `Lake.detect` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, overload

import polars as pl

from kubewake.analytics.findings.finding import SEVERITIES, Finding
from kubewake.analytics.findings.incidents import Incident, incidents
from kubewake.lake.extent import Extent
from kubewake.lake.streams import Gap
from kubewake.model.errors import InputError
from kubewake.model.refusals import is_unread_optional_kind
from kubewake.model.times import rfc3339

if TYPE_CHECKING:
    from kubewake.analytics.investigate.charts.style import Chart

_TEXT_COLUMNS = ["severity", "detector", "cause", "cluster", "namespace", "subject_kind", "subject_name", "node"]
_IMPACT_FIGURES = ["ready", "wanted", "none_ready_seconds"]
_SCHEMA = (
    dict.fromkeys(_TEXT_COLUMNS, pl.String())
    | dict.fromkeys(["started_at", "ended_at"], pl.Datetime("us", "UTC"))
    | dict.fromkeys(["outlook", "summary", "id", "caused_by", "trigger"], pl.String())
    | dict.fromkeys(["impact", "peak_severity"], pl.String())
    | dict.fromkeys(_IMPACT_FIGURES, pl.Int64())
    | {"incident": pl.String()}
)


@dataclass(frozen=True)
class Coverage:
    """What one cluster's findings rest on."""

    cluster: str
    since: datetime
    until: datetime
    kinds: list[str]
    gaps: list[Gap]  # those that touch the time from `since` to `until`
    failed_detectors: dict[str, str] = field(default_factory=dict)  # the error of each whose findings are missing
    one_look: bool = False  # a live cluster was listed once, so the data has no history beyond its Events
    only_namespace: str | None = None  # that look was allowed to read no other
    # For files without a finding: the `namespace`, `kind`, `name` and `sign` of what is amiss but cannot be judged.
    unsettled: list[dict[str, str]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        times = {"since": rfc3339(self.since), "until": rfc3339(self.until)}
        fields = {name: value for name, value in vars(self).items() if value or name in ("cluster", "kinds")}
        return fields | times | {"gaps": [gap.to_dict() for gap in self.gaps]}


def coverage_of(extent: Extent, since: datetime | None, until: datetime | None, failed: dict[str, str]) -> Coverage:
    start, end = max(extent.start, since or extent.start), min(extent.end, until or extent.end)
    gaps = [gap for gap in extent.gaps if gap.until >= start and gap.since <= end]
    return Coverage(extent.cluster, start, end, sorted(extent.namespaces), gaps, failed)


@dataclass(frozen=True)
class Findings(Sequence[Finding]):
    """A sequence of findings, worst first, that also says what data was judged."""

    findings: list[Finding]
    coverage: list[Coverage]
    watching: list[Finding] = field(default_factory=list)  # wrong at the end of the data, but too young to judge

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

    def incidents(self) -> list[Incident]:
        """Each root finding with those that follow from it, worst first."""
        return incidents(self)

    def where(self, **fields: object) -> "Findings":
        """Those whose fields have these values: `where(detector="storm", namespace="ci")`."""
        if unknown := sorted(fields.keys() - Finding.__dataclass_fields__.keys()):
            raise InputError(f"a finding has no field {unknown[0]}; it has {', '.join(Finding.__dataclass_fields__)}")

        def matching(findings: list[Finding]) -> list[Finding]:
            return [each for each in findings if all(getattr(each, name) == value for name, value in fields.items())]

        return Findings(matching(self.findings), self.coverage, matching(self.watching))

    def in_namespace(self, namespace: str) -> "Findings":
        """Those of one namespace, and the findings elsewhere that cause them or stand for them."""
        by_id, causes = {finding.id: finding for finding in self}, set()
        for finding in self.where(namespace=namespace):
            causes.add(finding.incident)
            cause = by_id.get(finding.caused_by or "")
            while cause:
                causes.add(cause.id)
                cause = by_id.get(cause.caused_by or "")
        # A webhook's finding stands for the workloads that it blocks, which have none of their own.
        blocking = [each for each in self if namespace in (each.evidence.get("namespaces") or ())]
        causes |= {id_ for each in blocking for id_ in (each.id, each.incident)}
        # A component of the control plane serves every namespace, and the pods that wait for it have no finding.
        causes |= {finding.id for finding in self if finding.subject.kind == "Component"}
        shown = [each for each in self if each.namespace == namespace or each.id in causes]
        coverage = [
            replace(each, unsettled=[it for it in each.unsettled if it["namespace"] in (namespace, "")])
            for each in self.coverage
        ]
        return replace(self.where(namespace=namespace), findings=shown, coverage=coverage)

    def to_frame(self) -> pl.DataFrame:
        """One row each, without `fix` and `evidence`."""
        rows = [vars(each) | {"subject_kind": each.subject.kind, "subject_name": each.subject.name} for each in self]
        for row, each in zip(rows, self, strict=True):
            row.update({name: each.impact and getattr(each.impact, name) for name in _IMPACT_FIGURES})
            row["impact"] = each.impact and each.impact.summary
            row["trigger"] = each.trigger_text
        return pl.DataFrame({name: [row[name] for row in rows] for name in _SCHEMA}, _SCHEMA)

    def chart(self, kind: Literal["episodes", "waits"] = "episodes") -> "Chart":
        """An Altair chart: when each happened, with the gaps in the data; or the waits for a node, by cause."""
        from kubewake.analytics.investigate.charts.findings import episodes, waits

        if kind not in ("episodes", "waits"):
            raise InputError(f"there is no chart of findings named {kind}; there are episodes, waits")
        if not self.coverage:
            raise InputError("the lake holds no data for that time, so there is nothing to draw")
        ends = {each.cluster: each.until for each in self.coverage}
        if kind == "waits":
            return waits(self, ends)
        gaps = [gap for each in self.coverage for gap in each.gaps if not is_unread_optional_kind(gap.kind, gap.reason)]
        return episodes(self, ends, min(each.since for each in self.coverage), gaps)

    def _repr_html_(self) -> str:
        from kubewake.analytics.findings.display import findings_html

        return findings_html(self.incidents(), {finding.id: index for index, finding in enumerate(self)})

    def to_dict(self) -> dict[str, Any]:
        """As `detect --format json` prints it."""
        return {
            "findings": [finding.to_dict() for finding in self],
            "watching": [finding.to_dict() for finding in self.watching],
            "coverage": [each.to_dict() | {"findings": self.counts(each.cluster)} for each in self.coverage],
        }
