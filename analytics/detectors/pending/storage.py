"""Claims and volumes that are at fault while no pod waits for them. A pod that waits has the finding itself."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from kubewake.analytics.detectors.base import Episode, replayable_from
from kubewake.analytics.detectors.pending.rows import StorageFault, Thresholds
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.diagnosis.scheduling.binding import awaits_consumer, claim_evidence, why_unbound
from kubewake.analytics.diagnosis.scheduling.state import PodEvent
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import Step, kubectl, span
from kubewake.analytics.history.moments import moment_to_judge, storage_at
from kubewake.analytics.history.pods import claim_events
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object, dig
from kubewake.model.text import truncated

_FOLDER = Path(__file__).parent
_POD_REPLACED = timedelta(minutes=2)  # a claim still counts as mounted between one waiting pod and the next


def storage_faults(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    if not window.holds("PersistentVolumeClaim", "PersistentVolume"):
        return
    bounds = {"min_wait": thresholds.min_wait, "start": replayable_from(window), "data_end": window.end}
    faults = window.rows(StorageFault, _FOLDER / "storage.sql", **bounds)
    claims = {(fault.namespace, fault.name) for fault in faults if fault.namespace}
    events, mounted_until = {}, {}
    if claims:
        events = claim_events(window, claims)
        mounts = window.run(_FOLDER / "mounted.sql", namespaces=[each[0] for each in claims], data_end=window.end)
        mounted_until = {(namespace, name): until for namespace, name, until in mounts.fetchall()}
    for fault in faults:
        key = fault.namespace or "", fault.name
        if key in mounted_until and mounted_until[key] >= fault.until - _POD_REPLACED:
            continue
        stored = stored_object(fault.object)
        if fault.phase == "Pending":
            diagnosis = _unbound(window, fault, stored, events.get(key, []))
        else:
            diagnosis = _lost(fault, stored) if fault.phase == "Lost" else _failed(fault, stored)
        if diagnosis is None:
            continue
        length = fault.until - fault.since
        too_young = length < (thresholds.min_wait if diagnosis.outlook == "blocked" else thresholds.patience)
        yield Episode(
            namespace=fault.namespace,
            subject=Subject(fault.kind, fault.name),
            started_at=fault.since,
            last_at=fault.until,
            ongoing=fault.ongoing,
            cause=diagnosis.cause,
            severity="warning",
            summary=diagnosis.summary,
            steps=diagnosis.steps,
            evidence={"waited_seconds": round(length.total_seconds())} | diagnosis.evidence,
            outlook=diagnosis.outlook,
            too_young=too_young or diagnosis.severity == "info",
            error_in_itself=diagnosis.severity == "critical",
        )


def _unbound(window: Window, fault: StorageFault, claim: Object, events: Sequence[PodEvent]) -> Diagnosis | None:
    state = storage_at(window, moment_to_judge(fault.since, fault.until, waiting=fault.ongoing))
    is_ephemeral = any(owner.get("kind") == "Pod" for owner in dig(claim, "metadata", "ownerReferences") or ())
    if is_ephemeral or awaits_consumer(claim, state, events):
        return None
    unbound = why_unbound(claim, state, events)
    binds_at_once = any(each.reason == "Provisioning" for each in events)
    if unbound.reason == "unknown" and not binds_at_once:  # for all that is known, it waits for its first pod
        return _only_a_row(fault) if dig(claim, "partial", "sources") == ["row"] else None
    opening = f"has been Pending for {span(fault.until - fault.since)}." if fault.ongoing else "was Pending. Then:"
    return Diagnosis(
        "unbound_pvc",
        f"Claim {fault.name} {opening} It is not bound{unbound.why}",
        unbound.steps,
        claim_evidence(claim, unbound, events),
        outlook=unbound.outlook,
        severity="critical" if unbound.is_error else "warning",
    )


def _only_a_row(fault: StorageFault) -> Diagnosis:
    summary = f"Claim {fault.name} is Pending: either it waits for its first pod, or no volume can be found or made."
    step = Step("Its Events say which", kubectl(fault.namespace, "describe", f"pvc/{fault.name}"))
    return Diagnosis("unknown", summary, [step], {"claim": fault.name}, severity="info")


def _lost(fault: StorageFault, claim: Object) -> Diagnosis:
    volume = dig(claim, "spec", "volumeName")
    summary = (
        f"Claim {fault.name} is Lost: its volume{f' {volume}' if volume else ''} was deleted or bound to another "
        "claim. No new pod can mount it."
    )
    steps = [
        Step("See which of the two happened", kubectl(fault.namespace, "describe", f"pvc/{fault.name}")),
        Step("If the storage behind it still exists, create the PersistentVolume again under the same name"),
    ]
    return Diagnosis("lost_claim", summary, steps, {"claim": fault.name, "volume": volume}, outlook="blocked")


def _failed(fault: StorageFault, volume: Object) -> Diagnosis:
    """Deleting a volume often fails until it has been detached, so this is no error at once."""
    message = truncated(dig(volume, "status", "message") or "").rstrip(". ")
    summary = f"Volume {fault.name} is Failed: it could not be reclaimed after its claim was deleted"
    step = Step(
        "Act on the error, or remove the storage behind it by hand", kubectl(None, "describe", f"pv/{fault.name}")
    )
    summary += f" ({message})." if message else "."
    return Diagnosis("failed_volume", summary, [step], {"volume": fault.name}, severity="warning")
