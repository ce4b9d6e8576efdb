"""Whether a change to a node took it away from a pod, which it cannot have if the pod could not use it before."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from kubewake.analytics.diagnosis.scheduling.filters.nodes import CORDON
from kubewake.analytics.diagnosis.scheduling.node_set import NodeSet
from kubewake.analytics.history.changes import Change
from kubewake.analytics.history.nodes import RETIRING_TAINTS
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import Window
from kubewake.model.quantities import pod_requests
from kubewake.model.selectors import Object, dig, node_matches, untolerated

_FOLDER = Path(__file__).parent


class NodeStep(NamedTuple):
    before: Object
    after: Object


def read_node_steps(window: Window, changes: Collection[Change]) -> dict[tuple[str, int], NodeStep]:
    """By the uid and the version of each change."""
    if not changes:
        return {}
    uids, orders = zip(*{(each.uid, each.version_order) for each in changes}, strict=True)
    names = list({each.name for each in changes})
    rows = window.run(_FOLDER / "nodes.sql", uids=list(uids), orders=list(orders), names=names).fetchall()
    return {
        (uid, order): NodeStep(stored_object(earlier or later), stored_object(later))
        for uid, order, earlier, later in rows
    }


def read_pod_specs(window: Window, names: Collection[str]) -> dict[tuple[str | None, str], Object]:
    rows = window.run(_FOLDER / "pod_specs.sql", names=list(names)).fetchall()
    return {(namespace, name): stored_object(text).get("spec") or {} for namespace, name, text in rows}


def was_taken_away(spec: Object | None, change: Change, step: NodeStep) -> bool:
    """A pod that is not on record is taken to select every node and to tolerate nothing."""
    if change.action == "deleted":  # a node is drained before it is deleted
        return spec is not None and _admits(spec, step.before, ignored=(CORDON["key"], *RETIRING_TAINTS))
    return _admits(spec or {}, step.before) and not _admits(spec or {}, step.after)


def _admits(spec: Object, node: Object, ignored: Collection[str] = ()) -> bool:
    """Whether the node would take the pod if it were empty."""
    cordon = [CORDON] if dig(node, "spec", "unschedulable") else []
    taints = [each for each in (*(dig(node, "spec", "taints") or ()), *cordon) if each.get("key") not in ignored]
    (size,) = (each.allocatable for each in NodeSet([node]).by_name.values())
    is_large_enough = not size or all(amount <= size.get(name, 0) for name, amount in pod_requests(spec).items())
    return is_large_enough and node_matches(spec, node) and not untolerated(spec, {"spec": {"taints": taints}})
