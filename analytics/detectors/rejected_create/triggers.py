"""The changes that could have made the API server refuse a workload's pods."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from kubewake.analytics.detectors.rejected_create.admission import LIMIT_RANGE_KEYS
from kubewake.analytics.detectors.suspects import (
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
from kubewake.analytics.detectors.template_edits import WHOLE_CONTAINER, behaviour, raised_request
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.trigger import TEMPLATE

_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_LEVELS = ("privileged", "baseline", "restricted")
_RESOURCES = either(in_container("resources"), in_pod(WHOLE_CONTAINER, is_set))
_TEMPLATE_FIELDS = {
    "limit_range": _RESOURCES,
    "request_above_limit": _RESOURCES,
    "pod_security": either(in_pod("securityContext|host|volumes"), in_container("securityContext|ports")),
    "service_account_missing": in_pod("serviceAccount"),
    "class_missing": in_pod("priorityClassName|runtimeClassName"),
}
# `rollout restart` and a chart's checksum change an annotation only so that the pods are replaced.
_JUDGED_BY_WEBHOOKS = field(rf"{TEMPLATE}(?!metadata\.annotations\[(kubectl\.kubernetes\.io/restartedAt|checksum/))")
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
            yield from _of_quota(finding)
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
            yield from revision(namespace, *finding.subject, None, may_cause=_JUDGED_BY_WEBHOOKS)
            if configuration := evidence.get("configuration"):
                kind, _, name = configuration.partition("/")
                yield Suspect(kind, None, name, _edits_of_webhook(finding), "created", stops_admission=True)


def _of_quota(finding: Finding) -> Iterator[Suspect]:
    namespace, evidence = finding.namespace, finding.evidence
    bounds = evidence.get("limited") or evidence.get("resources") or ()
    is_required = finding.cause == "quota_requires_resources"  # by any bound on the resource, however high
    tightened = field(rf"^spec\.hard\[{one_of(bounds) if bounds else '.+'}\]", _is_added if is_required else is_lowered)
    yield Suspect("ResourceQuota", namespace, evidence.get("quota"), tightened)
    yield Suspect("ResourceQuota", namespace, evidence.get("quota"), action="created", stops_admission=True)
    if is_required:
        edits = either(in_pod(WHOLE_CONTAINER, is_set), *map(_leaves_unspecified, bounds))
    elif finding.cause == "quota_exceeded":
        edits = either(*(_asks_for_more(bound, (evidence.get("requested") or {}).get(bound)) for bound in bounds))
    else:
        return
    yield from revision(namespace, *finding.subject, edits, grace=_ROLLOUT)


def _is_added(change: FieldChange) -> bool:
    return change.before is None


def _leaves_unspecified(bound: str) -> FieldTest:
    """`bound` is a key of a quota, such as `limits.cpu`. A request defaults to the limit."""
    parts = "limits" if bound.startswith("limits.") else "(requests|limits)"
    resource = one_of([bound.removeprefix("limits.").removeprefix("requests.")])
    return in_container(rf"resources\.{parts}\[{resource}\]", lambda change: change.after is None)


def _asks_for_more(bound: str, requested: str | None) -> FieldTest:
    if bound.startswith("limits."):
        return in_container(rf"resources\.limits\[{one_of([bound.removeprefix('limits.')])}\]", is_raised)
    return raised_request(bound.removeprefix("requests."), requested)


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
    """The failure policy applies to a webhook that does not answer, and not to one that denies."""
    webhook = one_of([finding.evidence.get("webhook")])
    policy = "" if finding.cause == "webhook_denied" else "|failurePolicy"
    return field(rf"^webhooks\[{webhook}\]($|\.(clientConfig|rules|\w+Selector|matchConditions{policy}))")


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
        yield from revision(namespace, "Deployment", server, None, may_cause=behaviour())
