"""What each node looked like at any moment."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any

from msgspec import json

from kubewake.model.selectors import Object
from kubewake.model.times import parse_time, rfc3339

CORDON_TAINT = "node.kubernetes.io/unschedulable"
DOWN_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
RETIRING_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")


@dataclass(frozen=True)
class NodeState:
    name: str
    created_at: datetime | None
    since: datetime
    deleted: bool
    labels: dict[str, str]
    taints: list[Object]
    allocatable: dict[str, str]
    unschedulable: bool
    ready: str | None
    ready_changed_at: datetime | None
    ready_message: str | None
    pressure: str | None

    @property
    def draining(self) -> bool:
        """Whether a person or an autoscaler has taken the node out of service on purpose."""
        return self.unschedulable or any(taint.get("key") in RETIRING_TAINTS for taint in self.taints)

    @property
    def draining_since(self) -> datetime:
        """For a node that is draining when it is first seen: when that began, as far as its taints say."""
        taints = [taint for taint in self.taints if taint.get("key") in (CORDON_TAINT, *RETIRING_TAINTS)]
        return min([self.since, *(parse_time(taint["timeAdded"]) for taint in taints if taint.get("timeAdded"))])

    @property
    def down(self) -> bool:
        return self.ready in ("False", "Unknown") and not self.deleted

    @property
    def evicts(self) -> bool:
        return any(taint.get("effect") == "NoExecute" for taint in self.taints)

    @cached_property
    def object(self) -> Object:
        return {
            "metadata": {
                "name": self.name,
                "labels": self.labels,
                "creationTimestamp": self.created_at and rfc3339(self.created_at),
            },
            "spec": {"taints": self.taints, "unschedulable": self.unschedulable},
            "status": {"allocatable": self.allocatable, "conditions": [{"type": "Ready", "status": self.ready}]},
        }

    def rewound(self, time: datetime) -> "NodeState":
        """The likely state at a time before this first recorded version, without later taints and failures."""
        failed_later = self.ready != "True" and self.ready_changed_at is not None and self.ready_changed_at > time
        later = [
            taint
            for taint in self.taints
            if (taint.get("timeAdded") and parse_time(taint["timeAdded"]) > time)
            or (failed_later and taint.get("key") in DOWN_TAINTS)
        ]
        if not later and not failed_later:
            return self
        return replace(
            self,
            taints=[taint for taint in self.taints if taint not in later],
            unschedulable=self.unschedulable and not any(taint.get("key") == CORDON_TAINT for taint in later),
            ready="True" if failed_later else self.ready,
        )


class NodeHistory:
    def __init__(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """`rows` are those of `history/node_changes.sql`."""
        self.states: dict[str, list[NodeState]] = defaultdict(list)
        for name, created_at, since, deleted, labels, taints, allocatable, *rest in rows:
            decoded = json.decode(labels), json.decode(taints), json.decode(allocatable)
            self.states[name].append(NodeState(name, created_at, since, deleted, *decoded, *rest))

    def get(self, name: str | None, time: datetime) -> NodeState | None:
        """The node's state at that time, or None if there was no such node then."""
        states = self.states.get(name or "")
        if not states:
            return None
        index = bisect_right(states, time, key=lambda state: state.since)
        if index and not states[index - 1].deleted:
            return states[index - 1]
        following = states[index] if index < len(states) else None
        if following and (following.created_at is None or following.created_at <= time):
            return following.rewound(time)
        return None

    def is_down(self, name: str | None, time: datetime) -> bool:
        state = self.get(name, time)
        return state is not None and state.ready in ("False", "Unknown")

    def at(self, time: datetime) -> list[NodeState]:
        return [state for name in self.states if (state := self.get(name, time))]

    def changes_at(self, moments: Sequence[datetime]) -> Iterator[list[NodeState] | None]:
        """`at` for each of these ascending moments, or None where no node has changed since the moment before."""
        current = {name: self.get(name, moments[0]) for name in self.states}
        yield list(filter(None, current.values()))
        changes = self._change_times if len(moments) > 1 else []
        for span in pairwise(bisect_right(changes, moment, key=itemgetter(0)) for moment in moments):
            for time, name in changes[slice(*span)]:
                current[name] = self.get(name, time)
            yield list(filter(None, current.values())) if span[0] < span[1] else None

    @cached_property
    def _change_times(self) -> list[tuple[datetime, str]]:
        """Every time at which `get` may start to give another answer for a node, with its name."""
        changes: set[tuple[datetime, str]] = set()
        for name, states in self.states.items():
            for state in states:
                tainted = (parse_time(taint["timeAdded"]) for taint in state.taints if taint.get("timeAdded"))
                times = state.since, state.created_at, state.ready_changed_at, *tainted
                changes.update((time, name) for time in times if time)
        return sorted(changes)
