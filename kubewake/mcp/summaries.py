"""The short forms of findings and of the data that they rest on."""

from datetime import timedelta
from typing import Any

from kubewake import Finding, Findings, Incident
from kubewake.analytics.findings.wording import moment, span
from kubewake.api.freshness import Freshness
from kubewake.model.links import finding_url
from kubewake.model.times import now


def finding_summary(finding: Finding, external_url: str | None = None) -> dict[str, Any]:
    return {
        "id": finding.id,
        "severity": finding.severity,
        "detector": finding.detector,
        "cause": finding.cause,
        "cluster": finding.cluster,
        "subject": finding.title,
        "started_at": finding.started_at,
        "ended_at": finding.ended_at or "ongoing",
        "summary": finding.summary,
        "trigger": finding.trigger_text,
        "impact": finding.impact and finding.impact.summary,
        "caused_by": finding.caused_by,
        "url": external_url and finding_url(external_url, finding.id),
    }


def incident_summary(incident: Incident, external_url: str | None) -> dict[str, Any]:
    whole = {"severity": incident.severity, "ended_at": incident.ended_at or "ongoing"}
    effects = incident.folded and f"{len(incident.folded)} more findings, on {incident.reach}"
    return finding_summary(incident.root, external_url) | whole | {"effects": effects or None}


def watching_summary(found: Findings) -> list[str]:
    return [f"{each.title}: {each.summary}" for each in found.watching]


def staleness_summary(fresh: list[Freshness]) -> list[str]:
    """A cluster that fell silent before the period is in no finding's coverage, so it is named here."""
    return [
        f"{it.cluster}: nothing is known after {moment(it.until)}"
        if it.is_stale
        else f"{it.cluster}: the watch of {it.stalled_kinds} has stalled, from {moment(it.stalls[0].since)}"
        for it in fresh
        if it.is_stale or it.stalls
    ]


def data_summary(found: Findings) -> list[dict[str, Any]]:
    """What a reader must know before taking "no findings" for health."""
    return [
        {
            "cluster": each.cluster,
            "since": each.since,
            "until": each.until,
            "ends": f"{span(max(now() - each.until, timedelta(0)))} ago",
            "kinds": " ".join(each.kinds),
            "only_namespace": each.only_namespace,
            "gaps": [gap.to_dict() for gap in reversed(each.gaps)],
            "failed_detectors": each.failed_detectors,
            "unsettled": each.unsettled,
        }
        for each in found.coverage
    ]
