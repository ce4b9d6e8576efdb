"""An object or a namespace is deleted, and does not go."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from kubewake.analytics.detectors.base import Detector, Episode, Lead, node_references
from kubewake.analytics.detectors.control_plane.components import CONTROLLER_MANAGER
from kubewake.analytics.detectors.stuck_deletion.deletions import Deletion, Deletions
from kubewake.analytics.detectors.stuck_deletion.holders import Holder, holder_of
from kubewake.analytics.detectors.stuck_deletion.triggers import suspects
from kubewake.analytics.diagnosis.result import Cause
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.findings.wording import count, span
from kubewake.analytics.history.window import Window
from kubewake.model.kinds import KINDS

RUNBOOK = """\
An object was deleted, its grace period is over, and it is still there. The finding names what holds it. A namespace
has one finding, which names the object inside. An object that only waits for another deletion has none, and a pod on a
node that is down is left to `node_failure`.

**Harm.** Its name cannot be used again, so a StatefulSet's pod is not replaced and a reinstall fails. Nothing new can
be created in a Terminating namespace, and no new pod can mount a Terminating claim.

**What to do.** Let the holder finish: restore the controller that owns the finalizer, or stop the pod that mounts the
claim. Removing a finalizer skips its clean-up and is the last resort. It is never offered for the finalizers that
protect claims and volumes. A forced delete does not remove a finalizer.
"""

LEAD = Lead(
    words=r"(stuck|stays?|remains?|hangs?) (\w{1,10} ){0,2}\W?terminating|(cannot|can't|won't) (be )?delete",
    symptom="a deletion that does not finish",
    explanation="A finalizer whose controller is gone holds the object, or its node is down and cannot confirm that a "
    "pod has stopped.",
    command="kubectl get KIND NAME -o yaml",
)

CAUSES = [
    Cause("finalizer", "A controller has not removed its finalizer."),
    Cause("kubelet_unconfirmed", "The kubelet has not confirmed that the pod has stopped."),
    Cause("claim_in_use", "A pod still mounts the claim."),
    Cause("volume_bound", "A claim is still bound to the volume."),
    Cause("api_unavailable", "A namespace cannot be emptied while an aggregated API does not answer."),
]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    patience: Annotated[timedelta, Meta(description="How long a deletion may take after its grace period.")] = (
        timedelta(minutes=3)
    )
    slow_patience: Annotated[
        timedelta, Meta(description="The same for Nodes and configured kinds, whose clean-up is often slow.")
    ] = timedelta(minutes=30)


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    deletions = Deletions(window, thresholds.patience)
    groups = defaultdict(list)
    for deletion in deletions.all:
        namespace = deletions.namespaces.get(deletion.namespace or "")
        if namespace and namespace.requested_at - thresholds.patience < deletion.requested_at <= deletions.last_at(
            namespace
        ):
            continue
        overdue = deletions.last_at(deletion) - deletions.due_at(deletion)
        is_slow_kind = deletion.kind == "Node" or deletion.kind not in KINDS
        is_young = overdue < (thresholds.slow_patience if is_slow_kind else thresholds.patience)
        # A file is dated by its newest time, which may be that of this very deletion.
        is_due = overdue > timedelta(0) or (overdue == timedelta(0) and (deletion.stopped or deletion.is_row))
        if is_due and not (is_young and deletion.gone_at) and (holder := holder_of(deletion, deletions)):
            workload = deletion.namespace, deletion.workload_kind, deletion.workload_name
            ended = deletion.gone_at and deletion.uid
            groups[workload, deletion.kind, holder.cause, ended, is_young].append((deletion, holder))
    for (*_, is_young), held in groups.items():
        yield _episode(*held[0], len(held), deletions, is_young=is_young)


def _episode(first: Deletion, holder: Holder, number: int, deletions: Deletions, *, is_young: bool) -> Episode:
    last_at = deletions.last_at(first)
    length = span(last_at - first.requested_at)
    if first.gone_at:
        opening = f"{first.kind} {first.name} took {length} to be deleted. At the time:"
    else:
        lasted = f"has been Terminating for {length}" if last_at > first.requested_at else "is Terminating"
        others = f", as {'is' if number == 2 else 'are'} {count(number - 1, 'other pod')}" if number > 1 else ""
        opening = f"{first.kind} {first.name} was deleted and {lasted}{others}."
    return Episode(
        namespace=first.name if first.kind == "Namespace" else first.namespace,
        subject=Subject(first.workload_kind, first.workload_name),
        started_at=first.requested_at,
        last_at=last_at,
        ongoing=first.gone_at is None,
        cause=holder.cause,
        severity="warning",
        summary=f"{opening} {holder.summary}",
        steps=[] if first.gone_at else holder.steps,
        evidence={"object": str(first), "objects": number}
        | ({"pod": first.name} if first.kind == "Pod" else {})
        | holder.evidence,
        node=first.node,
        follows=[*node_references(holder.nodes), *holder.workloads],
        too_young=is_young,
        error_in_itself=holder.proved,
        symptom_of=frozenset([CONTROLLER_MANAGER] if holder.awaits_controller_manager else ()),
    )


DETECTOR = Detector(
    name="stuck_deletion",
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    needs=("Pod",),
    chart="timeline",
    evidence_needs_pods=False,
    evidence_query=Path(__file__).with_name("evidence.sql"),
)
