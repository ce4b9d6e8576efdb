"""The changes that could have stalled a rollout."""

from collections.abc import Iterator

from kubewake.analytics.detectors.suspects import (
    Suspect,
    either,
    in_container,
    in_pod,
    is_set,
    revision,
)
from kubewake.analytics.detectors.template_edits import behaviour, stricter_probe
from kubewake.analytics.findings.finding import Finding


def suspects(finding: Finding) -> Iterator[Suspect]:
    if finding.cause in ("deadline_exceeded", "stalled", "stuck_on_old_revision", "replicas_unavailable"):
        may_cause = either(
            behaviour(),
            *map(stricter_probe, ("readiness", "liveness", "startup")),
            in_container("ports", lambda change: change.before is not None),
            in_pod("readinessGates|schedulingGates", is_set),
        )
        yield from revision(finding.namespace, *finding.subject, None, may_cause=may_cause)
