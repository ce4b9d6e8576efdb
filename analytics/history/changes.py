"""What people and their tools changed, as typed rows. `sql/views/43_changes.sql` decides what a change is."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict, Unpack

import polars as pl

from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.history.tables import has_rows
from kubewake.analytics.history.window import Window
from kubewake.model.kinds import KINDS

Action = Literal["created", "changed", "deleted"]

SCHEMA = pl.Schema(
    {
        "at": pl.Datetime("us", "UTC"),
        **dict.fromkeys(("action", "kind", "namespace", "name", "by", "note"), pl.String()),
        "changes": pl.List(pl.Struct(dict.fromkeys(("field", "before", "after"), pl.String()))),
        "across_gap": pl.Boolean(),
        "routine": pl.Boolean(),
        "uid": pl.String(),
        "version_order": pl.Int64(),
    }
)
"""The fields of `Change`, as the columns of a frame."""

# Of these, `_changeable` says whether any has a change.
_IN_OWN_TABLES = {name for name, kind in KINDS.items() if kind.table != "objects"}
_FEW_NAMES = 32  # asking for these by name spares reading the JSON of all the others
_QUERIES = {
    "created": "history/change_creations",
    "changed": "history/change_edits",
    "deleted": "history/change_deletions",
}


@dataclass(frozen=True)
class Change:
    at: datetime
    action: Action
    kind: str
    namespace: str | None
    name: str
    by: str | None  # the audit user, or else the managers of the changed fields; None if unknown
    note: str | None  # the change-cause that was set with it
    changes: tuple[FieldChange, ...]
    across_gap: bool = False  # it was not observed, so it may be several changes, and earlier than `at`
    routine: bool = False  # Kubernetes made it by itself, as an HPA's scaling
    uid: str = ""
    version_order: int = 0


class Selection(TypedDict, total=False):
    namespace: str | None  # its objects and the Namespace itself
    kinds: Collection[str] | None
    names: Collection[str] | None
    actions: Collection[Action]
    since: datetime | None
    until: datetime | None
    routine: bool  # whether to include what Kubernetes did to the same objects


def read_changes(window: Window, **selection: Unpack[Selection]) -> list[Change]:
    """The changes that this window shows, oldest first. Each call has a fixed cost, so ask for many objects at once.

    For a time before the window, call this on `window.covering(time)`.
    """
    return [
        Change(changes=tuple(FieldChange(**each) for each in row.pop("changes")), **row)
        for row in change_frame(window, **selection).iter_rows(named=True)
    ]


def change_frame(window: Window, **selection: Unpack[Selection]) -> pl.DataFrame:
    """`read_changes` as a frame, for the tens of thousands that an hour of a busy cluster has."""
    found = [
        frame.rename({"changed_at": "at", "changed_by": "by", "fields": "changes"}).select(*SCHEMA).cast(SCHEMA)
        for frame in _frames_by_action(window, selection)
    ]
    changes = pl.concat([SCHEMA.to_frame(), *found])
    if not selection.get("routine"):
        changes = changes.filter(routine=False)
    if since := selection.get("since"):
        changes = changes.filter(pl.col("at") >= since)
    if until := selection.get("until"):
        changes = changes.filter(pl.col("at") <= until)
    return changes.sort("at", "version_order", "uid", "action", "routine")


def _frames_by_action(window: Window, selection: Selection) -> Iterator[pl.DataFrame]:
    """The steps of the macro `_all_changes`, run one by one so that those without input are not planned."""
    kinds, names = (None if each is None else list(each) for each in (selection.get("kinds"), selection.get("names")))
    objects = {"namespace": selection.get("namespace"), "names": names}
    window.run("history/changeable", **objects, kinds=kinds, since=selection.get("since"))
    if kinds and _IN_OWN_TABLES.issuperset(kinds) and not has_rows(window, "changeable"):
        return
    window.run("history/change_versions", **objects, kinds=kinds)
    window.run("history/change_candidates", since=selection.get("since"))
    for action, its_kinds, its_names in window.run("history/change_actions").fetchall():
        if action in selection.get("actions", _QUERIES):
            changed = objects | {"kinds": its_kinds, "names": its_names if len(its_names) <= _FEW_NAMES else names}
            yield window.frame(_QUERIES[action], **({} if action == "deleted" else changed))


def distinct_changes(changes: Iterable[Change]) -> list[Change]:
    """The changes of consecutive windows, oldest first and each once.

    Where windows overlap, the earlier window's row is kept, since that window holds more of the preceding versions.
    """
    first: dict[tuple[object, ...], Change] = {}
    for change in changes:
        version = (change.version_order, change.routine) if change.action == "changed" else None
        first.setdefault((change.uid, change.action, version), change)
    return sorted(first.values(), key=lambda change: change.at)


def template_changes(window: Window, namespace: str, old_uid: str, new_uid: str) -> list[FieldChange]:
    """How the pod templates of two workloads differ, such as two ReplicaSets of a Deployment in one dump."""
    found = window.run("history/template_differences", namespace=namespace, old_uid=old_uid, new_uid=new_uid)
    return [FieldChange(*row) for row in found.fetchall()]
