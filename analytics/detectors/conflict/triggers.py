"""The write with which two managers began to undo each other."""

from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import Suspect, field, one_of
from kubewake.analytics.findings.finding import Finding


def suspects(finding: Finding) -> Iterator[Suspect]:
    fought_over = field(f"^{one_of([finding.evidence.get('field')])}$")
    kind, name = finding.subject
    # The episode starts at that very write, and the other manager may answer it within a second.
    yield Suspect(kind, finding.namespace, name, fought_over, clock_error=timedelta(0), can_be_undone=False)
