"""The changes that could have made a CronJob's runs fail or pile up."""

from collections.abc import Iterator
from datetime import timedelta

from kubewake.analytics.detectors.suspects import (
    Suspect,
    field,
    in_container,
    is_lowered,
    revision,
)
from kubewake.analytics.detectors.template_edits import behaviour
from kubewake.analytics.findings.finding import Finding

_BY_TEMPLATE = ("backoff_limit", "deadline_exceeded", "pod_failure_policy", "failed_indexes", "oom_killed")
_BY_SLOW_RUNS = ("runs_pile_up", "blocked_by_earlier_run")


def suspects(finding: Finding) -> Iterator[Suspect]:
    if finding.cause not in (*_BY_TEMPLATE, *_BY_SLOW_RUNS):
        return
    container = finding.evidence.get("container")
    named = {
        "deadline_exceeded": field(r"\.activeDeadlineSeconds$", is_lowered),
        "oom_killed": in_container(r"resources\.limits\[memory\]", is_lowered, container),
        "pod_failure_policy": field(r"\.podFailurePolicy"),
    }.get(finding.cause)
    yield from revision(finding.namespace, *finding.subject, named, may_cause=behaviour(container), grace=timedelta(0))
    if finding.cause == "runs_pile_up":
        allows_overlap = field(r"^spec\.concurrencyPolicy$", lambda change: change.after == "Allow")
        yield Suspect("CronJob", finding.namespace, finding.subject.name, allows_overlap, within=timedelta(days=1))
