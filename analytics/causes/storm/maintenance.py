"""Losses that ordinary work on nodes explains, however often they repeat."""

from datetime import timedelta

from kubewake.analytics.history.pods import Life
from kubewake.analytics.history.window import Window

_RACE = timedelta(seconds=2)  # times in objects have whole seconds, and controllers take a moment


def went_with_its_node(window: Window, loss: Life) -> bool:
    """A rolling upgrade or an autoscaler may take the same replica from one node after another."""
    if loss["how"] not in ("eviction", "deleted", "orphaned") or loss["pinned"]:
        return False
    node = window.nodes.get(loss["node"], loss["ended_at"] + _RACE)
    if node is None:
        return loss["how"] == "orphaned" or loss["node"] in window.nodes.states
    if (
        loss["how"] != "orphaned"
        and loss["uid"]
        and loss["created_at"]
        and loss["created_at"] > window.extent.nodes_start
    ):
        before = window.nodes.get(loss["node"], loss["created_at"] - _RACE)
        if before and before.draining:
            return False  # it tolerates the cordon, and came back to be evicted again
    return node.draining or loss["how"] == "orphaned"


def was_tainted_later(window: Window, loss: Life) -> bool:
    """The pod was put on a sound node, which is no loop however often nodes are then taken out of service."""
    if loss["how"] != "taint" or loss["pinned"] or loss["created_at"] is None:
        return False
    node = window.nodes.get(loss["node"], loss["created_at"] + _RACE)
    return node is not None and not node.evicts
