"""Reads what is needed to judge the suspects of all findings: a few queries for each window."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct, json, structs

from kubewake.analytics.detectors.base import Reference
from kubewake.analytics.detectors.suspects import Revision, Suspect
from kubewake.analytics.engine.triggers.nodes import NodeStep, read_node_steps, read_pod_specs
from kubewake.analytics.engine.triggers.stored_changes import stored_node_changes
from kubewake.analytics.findings.finding import Finding
from kubewake.analytics.history.changes import Change, distinct_changes, read_changes, template_changes
from kubewake.analytics.history.shards import Shard
from kubewake.analytics.history.window import Window, open_window
from kubewake.lake.store import Store
from kubewake.model.selectors import Object, dig

_FOLDER = Path(__file__).parent
_CHANGE_CAUSE = "kubernetes.io/change-cause"
# Pods are judged as they were this long after a finding began, so that what happens later cannot change its trigger.
SETTLING = timedelta(minutes=1)

Suspected = Sequence[tuple[Finding, Sequence[Suspect]]]


class Pod(Struct, frozen=True):
    """A row of `pods.sql`."""

    finding: str
    namespace: str
    workload_kind: str
    workload_name: str
    uid: str
    name: str
    owner_name: str | None
    created_at: datetime
    deleted_at: datetime | None
    well_at: datetime | None  # when it first became ready; for a Job's pod, when it succeeded
    is_well: bool
    restarts: int
    last_exit_at: datetime | None


class Recorded(Struct, frozen=True):
    """A row of `objects.sql`."""

    kind: str
    namespace: str | None
    name: str
    uid: str
    created_at: datetime | None
    owner_name: str | None
    has_versions: bool  # more than one, in the window that was read last
    metadata_json: str

    def tag(self, key: str) -> str | None:
        """The value of an annotation or a label."""
        metadata = json.decode(self.metadata_json)
        value = dig(metadata, "annotations", key) or dig(metadata, "labels", key)
        return value if isinstance(value, str) else None

    @property
    def revision(self) -> int | None:
        number = self.tag("deployment.kubernetes.io/revision") or ""
        return int(number) if number.isdecimal() else None


@dataclass
class Records:
    # By namespace and kind, then by name; oldest first.
    changes: dict[tuple[str | None, str], dict[str, list[Change]]] = field(default_factory=dict)
    pods: dict[tuple[str, Reference], dict[str, Pod]] = field(default_factory=dict)  # by finding and workload, then uid
    objects: dict[Reference, Recorded] = field(default_factory=dict)
    node_steps: dict[tuple[str, int], NodeStep] = field(default_factory=dict)  # by uid and version
    pod_specs: dict[tuple[str | None, str], Object] = field(default_factory=dict)  # by namespace and name

    def changes_of(self, namespace: str | None, kind: str, name: str | None) -> list[list[Change]]:
        """The history of that object, or with no name of each of its kind there."""
        by_name = self.changes.get((namespace, kind), {})
        return list(by_name.values()) if name is None else [by_name.get(name, [])]

    def pods_of(self, finding: Finding, workload: Reference) -> list[Pod]:
        return sorted(self.pods.get((finding.id, workload), {}).values(), key=lambda pod: (pod.created_at, pod.name))


def read_records(store: Store, shards: Sequence[Shard], suspected: Suspected) -> Records:
    records, changes = Records(), list[Change]()
    suspects = [suspect for _, own in suspected for suspect in own]
    namespaces = frozenset(each.namespace or "" for each in suspects) | {each.namespace or "" for each, _ in suspected}
    of_nodes = stored_node_changes(store, shards) if any(each.kind == "Node" for each in suspects) else {}
    for shard in shards:
        changes += of_nodes.get(shard.first_day, ())
        unread = [each for each in suspects if each.kind != "Node" or shard.first_day not in of_nodes]
        with open_window(replace(shard, namespaces=namespaces)) as window:
            changes += _read_suspects(window, records, [each for each in unread if _is_recorded(window, each)])
            changes += _replica_set_changes(window, records, suspected, changes)
            if changes:
                _add_pods(window, records, suspected, changes)
                _add_nodes(window, records, suspects, changes)
    for change in distinct_changes(changes):
        records.changes.setdefault((change.namespace, change.kind), {}).setdefault(change.name, []).append(change)
    return records


def _is_recorded(window: Window, suspect: Suspect) -> bool:
    return window.extent.has(suspect.kind) or (suspect.kind == "Deployment" and window.extent.has("ReplicaSet"))


def _read_suspects(window: Window, records: Records, suspects: Sequence[Suspect]) -> list[Change]:
    """Their changes in this window. The comparison is costly, so it leaves out objects that have one version."""
    any_name = {each.kind for each in suspects if not each.name}
    changes = read_changes(window, kinds=any_name) if any_name else []
    named = [each for each in suspects if each.kind not in any_name]
    if not named:
        return changes
    rows = window.rows(Recorded, _FOLDER / "objects.sql", **_kinds_and_names(named))
    records.objects |= {Reference(row.namespace, row.kind, row.name): row for row in rows}
    rewritten = {(row.kind, row.name) for row in rows if row.has_versions}
    if asked := [each for each in named if each.action or each.kind == "Node" or (each.kind, each.name) in rewritten]:
        selection = _kinds_and_names(asked)
        changes += read_changes(window, kinds=selection["kinds"], names=selection["names"])
    return changes


def _kinds_and_names(suspects: Sequence[Suspect]) -> dict[str, list[str]]:
    return {"kinds": list({each.kind for each in suspects}), "names": list({each.name or "" for each in suspects})}


def _add_pods(window: Window, records: Records, suspected: Suspected, changes: Sequence[Change]) -> None:
    """Reads the pods that must bear out a suspicion, once there is a change to suspect."""
    changed = {(each.namespace, each.kind, name) for each in changes for name in (each.name, None)}
    asked = {
        (finding.id, *workload, finding.started_at + SETTLING)
        for finding, suspects in suspected
        for each in suspects
        if (each.namespace, each.kind, each.name) in changed and (workload := judged_workload(finding, each))
    }
    if not asked:
        return
    columns = zip(("ids", "namespaces", "kinds", "names", "times"), map(list, zip(*asked, strict=True)), strict=True)
    for pod in window.rows(Pod, _FOLDER / "pods.sql", **dict(columns)):
        workload = Reference(pod.namespace, pod.workload_kind, pod.workload_name)
        known = records.pods.setdefault((pod.finding, workload), {})
        if pod.uid not in known:
            known[pod.uid] = pod
        elif any(each.id == pod.finding and window.start <= each.started_at for each, _ in suspected):
            known[pod.uid] = structs.replace(pod, well_at=known[pod.uid].well_at or pod.well_at)


def _add_nodes(window: Window, records: Records, suspects: Sequence[Suspect], changes: Sequence[Change]) -> None:
    """Reads the nodes that a suspected change may have taken from a pod, and those pods."""
    asking = [each for each in suspects if each.taken_from]
    on_nodes = [change for change in changes if change.kind == "Node"]
    picked = [change for change in on_nodes if any(_picks(each, change) for each in asking)]
    if picked:
        unread = [each for each in picked if (each.uid, each.version_order) not in records.node_steps]
        records.node_steps |= read_node_steps(window, unread)
        records.pod_specs |= read_pod_specs(window, {each.taken_from or "" for each in asking})


def _picks(suspect: Suspect, change: Change) -> bool:
    if suspect.name not in (None, change.name):
        return False
    return change.action == suspect.action or bool(suspect.edits and any(map(suspect.edits, change.changes)))


def judged_workload(finding: Finding, suspect: Suspect) -> Reference | None:
    """The workload whose pods must bear out the suspicion, if any must."""
    if isinstance(suspect, Revision):
        return Reference(suspect.namespace, suspect.kind, suspect.name or "")
    return Reference(finding.namespace, *finding.subject) if suspect.stops_admission else None


def _replica_set_changes(
    window: Window, records: Records, suspected: Suspected, changes: Sequence[Change]
) -> Iterator[Change]:
    """Where the edit of a Deployment was not seen, as in a dump, its last two ReplicaSets show what it was."""
    edited = {(each.namespace, each.kind, each.name) for each in changes if _edits_template(each)}
    owned = defaultdict(list)
    for each in records.objects.values():
        if each.kind == "ReplicaSet" and each.created_at:
            owned[each.namespace, "Deployment", each.owner_name].append(each)
    for finding, suspects in suspected:
        for key in {(each.namespace, each.kind, each.name) for each in suspects if isinstance(each, Revision)} - edited:
            earlier = [each for each in owned[key] if each.created_at and each.created_at <= finding.started_at]
            earlier.sort(key=lambda each: (each.revision or 0, each.created_at))
            # A ReplicaSet that a rollback has brought back is older than the edit, which then has no known time.
            if len(earlier) < 2 or earlier[-1].tag("deployment.kubernetes.io/revision-history"):
                continue
            old, new = earlier[-2:]
            if fields := template_changes(window, new.namespace or "", old.uid, new.uid):
                at, name, note = new.created_at or finding.started_at, new.owner_name or "", new.tag(_CHANGE_CAUSE)
                note = None if note == old.tag(_CHANGE_CAUSE) else note
                yield Change(at, "changed", "Deployment", key[0], name, None, note, tuple(fields), True, uid=new.uid)


def _edits_template(change: Change) -> bool:
    return any(each.field.startswith("spec.template.") for each in change.changes)
