"""An observation: one redacted version of one object. Storing it twice, or out of order, changes no answer."""

import hashlib
import re
from datetime import datetime
from typing import Literal

import msgspec

from kubewake.model.decoding import decode_object
from kubewake.model.errors import BadRecord, InputError
from kubewake.model.kinds import Kind
from kubewake.model.objects.event import Event, Reference
from kubewake.model.objects.meta import KubeObject, newest
from kubewake.model.provenance import Provenance

__all__ = [
    "DEFAULT_CLUSTER",
    "BadRecord",
    "Observation",
    "Origin",
    "check_cluster_name",
    "decode_object",
    "observe",
    "version_order",
]

DEFAULT_CLUSTER = "default"

Origin = Literal["watch", "list", "inferred", "import"]

# An etcd restore starts a new epoch, whose versions sort after all earlier ones.
_EPOCH_SHIFT = 56
_LAST_ORDER = 2**63 - 1
_CLUSTER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")


class Observation(msgspec.Struct, omit_defaults=True, gc=False):
    """One version of one object, identified by cluster, uid, resourceVersion and `deleted`."""

    cluster: str
    kind: str
    origin: Origin
    deleted: bool
    version_order: int
    object_time: datetime
    observed_at: datetime
    changed_at: datetime
    object: KubeObject
    provenance: Provenance | None = None


def check_cluster_name(name: str) -> str:
    """Refuses a name that a path, a glob or a hive reader would interpret, since the name becomes a folder's."""
    if not _CLUSTER_NAME.fullmatch(name) or name.lower() == "null":
        raise InputError(f"{name[:80]!r} cannot name a cluster: use up to 63 letters, digits, '.', '_' and '-'")
    return name


def version_order(resource_version: str | None, epoch: int = 0) -> int:
    """An integer that sorts as the versions of one object do. A version that is not a number sorts first."""
    text = resource_version or ""
    number = int(text) if len(text) < 40 and text.isascii() and text.isdigit() else 0
    order = (epoch << _EPOCH_SHIFT) + number
    return order if order < _LAST_ORDER else _LAST_ORDER


def observe(
    kind: Kind,
    obj: KubeObject,
    *,
    cluster: str,
    origin: Origin,
    observed_at: datetime,
    deleted: bool = False,
    epoch: int = 0,
    provenance: Provenance | None = None,
) -> Observation:
    """Completes a decoded object, in place, and dates it.

    A watch frame is dated by when it was observed. Any other origin is dated by the object's own newest timestamp, or
    by `observed_at` if that is earlier or the object has no timestamp.
    """
    meta = obj.metadata
    obj.kind, obj.api_version = kind.name, kind.api_version
    times = obj.times()
    times.append(meta.creation_timestamp)
    if meta.deletion_timestamp:
        times.append(meta.deletion_requested_at())
    for entry in meta.managed_fields or ():
        times.append(entry.time)
    meta.managed_fields = None
    object_time = newest(times) or observed_at
    if object_time > observed_at or object_time.year < 2000:  # a clock that runs ahead, or one that was never set
        object_time = observed_at

    if meta.uid and meta.resource_version and meta.name:
        order = version_order(meta.resource_version, epoch)
    else:
        order = _invent_identity(obj)
    changed_at = observed_at if origin == "watch" else object_time
    return Observation(
        cluster, kind.name, origin, deleted, order, object_time, observed_at, changed_at, obj, provenance
    )


def _invent_identity(obj: KubeObject) -> int:
    """Gives a record from a file the uid and version that it lacks, hashed so that reading it again gives the same."""
    meta = obj.metadata
    if isinstance(obj, Event):
        about = obj.involved_object or Reference()
        if not about.name and not meta.name:
            raise BadRecord("an Event with no name and no involvedObject")
        meta.namespace = meta.namespace or about.namespace
        stable = meta.name or [about.kind, about.name, about.field_path, obj.reason, obj.message, obj.first_at()]
        meta.uid = meta.uid or _digest("Event", meta.namespace, stable)
        meta.name = meta.name or f"{about.name}.{meta.uid[-16:]}"
    elif meta.name:
        meta.uid = meta.uid or _digest(obj.kind, meta.namespace, meta.name, meta.creation_timestamp)
    else:
        raise BadRecord(f"a {obj.kind} with no metadata.name")
    if meta.resource_version:
        return version_order(meta.resource_version)
    meta.resource_version = _digest(obj)
    return obj.occurrences() if isinstance(obj, Event) else 0


def _digest(*parts: object) -> str:
    return "hash-" + hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]
