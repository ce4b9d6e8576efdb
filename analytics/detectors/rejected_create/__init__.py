"""The API server refuses to create a workload's pods."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import WORKLOAD, Detector, Episode, Lead, episode_rows, number_episodes
from kubewake.analytics.detectors.rejected_create.admission import account_made_at, with_recorded_objects
from kubewake.analytics.detectors.rejected_create.manifests import refused_manifests
from kubewake.analytics.detectors.rejected_create.quotas import full_quotas, has_room, with_refusal
from kubewake.analytics.detectors.rejected_create.triggers import suspects
from kubewake.analytics.detectors.rejected_create.unserved_webhooks import unserved_webhooks
from kubewake.analytics.detectors.rejected_create.webhooks import grouped_by_webhook
from kubewake.analytics.diagnosis.messages import Rejection, advise, parse_rejection
from kubewake.analytics.diagnosis.messages.template import exceeds
from kubewake.analytics.diagnosis.result import Cause, Diagnosis
from kubewake.analytics.diagnosis.task_pod import sidecar_containers, step_containers, task_spec
from kubewake.analytics.findings.finding import Severity
from kubewake.analytics.findings.wording import Step, kubectl
from kubewake.analytics.history.rows import WorkloadRow
from kubewake.analytics.history.tables import finds_any
from kubewake.analytics.history.versions import Version, object_at
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object, dig

_FOLDER = Path(__file__).parent

RUNBOOK = """\
Validation, a quota, a LimitRange, Pod Security or a webhook refuses a workload's pods. No pod exists to look at: the
only traces are Events on the owner, a ReplicaSet's `ReplicaFailure` condition and the audit log. A refusal that the
next retry overcomes, as while a namespace's ServiceAccount is being made, is not reported. A webhook that does not
answer is one finding, on its configuration, with the workloads that it blocks. A quota that is over 90% used is `info`,
and a warning once it is seen to refuse an object other than a pod.

**Harm.** The workload runs with too few pods or none, and `kubectl get pods` shows nothing wrong.

**What to do.** Change the template or the policy that the finding names. Controllers retry by themselves, but as
seldom as every 17 minutes; a failed TaskRun must be run again.
"""

LEAD = Lead(
    words=r"FailedCreate\b|exceeded quota|no pods? (is |are |gets? )?(being )?created|creates? no pods?|"
    r"admission webhook",
    symptom="pods that are never created",
    explanation="A quota, a LimitRange, Pod Security or a webhook may refuse them, which only their owner's Events "
    "show.",
    command="kubectl describe replicasets,jobs,quota,limits",
)

CAUSES = [
    Cause("request_above_limit", "A container requests more than its limit, which may be a LimitRange's default."),
    Cause("quota_exceeded", "The namespace's ResourceQuota is used up."),
    Cause("quota_full", "A ResourceQuota is almost full, full or exceeded, and no pod is being refused."),
    Cause("quota_requires_resources", "A quota demands requests or limits that the pod does not set."),
    Cause("limit_range", "A request or limit is outside the namespace's LimitRange."),
    Cause("pod_security", "Pod Security, a PodSecurityPolicy or a security context constraint forbids the pod."),
    Cause("service_account_missing", "Its ServiceAccount does not exist."),
    Cause("class_missing", "Its PriorityClass or RuntimeClass does not exist."),
    Cause("webhook_denied", "An admission webhook denies it."),
    Cause("webhook_unavailable", "An admission webhook does not answer."),
    Cause("webhook_without_backend", "A webhook's Service is missing or has no ready endpoint. It is only watched."),
    Cause("namespace_terminating", "The namespace is being deleted."),
    Cause("invalid_spec", "The pod is invalid in another way."),
    Cause("other", "The refusal is in wording that kubewake does not know; the finding quotes it."),
]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_duration: Annotated[timedelta, Meta(description="How long a controller must go on being refused.")] = timedelta(
        minutes=1
    )
    patience: Annotated[
        timedelta,
        Meta(description="A Job or rollout that a quota paces is `info` this long after its last pod."),
    ] = timedelta(minutes=5)


_LONGEST_BACKOFF = timedelta(minutes=20)
_QUEUED_KINDS = ("Job", "TaskRun")


class Refusal(WorkloadRow, frozen=True, kw_only=True):
    """A row of `refusals.sql`: one report that a controller could not create a pod."""

    kind: str
    owner_uid: str | None
    reason: str
    source: str | None
    message: str | None
    first_at: datetime
    last_at: datetime
    occurrences: int
    desired_replicas: int | None
    owner_ended_at: datetime | None
    still_refused: bool | None
    succeeded_at: datetime | None
    succeeded_meanwhile: bool | None  # a pod was created at the very time of the last refusal
    succeeded_soon: bool  # a pod was created within a minute of the first refusal
    satisfied: bool | None
    progressed_at: datetime | None
    keeps_old_pods: bool | None
    rolling: bool | None


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    episodes = list(_refused_workloads(window, thresholds))
    grouped = list(grouped_by_webhook(window, episodes, _LONGEST_BACKOFF))
    yield from grouped
    refusing = {each.reference for each in grouped if each.ongoing}
    yield from (each for each in unserved_webhooks(window) if each.reference not in refusing)
    yield from full_quotas(window, episodes, thresholds.patience)
    refused = {each.reference for each in episodes}
    yield from (each for each in refused_manifests(window) if each.reference not in refused)


def _refused_workloads(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not finds_any(window, _FOLDER / "any_refusal.sql"):
        return
    refusals = window.frame(_FOLDER / "refusals.sql")
    refusals = refusals.with_columns(reach=pl.when("still_refused").then(pl.lit(window.end)).otherwise("last_at"))
    episodes = [
        (rows, max(rows, key=lambda row: (_is_ongoing(row, window), row.last_at, row.reason == "Failed")))
        for rows in episode_rows(Refusal, number_episodes(refusals, WORKLOAD, "first_at", "reach", _LONGEST_BACKOFF))
    ]
    known = [latest for _, latest in episodes if latest.owner_uid]
    owners = window.versions(
        "workloads", {row.name for row in known}, {row.owner_uid for row in known if row.owner_uid}
    )
    for rows, latest in episodes:
        rejection = parse_rejection(latest.message or "")
        overcome_at = _overcome_at(window, latest, rejection) if _is_ongoing(latest, window) else None
        ongoing = _is_ongoing(latest, window) and not overcome_at
        started_at = min(row.first_at for row in rows)
        last_at = window.end if ongoing else overcome_at or _end(latest)
        too_young = last_at - started_at < thresholds.min_duration and not _is_final(latest)
        # Each install may create a workload just before its ServiceAccount, and such moments add up to no outage.
        were_races = rejection.cause == "service_account_missing" and all(row.succeeded_soon for row in rows)
        if (too_young or were_races) and not ongoing:
            continue
        owner = object_at(owners[latest.owner_uid], latest.last_at) if latest.owner_uid else None
        refused = "Job" if latest.kind == "CronJob" else "pod"
        diagnosis = advise(replace(rejection, refused=refused), latest.namespace, _containers(owner))
        diagnosis = with_recorded_objects(window, diagnosis, rejection, latest.namespace, latest.last_at)
        is_queue = _is_queue(rows, rejection.cause)
        is_stalled = is_queue and ongoing and _is_stalled(window, latest, rejection, owners.get(latest.owner_uid or ""))
        if is_queue and ongoing and latest.rolling:
            diagnosis = _about_rollout(diagnosis, latest, rejection, is_stalled)
        if is_stalled:
            severity: Severity = "warning"
        elif is_queue:
            severity = _queue_severity(rows, last_at, ongoing, thresholds)
        else:
            severity = _severity(latest, rejection.cause)
        yield Episode(
            namespace=latest.namespace,
            subject=latest.workload,
            started_at=started_at,
            last_at=last_at,
            ongoing=ongoing,
            cause=rejection.cause,
            severity=severity,
            summary=diagnosis.summary,
            steps=diagnosis.steps,
            evidence={
                "owner": f"{latest.kind}/{latest.name}",
                "refusals_at_least": _refusals(rows),
                "message": (latest.message or "")[:2000],
                **rejection.details,
                **diagnosis.evidence,
                **({"during_rollout": True} if is_queue and latest.rolling else {}),
            },
            shared_cause=_shared_cause(latest.namespace, rejection),
            too_young=too_young,
            error_in_itself=is_stalled or _cannot_begin(latest) if is_queue else not _may_pass(rejection),
        )


def _shared_cause(namespace: str, rejection: Rejection) -> str:
    """The object that the refusal names, if one change to it would admit every workload that it refuses."""
    match rejection.cause, rejection.details:
        case "quota_exceeded", {"quota": str(name)}:
            return f"{namespace}/ResourceQuota/{name}"
        case "service_account_missing", {"service_account": str(name)}:
            return f"{namespace}/ServiceAccount/{name}"
        case "webhook_unavailable", {"webhook": str(name)}:
            return f"Webhook/{name}"
    return ""


def _overcome_at(window: Window, refusal: Refusal, rejection: Rejection) -> datetime | None:
    """When a refusal ended that no later pod shows to have ended."""
    if _is_final(refusal):
        return None
    if made_at := account_made_at(window, refusal.namespace, rejection):
        return max(made_at, refusal.last_at)
    # Times are too coarse to order a refusal and a create. Only a quota admits one pod and refuses the next.
    if refusal.succeeded_meanwhile and not refusal.still_refused and rejection.cause != "quota_exceeded":
        return refusal.last_at
    return None


def _may_pass(rejection: Rejection) -> bool:
    """Whether a retry may succeed although nobody changes anything."""
    awaits_default_account = rejection.details.get("service_account") == "default"
    is_unexplained = rejection.cause == "other" and "policy" not in rejection.details
    return (
        awaits_default_account or is_unexplained or rejection.cause in ("webhook_unavailable", "namespace_terminating")
    )


def _refusals(rows: list[Refusal]) -> int:
    """The audit log, the controller and a second Event may all report one refusal, so the fullest account counts."""
    accounts: Counter[tuple[str, bool]] = Counter()
    for row in rows:
        accounts[row.reason, row.source == "audit"] += row.occurrences
    return max(1, *accounts.values())


def _is_final(refusal: Refusal) -> bool:
    """Whether nothing will try again."""
    by_hand = refusal.kind == "Pod" and refusal.succeeded_at is None
    return bool(by_hand or (refusal.kind == "TaskRun" and refusal.reason == "Failed"))


def _is_ongoing(refusal: Refusal, window: Window) -> bool:
    if refusal.kind == "Pod" or refusal.desired_replicas == 0 or (refusal.owner_ended_at and not _is_final(refusal)):
        return False
    if refusal.satisfied:  # it has all the pods that it wants
        return False
    if refusal.still_refused is not None:
        return bool(refusal.still_refused)
    return refusal.succeeded_at is None and bool(window.end - refusal.last_at <= _LONGEST_BACKOFF)


def _end(refusal: Refusal) -> datetime:
    ends = [time for time in (refusal.succeeded_at, refusal.owner_ended_at) if time]
    last_at: datetime = refusal.last_at
    return max(last_at, min(ends)) if ends and min(ends) - last_at <= _LONGEST_BACKOFF else last_at


def _is_queue(rows: list[Refusal], cause: str) -> bool:
    """A quota also paces batch work, and the surge of a rollout."""
    return cause == "quota_exceeded" and any(row.kind in _QUEUED_KINDS or row.rolling for row in rows)


def _cannot_begin(refusal: Refusal) -> bool:
    """Whether a rollout has no new pod, and stops no old one until it has."""
    return bool(refusal.rolling and refusal.keeps_old_pods and refusal.progressed_at is None)


def _is_stalled(window: Window, refusal: Refusal, rejection: Rejection, versions: list[Version] | None) -> bool:
    """Whether a rollout has no room in the quota, and nothing is about to make any."""
    if not (refusal.rolling and versions):
        return False
    room = has_room(window, refusal.namespace, rejection)
    status = object_at(versions, window.end).get("status") or {}
    # An old pod goes once a new one is available.
    is_replacing = status.get("availableReplicas", 0) < status.get("replicas", 0)
    if room or is_replacing or (room is None and not _cannot_begin(refusal)):
        return False
    query = _FOLDER / "making_room.sql"
    return not window.frame(query, namespace=refusal.namespace, workload=refusal.workload.name).item()


def _about_rollout(diagnosis: Diagnosis, refusal: Refusal, rejection: Rejection, is_stalled: bool) -> Diagnosis:
    summary = diagnosis.summary + (" The rollout cannot go on, and nothing is about to make room." * is_stalled)
    requested, limited = (rejection.details.get(column, {}) for column in ("requested", "limited"))
    if not refusal.keeps_old_pods or any(exceeds(amount, limited.get(name)) for name, amount in requested.items()):
        return replace(diagnosis, summary=summary)
    surge = Step(
        "Or let an old pod go before its replacement comes: set maxSurge to 0 and maxUnavailable to 1",
        kubectl(refusal.namespace, "edit", f"deployment/{refusal.workload.name}"),
        "one pod fewer serves during a rollout",
    )
    return replace(diagnosis, summary=summary, steps=[*diagnosis.steps, surge])


def _queue_severity(rows: list[Refusal], last_at: datetime, ongoing: bool, thresholds: Thresholds) -> Severity:
    if (
        not ongoing
        and any(row.rolling for row in rows)
        and not any(row.progressed_at or row.succeeded_at for row in rows)
    ):
        return "warning"  # the rollout was given up without a single pod
    moved = [time for row in rows for time in (row.progressed_at, row.succeeded_at) if time and time < last_at]
    if any(row.rolling for row in rows):
        moved.append(min(row.first_at for row in rows))
    elif not ongoing:
        return "info"
    return "info" if moved and last_at - max(moved) < thresholds.patience else "warning"


def _severity(refusal: Refusal, cause: str) -> Severity:
    if cause == "namespace_terminating":
        return "info"
    return "warning" if cause == "other" or refusal.kind in ("Pod", "TaskRun", "CronJob") else "critical"


def _containers(owner: Object | None) -> dict[str, Any] | None:
    """The refused pod's containers, as far as its owner shows them."""
    if spec := dig(owner, "spec", "template", "spec"):
        return dict(spec)
    if not owner or not task_spec(owner):
        return None
    return {"containers": [*step_containers(owner), *sidecar_containers(owner)]}


DETECTOR = Detector(
    name="rejected_create",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    rejoin_within=_LONGEST_BACKOFF,
    finish=with_refusal,
    needs=("Pod", "Event"),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=_FOLDER / "evidence.sql",
)
