"""What all kinds share."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

import msgspec

from kubewake.model.echoes import without_echoes

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

# A time outside these years overflows Python's calendar once a zone or a duration is applied to it.
FIRST_YEAR, END_YEAR = 1000, 9000
IMPOSSIBLE_TIME = "an impossible time"

# Written by controllers, or read by a diagnosis. Any other annotation may hold anything.
KEPT_ANNOTATIONS = frozenset(
    {
        "argocd.argoproj.io/tracking-id",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "deployment.kubernetes.io/desired-replicas",
        "deployment.kubernetes.io/max-replicas",
        "deployment.kubernetes.io/revision",
        "deployment.kubernetes.io/revision-history",
        "deprecated.daemonset.template.generation",
        "ingressclass.kubernetes.io/is-default-class",
        "karpenter.sh/do-not-disrupt",
        "kubectl.kubernetes.io/restartedAt",
        "kubernetes.io/change-cause",
        "kubernetes.io/config.mirror",
        "kubernetes.io/ingress.class",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
        "openshift.io/node-selector",
        "org.opencontainers.image.revision",
        "pipeline.tekton.dev/affinity-assistant",
        "pipeline.tekton.dev/release",
        "proxy.istio.io/config",
        "pv.kubernetes.io/bind-completed",
        "reconcile.fluxcd.io/requestedAt",
        "rollout.argoproj.io/revision",
        "scheduler.alpha.kubernetes.io/node-selector",
        "storageclass.kubernetes.io/is-default-class",
        "volume.beta.kubernetes.io/storage-class",
        "volume.beta.kubernetes.io/storage-provisioner",
        "volume.kubernetes.io/selected-node",
        "volume.kubernetes.io/storage-provisioner",
    }
)


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """The base of all stored shapes. The garbage collector does not track them, since decoded JSON has no cycles."""


class Unread(Fields):
    """Records that a field is set, and keeps none of its content."""


def check_time(time: datetime | None) -> None:
    """Raises ValueError for an impossible time. Types that occur in every frame inline this test, for speed."""
    if time and not FIRST_YEAR <= time.year < END_YEAR:
        raise ValueError(IMPOSSIBLE_TIME)


# A struct, unlike a dict, lets the decoder skip the other annotations unread.
_ANNOTATION_FIELDS = {f"kept_{number}": key for number, key in enumerate(sorted(KEPT_ANNOTATIONS))}
_CHANGE_CAUSE = next(name for name, key in _ANNOTATION_FIELDS.items() if key == "kubernetes.io/change-cause")
_FIRST_ARGUMENT = re.compile(r"(?<!\S)(?:--|-\w|\S*[={]|\S*://\S*@).*", re.DOTALL)
_LONGEST_CHANGE_CAUSE = 300
_PROXY_CONFIG = next(name for name, key in _ANNOTATION_FIELDS.items() if key == "proxy.istio.io/config")
_STATUS_PORT = re.compile(r'\bstatusPort"?: {0,9}([0-9]{1,5})\b')


def _redact_annotations(annotations: Any) -> None:
    # `kubectl --record` writes its whole command line, so the text is cut at its first flag, assignment or login.
    if cause := getattr(annotations, _CHANGE_CAUSE):
        setattr(annotations, _CHANGE_CAUSE, _FIRST_ARGUMENT.sub("...", cause[:_LONGEST_CHANGE_CAUSE]))
    # The settings of Istio's sidecar may hold env values, so only its status port is kept.
    if config := getattr(annotations, _PROXY_CONFIG):
        port = _STATUS_PORT.search(config)
        setattr(annotations, _PROXY_CONFIG, port and f"statusPort: {port[1]}")


_Annotations: Any = msgspec.defstruct(
    "_Annotations",
    [(name, str | None, None) for name in _ANNOTATION_FIELDS],
    bases=(Fields,),
    module=__name__,
    rename=_ANNOTATION_FIELDS,
    namespace={"__post_init__": _redact_annotations},
)


class Named(Fields):
    name: str | None = None


class Owner(Fields):
    api_version: str | None = None
    kind: str | None = None
    name: str | None = None
    uid: str | None = None
    controller: bool | None = None


class ManagedField(Fields):
    subresource: str | None = None
    time: Time | None = None


class Metadata(Fields):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: Int64 | None = None
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int64 | None = None
    labels: dict[str, str] | None = None
    annotations: _Annotations | None = None
    owner_references: list[Owner] | None = None
    finalizers: list[str] | None = None
    managed_fields: list[ManagedField] | None = None

    def __post_init__(self) -> None:
        if (time := self.creation_timestamp) and not FIRST_YEAR <= time.year < END_YEAR:
            raise ValueError(IMPOSSIBLE_TIME)
        if self.deletion_timestamp:
            check_time(self.deletion_timestamp)
            try:
                check_time(self.deletion_requested_at())
            except OverflowError:
                raise ValueError("an impossible grace period") from None

    def owner(self) -> Owner:
        """The controlling owner, or an empty one."""
        for owner in self.owner_references or ():
            if owner.controller and owner.kind and owner.name:
                return owner
        return _NOBODY

    def change_cause(self) -> str | None:
        return getattr(self.annotations, _CHANGE_CAUSE) if self.annotations else None

    def deletion_requested_at(self) -> datetime | None:
        """When the deletion was requested: one grace period before `deletionTimestamp`, which is a deadline."""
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

    def __post_init__(self) -> None:
        if (time := self.last_transition_time) and not FIRST_YEAR <= time.year < END_YEAR:
            raise ValueError(IMPOSSIBLE_TIME)
        if self.message:
            self.message = without_echoes(self.message)


def condition_times(conditions: list[Condition] | None) -> Iterator[datetime | None]:
    for condition in conditions or ():
        yield condition.last_heartbeat_time or condition.last_update_time
        yield condition.last_transition_time


def newest(times: list[datetime | None]) -> datetime | None:
    found = None
    for time in times:
        if time is not None and (found is None or time > found):
            found = time
    return found


class Partial(Fields):
    """Marks an object that was put together from printed text. A field that is not in `shown` is unknown, not empty."""

    sources: list[str] = msgspec.field(default_factory=list)  # node, row, manifest, fragment or describe
    shown: list[str] = msgspec.field(default_factory=list)  # paths, such as `spec.tolerations`


class KubeObject(Fields):
    kind: str | None = None
    api_version: str | None = None
    metadata: Metadata = msgspec.field(default_factory=Metadata)
    partial: Partial | None = None

    invalid_fields: ClassVar[tuple[str, ...]] = ()
    """The paths of the fields that `decode_object` had to drop or correct. They are no part of the stored object."""

    def shows(self, path: str) -> bool:
        """Whether the field at a path such as `spec.affinity` is known, so that its absence means that it is unset."""
        return self.partial is None or any(f"{path}.".startswith(f"{each}.") for each in self.partial.shown)

    def is_only_manifest(self) -> bool:
        """Whether nothing but a spec with no status shows the object, so that it may never have been applied."""
        return self.partial is not None and self.partial.sources == ["manifest"]

    def times(self) -> list[datetime | None]:
        """Timestamps outside `metadata` that record something that has happened."""
        return []
