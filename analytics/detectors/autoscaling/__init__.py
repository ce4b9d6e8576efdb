"""A HorizontalPodAutoscaler cannot scale its target."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from kubewake.analytics.detectors.autoscaling.triggers import suspects
from kubewake.analytics.detectors.base import Detector, Episode, Lead, Reference
from kubewake.analytics.diagnosis.result import Cause, Diagnosis
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, count, kubectl
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object, dig

_FOLDER = Path(__file__).parent
_KIND = "HorizontalPodAutoscaler"
_MISSING_REQUEST = re.compile(r"missing request for ([\w./-]+)(?: in container ([\w-]+))?")
_METRICS_API = re.compile(r"(?:custom\.|external\.)?metrics\.k8s\.io")
_NOT_SERVED = re.compile(
    "could not find the requested resource|unable to handle the request|no known available metric versions"
    "|no custom metrics API"
)
_ERRORS = ("missing_request", "no_metrics_api", "target_missing")

RUNBOOK = """\
A HorizontalPodAutoscaler's conditions say that it cannot read its metric or its target, or that it wants more replicas
than its maximum. One whose target is scaled to zero, or whose minimum equals its maximum, is not reported. Nor is a
metric that is missing while another finding explains why the target's pods fail.

**Harm.** The workload keeps its size whatever the load.

**What to do.** Give every container a request for the resource that is measured, restore the metrics API, or correct
`scaleTargetRef`. At the maximum, find out whether the load is real before raising `maxReplicas`.
"""

LEAD = Lead(
    words=r"(\bhpa\b|autoscaler) .{0,40}(unknown|not scal|n't scal|never scal)",
    symptom="an autoscaler that does not scale",
    explanation="It needs a metrics server, and for a utilisation target a request on every container.",
    command="kubectl describe hpa",
)

CAUSES = [
    Cause("missing_request", "Utilization is a share of the request, and a container has no request."),
    Cause("no_metrics_api", "The API that serves the metric is not installed, or does not answer."),
    Cause("metric_unavailable", "The metric cannot be read for another reason."),
    Cause("target_missing", "The workload in `scaleTargetRef` does not exist."),
    Cause("at_maximum", "The metric asks for more replicas than `maxReplicas` allows."),
    Cause("replicas_mismatch", "The replicas stay at another number than the desired one. It is only watched."),
]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_duration: Annotated[timedelta, Meta(description="How long it may fail to read its metric or its target.")] = (
        timedelta(minutes=5)
    )
    at_maximum: Annotated[timedelta, Meta(description="How long it may want more than its maximum.")] = timedelta(
        minutes=15
    )
    mismatch: Annotated[
        timedelta, Meta(description="Replicas that stay off the desired number this long are listed under `watching`.")
    ] = timedelta(minutes=15)


class _Period(Struct, frozen=True):
    namespace: str
    name: str
    since: datetime
    until: datetime | None
    reason: str | None
    message: str | None
    object: str | None = None  # None if only Events show the autoscaler


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if window.extent.has(_KIND):
        periods = window.rows(_Period, _FOLDER / "periods.sql") if window.holds(_KIND) else []
    else:
        periods = window.rows(_Period, _FOLDER / "events.sql", window_end=window.end)
    for period in periods:
        if period.reason == "ReplicasMismatch":
            if window.end - period.since >= thresholds.mismatch:
                yield _mismatch(period, window.end)
            continue
        last_at = period.until or window.end
        patience = thresholds.at_maximum if period.reason == "TooManyReplicas" else thresholds.min_duration
        too_young = last_at - period.since < patience
        if too_young and period.until:
            continue
        spec = dig(stored_object(period.object), "spec") if period.object else None
        kind, name = dig(spec, "scaleTargetRef", "kind"), dig(spec, "scaleTargetRef", "name")
        target = Reference(period.namespace, kind, name) if kind and name else None
        diagnosis = _diagnose(period, spec, f"{kind}/{name}" if target else "its target")
        describe = Step("See its conditions and metrics", kubectl(period.namespace, "describe", f"hpa/{period.name}"))
        is_error = diagnosis.cause in _ERRORS
        yield Episode(
            namespace=period.namespace,
            subject=Subject(_KIND, period.name),
            started_at=period.since,
            last_at=last_at,
            ongoing=period.until is None,
            cause=diagnosis.cause,
            severity="warning",
            summary=diagnosis.summary,
            steps=[] if period.until else [*diagnosis.steps, describe],
            evidence={"target_kind": kind, "target": name, "reason": period.reason, "message": period.message}
            | diagnosis.evidence,
            too_young=too_young,
            error_in_itself=is_error,
            symptom_of=frozenset([target] if target and not is_error else []),
        )


def _mismatch(period: _Period, end: datetime) -> Episode:
    """It is only watched. As a finding it would lend its start and its id to a later failure of the autoscaler."""
    autoscaler = stored_object(period.object or "{}")
    kind, name = (dig(autoscaler, "spec", "scaleTargetRef", key) for key in ("kind", "name"))
    current, desired = (dig(autoscaler, "status", key) for key in ("currentReplicas", "desiredReplicas"))
    target = f"{kind}/{name}" if kind and name else "its target"
    describe = kubectl(period.namespace, "describe", f"hpa/{period.name}")
    return Episode(
        namespace=period.namespace,
        subject=Subject(_KIND, period.name),
        started_at=period.since,
        last_at=end,
        ongoing=True,
        cause="replicas_mismatch",
        severity="info",
        summary=f"It wants {count(desired, 'replica')} of {target}, which stays at {current}.",
        steps=[Step("See its Events, and check whether something else sets the replicas", describe)],
        evidence={"target_kind": kind, "target": name, "replicas": current, "desired": desired},
        too_young=True,
        symptom_of=frozenset([Reference(period.namespace, kind, name)] if kind and name else []),
    )


def _diagnose(period: _Period, spec: Object | None, target: str) -> Diagnosis:
    message, reason = (period.message or "").rstrip("."), period.reason or ""
    if reason == "TooManyReplicas":
        most = count(dig(spec, "maxReplicas") or 0, "replica")
        summary = f"It holds {target} at its maximum of {most}, and the metric asks for more."
        return Diagnosis("at_maximum", summary, [Step("If the load is real, raise maxReplicas")])
    if reason == "FailedGetScale" and re.search("not found|no matches for kind", message):
        summary = f"It scales nothing, because {target} does not exist: {message}."
        return Diagnosis("target_missing", summary, [Step("Correct scaleTargetRef, or create the workload")])
    if request := _MISSING_REQUEST.search(message):
        resource, container = request[1], f"container {request[2]}" if request[2] else "a container"
        summary = f"It cannot compute the {resource} utilization of {target}: {container} has no {resource} request."
        advice = f"Set resources.requests.{resource} on every container of {target}, sidecars too"
        return Diagnosis("missing_request", summary, [Step(advice)], {"resource": resource, "container": request[2]})
    if _NOT_SERVED.search(message) and (api := _METRICS_API.search(message)):
        provider = "metrics-server" if api[0] == "metrics.k8s.io" else "the metrics adapter"
        summary = f"It cannot scale {target}, because the metrics API {api[0]} does not serve its metric: {message}."
        step = Step(f"Check that {provider} is installed and available", kubectl(None, "get", "apiservices"))
        return Diagnosis("no_metrics_api", summary, [step])
    said = message or reason or "no reason is given"
    if "Metric" in reason:
        return Diagnosis("metric_unavailable", f"It cannot read the metric by which it scales {target}: {said}.", [])
    return Diagnosis("unknown", f"It cannot scale {target}: {said}.", [])


DETECTOR = Detector(
    name="autoscaling",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=(_KIND,),
    chart="timeline",
    evidence_query=_FOLDER / "evidence.sql",
    evidence_needs_pods=False,
)
