"""Nodes, without the list of cached images, which is most of their size."""

from datetime import datetime

from msgspec import Raw, field

from kubewake.model.objects.meta import ABSENT, Condition, Fields, KubeObject, Time, condition_times


class Taint(Fields):
    key: str | None = None
    value: str | None = None
    effect: str | None = None
    time_added: Time | None = None


class NodeSpec(Fields):
    provider_id: Raw = field(default=ABSENT, name="providerID")
    unschedulable: bool | None = None
    taints: list[Taint] | None = None


class NodeStatus(Fields):
    capacity: Raw = ABSENT
    allocatable: dict[str, str | int | float] | None = None
    conditions: list[Condition] | None = None
    addresses: Raw = ABSENT
    node_info: Raw = ABSENT


class Node(KubeObject):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    def times(self) -> list[datetime | None]:
        return [*condition_times(self.status.conditions), *(taint.time_added for taint in self.spec.taints or ())]
