"""What all kinds share."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Raw

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
ABSENT = Raw(b"null")

# Written by controllers, or read by a diagnosis. Any other annotation may hold anything.
KEPT_ANNOTATIONS = frozenset(
    {
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "deployment.kubernetes.io/desired-replicas",
        "deployment.kubernetes.io/max-replicas",
        "deployment.kubernetes.io/revision",
        "karpenter.sh/do-not-disrupt",
        "kubectl.kubernetes.io/restartedAt",
        "kubernetes.io/config.mirror",
        "openshift.io/node-selector",
        "pipeline.tekton.dev/affinity-assistant",
        "pipeline.tekton.dev/release",
        "pv.kubernetes.io/bind-completed",
        "scheduler.alpha.kubernetes.io/node-selector",
        "volume.beta.kubernetes.io/storage-class",
        "volume.beta.kubernetes.io/storage-provisioner",
        "volume.kubernetes.io/selected-node",
        "volume.kubernetes.io/storage-provisioner",
    }
)


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Decoded JSON holds no cycles, so the collector need not track it."""


class Named(Fields):
    name: str | None = None


class Owner(Fields):
    api_version: str | None = None
    kind: str | None = None
    name: str | None = None
    uid: str | None = None
    controller: bool | None = None


class ManagedField(Fields):
    time: Time | None = None


class Metadata(Fields):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int32 | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, Raw] | None = None
    owner_references: list[Owner] | None = None
    finalizers: Raw = ABSENT
    managed_fields: list[ManagedField] | None = None

    def __post_init__(self) -> None:
        if self.annotations:
            self.annotations = {
                key: value for key, value in self.annotations.items() if key in KEPT_ANNOTATIONS
            } or None

    def owner(self) -> Owner:
        """The controlling owner, or an empty one."""
        for owner in self.owner_references or ():
            if owner.controller:
                return owner
        return _NOBODY

    def deletion_requested_at(self) -> datetime | None:
        """`deletionTimestamp` is a deadline: the request came one grace period earlier."""
        if self.deletion_timestamp is None:
            return None
        return self.deletion_timestamp - timedelta(seconds=self.deletion_grace_period_seconds or 0)


_NOBODY = Owner()


class Condition(Fields):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    message: str | None = None
    last_transition_time: Time | None = None
    last_update_time: Time | None = None
    last_heartbeat_time: Time | None = None


def condition_times(conditions: list[Condition] | None) -> Iterator[datetime | None]:
    for condition in conditions or ():
        yield condition.last_heartbeat_time or condition.last_update_time
        yield condition.last_transition_time


class KubeObject(Fields):
    kind: str | None = None
    api_version: str | None = None
    metadata: Metadata = msgspec.field(default_factory=Metadata)

    def times(self) -> list[datetime | None]:
        """Timestamps outside `metadata` that record something that has happened."""
        return []
