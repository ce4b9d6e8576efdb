"""The changes that could have made the API server refuse a workload's pods."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from kubewake.analytics.detectors.rejected_create.admission import LIMIT_RANGE_KEYS
from kubewake.analytics.detectors.suspects import (
    BEHAVIOUR,
    LONGEST_DELAY,
    SCALE_TO_ZERO,
    FieldTest,
    Suspect,
    either,
    field,
    in_container,
    in_pod,
    is_lowered,
    is_raised,
    is_set,
    one_of,
    revision,
)
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import TEMPLATE

_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_LEVELS = ("privileged", "baseline", "restricted")
_RESOURCES = either(in_container("resources"), in_pod(r"(?:initC|c)ontainers\[[^]]+\]$", is_set))
_TEMPLATE_FIELDS = {
    "quota_exceeded": in_container("resources", is_raised),
    "quota_requires_resources": _RESOURCES,
    "limit_range": _RESOURCES,
    "request_above_limit": _RESOURCES,
    "pod_security": either(in_pod("securityContext|host|volumes"), in_container("securityContext|ports")),
    "service_account_missing": in_pod("serviceAccount"),
    "class_missing": in_pod("priorityClassName|runtimeClassName"),
}
_ROLLOUT = timedelta(minutes=5)  # the first pods of a new revision may fit into a quota before one does not


def suspects(finding: Finding) -> Iterator[Suspect]:
    namespace, cause, evidence = finding.namespace, finding.cause, finding.evidence
    if finding.subject.kind in _WEBHOOK_KINDS:
        yield from _of_webhook_outage(finding)
        return
    if edits := _TEMPLATE_FIELDS.get(cause):
        yield from revision(namespace, *finding.subject, edits, grace=_ROLLOUT)
    if evidence.get("during_rollout"):  # any edit of a template asks the quota for a surge
        yield from revision(
            namespace, *finding.subject, None, may_cause=field(TEMPLATE), grace=_ROLLOUT, within=_ROLLOUT
        )
    match cause:
        case "quota_exceeded" | "quota_requires_resources" | "quota_full":
            resources = evidence.get("limited") or evidence.get("resources")
            lowered = field(rf"^spec\.hard\[{one_of(resources) if resources else '.+'}\]", is_lowered)
            yield Suspect("ResourceQuota", namespace, evidence.get("quota"), lowered)
            yield Suspect("ResourceQuota", namespace, evidence.get("quota"), action="created", stops_admission=True)
        case "limit_range" | "request_above_limit":
            for name in evidence.get("limit_ranges") or ():
                yield Suspect("LimitRange", namespace, name, _tightens_range(finding), "created", stops_admission=True)
        case "pod_security" if evidence.get("level") in _LEVELS:
            yield Suspect("Namespace", None, namespace, _raises_level_to(evidence["level"]), stops_admission=True)
        case "service_account_missing" if evidence.get("service_account"):
            yield Suspect("ServiceAccount", namespace, evidence["service_account"], action="deleted")
        case "class_missing" if evidence.get("class_name"):
            yield Suspect(evidence.get("class_kind") or "PriorityClass", None, evidence["class_name"], action="deleted")
        case "namespace_terminating":
            yield Suspect("Namespace", None, namespace, action="deleted", can_be_undone=False)
        case "webhook_denied":
            yield from revision(namespace, *finding.subject, None, may_cause=field(TEMPLATE))
            if configuration := evidence.get("configuration"):
                kind, _, name = configuration.partition("/")
                yield Suspect(kind, None, name, _edits_of_webhook(finding), "created", stops_admission=True)


def _tightens_range(finding: Finding) -> FieldTest:
    """Edits of the bound that refuses the pod, or of the default that gave it the amount that is refused."""
    evidence, tests = finding.evidence, []
    for violation in evidence.get("violations") or ():
        resource, item = one_of([violation.get("resource")]), r"^spec\.limits\[[^]]+\]"
        bound = LIMIT_RANGE_KEYS[violation.get("bound")]
        tests.append(field(rf"{item}\.{bound}\[{resource}\]", is_raised if bound == "min" else is_lowered))
        tests.append(field(rf"{item}\.default(Request)?\[{resource}\]", _becomes(violation.get("actual"))))
        tests.append(field(rf"^spec\.limits\[{one_of([violation.get('scope', 'Container')])}\]$", is_set))
    return either(*tests)


def _becomes(value: str | None) -> FieldTest:
    return lambda change: value is not None and change.after == value


def _raises_level_to(level: str) -> FieldTest:
    """Without the label, the cluster's default level applies, which may be any."""
    laxer = (None, *_LEVELS[: _LEVELS.index(level)])
    label = r"^metadata\.labels\[pod-security\.kubernetes\.io/enforce\]"
    return field(label, lambda change: change.before in laxer and change.after in (level, None))


def _edits_of_webhook(finding: Finding) -> FieldTest:
    webhook = one_of([finding.evidence.get("webhook")])
    return field(rf"^webhooks\[{webhook}\]($|\.(clientConfig|failurePolicy|rules|\w+Selector|matchConditions))")


def _of_webhook_outage(finding: Finding) -> Iterator[Suspect]:
    """A webhook that worked after it was registered failed for another reason: whatever took its pods away."""
    evidence = finding.evidence
    within = LONGEST_DELAY if evidence.get("service_is_down") else timedelta(hours=1)
    if served_until := evidence.get("served_until"):
        within = min(within, finding.started_at - datetime.fromisoformat(served_until))
    yield Suspect(finding.subject.kind, None, finding.subject.name, _edits_of_webhook(finding), "created", within)
    namespace, service = evidence.get("service_namespace"), evidence.get("service")
    if service and evidence.get("service_is_down"):
        yield Suspect("Service", namespace, service, field(r"^spec\.selector"), "deleted", within)
        server = evidence.get("server") or service
        yield Suspect("Deployment", namespace, server, SCALE_TO_ZERO, "deleted")
        yield from revision(namespace, "Deployment", server, None, may_cause=BEHAVIOUR)
