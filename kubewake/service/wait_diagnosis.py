"""Says why a workload does not finish, by running the detectors and the search for triggers on a snapshot of it."""

import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from kubewake.analytics.diagnosis.containers import diagnose_containers, diagnose_readiness
from kubewake.analytics.diagnosis.containers.wordings import ACCESS_REFUSED
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.findings.wording import listing
from kubewake.ingest.kube.client import Client
from kubewake.model.errors import NotFound
from kubewake.model.observation import DEFAULT_CLUSTER
from kubewake.model.selectors import Object, dig
from kubewake.model.times import now
from kubewake.service.live_lake import LiveLake
from kubewake.service.live_listing import Request, list_cluster
from kubewake.service.wait_members import Members, is_active
from kubewake.service.wait_progress import Progress, assess
from kubewake.service.wait_quota import judge_quota
from kubewake.service.wait_reads import Reads
from kubewake.service.wait_status import RUN_KINDS

_DETECTORS = ("rejected_create", "storm", "container_failure", "run_failure", "pending", "rollout")  # causes first
_SETTINGS = Path(__file__).with_name("wait_thresholds.toml")
_NEVER_NEEDED = (
    *("Service", "EndpointSlice", "Ingress", "IngressClass", "NetworkPolicy"),
    *("PodDisruptionBudget", "HorizontalPodAutoscaler", "Lease"),
)
_FOR_SCHEDULING = ("Node", "PersistentVolume", "StorageClass")  # the largest lists
# These say no more than the workload's own status does.
_ONLY_UNFINISHED = [("rollout", cause) for cause in ("stalled", "replicas_unavailable", "not_observed")]
_CANNOT_START = ("image_pull", "config_error", "mount_failed", "start_error")
_KEEPS_EXITING = ("crash_loop", "oom_killed", "exited", "liveness_probe", "startup_probe", "hook_failed")
# The others name something that is missing, and that the same release may be about to create.
_REFUSED_BY_RULE = (
    *("request_above_limit", "quota_requires_resources", "limit_range"),
    *("pod_security", "webhook_denied", "invalid_spec"),
)
_RECENT_REFUSAL = timedelta(minutes=1)


async def diagnose_workload(api: Client, reads: Reads, members: Members, status: Progress) -> Progress:
    """`status` with a cause, if one is found. Its outlook is `blocked` if waiting will not help."""
    namespace, name = (members.workload["metadata"][key] for key in ("namespace", "name"))
    unplaced = [pod for pod in members.unready_pods() if not dig(pod, "spec", "nodeName")]
    left_out = _NEVER_NEEDED if unplaced else _NEVER_NEEDED + _FOR_SCHEDULING
    request = Request(
        DEFAULT_CLUSTER, namespace, only_namespace=True, left_out=left_out, keep=members.snapshot_filter()
    )
    with tempfile.TemporaryDirectory(prefix="kubewake-") as folder:
        lake = LiveLake(folder, await list_cluster(api, folder, request), None, None)
        found = lake.detect(config=_SETTINGS)
        findings = [each for each in [*found, *found.watching] if _is_about(each, members, ended=bool(status.result))]
        findings.sort(key=lambda each: _DETECTORS.index(each.detector))
        if status.result:
            return _with_finding(status, findings[0]) if findings else _explained(lake, f"{namespace}/{name}", status)

    verdicts = [await _judged(each, members, reads, status) for each in findings if each.detector != "pending"]
    if unplaced:
        # The pod's own verdict decides, since it also looks for an autoscaler outside the namespace.
        verdict = await assess(unplaced[0], reads, current=True)
        pod = unplaced[0]["metadata"]["name"]
        verdict = replace(verdict, summary=f"Pod {pod} has no node. {verdict.summary}", pod=pod)
        if same := next((each for each in findings if (each.detector, each.cause) == ("pending", verdict.cause)), None):
            verdict = replace(verdict, trigger=same.trigger, fix=same.fix)
        verdicts.insert(0, verdict)
    verdict = max(verdicts, key=lambda each: (each.needs_edit, each.outlook == "blocked"), default=status)
    if reads.forbidden and not unplaced:
        unread = f"Without permission to read {listing(sorted(reads.forbidden))}, less can be proved."
        return replace(verdict, summary=f"{verdict.summary} {unread}")
    return verdict


def _is_about(finding: Finding, members: Members, *, ended: bool) -> bool:
    """The snapshot holds no other workload, but a finding may be about an old revision, a quota or an idle webhook."""
    if finding.detector not in _DETECTORS or finding.cause in ("quota_full", "webhook_without_backend"):
        return False
    if (finding.ended_at and not ended) or (finding.detector, finding.cause) in _ONLY_UNFINISHED:
        return False
    old_pods = {pod["metadata"]["name"] for pod in members.old_pods}
    old_owners = {f"ReplicaSet/{each['metadata']['name']}" for each in members.old_controllers}
    return finding.evidence.get("pod") not in old_pods and finding.evidence.get("owner") not in old_owners


def _with_finding(status: Progress, finding: Finding) -> Progress:
    summary = finding.summary if finding.cause != "unknown" or not status.result else status.summary
    if status.result and finding.detector not in ("run_failure", "rollout"):
        summary = f"{status.summary} {summary}"
    return replace(
        status,
        summary=summary,
        cause=finding.cause,
        fix=finding.fix,
        node=finding.node,
        pod=finding.evidence.get("pod"),
        trigger=finding.trigger,
    )


def _explained(lake: LiveLake, subject: str, status: Progress) -> Progress:
    """A run that fails by itself, as with a failed test, is no finding, but can be explained."""
    try:
        explanation = lake.explain(subject)
    except NotFound:
        return status
    if explanation.cause in (None, "unknown"):
        return status
    return replace(
        status, summary=f"{status.summary} {explanation.summary}", cause=explanation.cause, fix=explanation.fix
    )


async def _judged(finding: Finding, members: Members, reads: Reads, status: Progress) -> Progress:
    verdict = replace(_with_finding(status, finding), outlook="depends")
    if finding.cause == "quota_exceeded":
        return await judge_quota(verdict, finding, members, reads)
    if finding.severity == "info":
        return verdict
    if finding.detector == "rejected_create":
        return await _judge_refusal(verdict, finding, members, reads)
    if finding.detector == "container_failure":
        pod = next((each for each in members.pods if each["metadata"]["name"] == finding.evidence.get("pod")), None)
        return await _judge_pod(verdict, pod, members.kind, reads) if pod and is_active(pod) else verdict
    # A run's own status says when it has failed for good, and it may retry until then.
    is_blocked = finding.detector == "storm" or finding.cause == "stuck_on_old_revision"
    return replace(verdict, outlook="blocked") if is_blocked else verdict


async def _judge_refusal(verdict: Progress, finding: Finding, members: Members, reads: Reads) -> Progress:
    if finding.cause == "webhook_unavailable":  # its server may be restarting
        return verdict
    is_rule = finding.cause in _REFUSED_BY_RULE or "policy" in finding.evidence
    # A controller that has backed off shows an old refusal, and the rule may have been changed since.
    events = await reads.events(members.controllers[-1])
    is_recent = any(each.reason == "FailedCreate" and now() - each.last_at < _RECENT_REFUSAL for each in events)
    return replace(verdict, outlook="blocked", needs_edit=is_rule and is_recent)


async def _judge_pod(verdict: Progress, pod: Object, kind: str, reads: Reads) -> Progress:
    events = await reads.events(pod)
    if verdict.cause in ("not_ready", "not_started"):
        unreadiness = diagnose_readiness(pod, events)
        return replace(verdict, outlook="blocked") if unreadiness and unreadiness.is_misconfigured else verdict
    diagnosis = diagnose_containers(pod, events)
    if verdict.cause in _KEEPS_EXITING:
        is_blocked = kind not in RUN_KINDS  # a run has its own limit on retries
    elif diagnosis is None or diagnosis.cause not in _CANNOT_START:
        is_blocked = False
    elif diagnosis.cause == "mount_failed":  # a volume that is still attached elsewhere is released in time
        is_blocked = "not found" in diagnosis.summary
    else:
        is_blocked = diagnosis.severity == "critical"  # a registry's outage or rate limit is only a warning
    return replace(verdict, outlook="blocked", needs_edit=_needs_edit(pod, diagnosis)) if is_blocked else verdict


def _needs_edit(pod: Object, diagnosis: Diagnosis | None) -> bool:
    """A registry answers a mistyped repository by refusing access, and only a pull secret could yet change that."""
    if diagnosis is None:
        return False
    is_refused = ACCESS_REFUSED in diagnosis.summary and not dig(pod, "spec", "imagePullSecrets")
    return diagnosis.outlook == "blocked" or is_refused
