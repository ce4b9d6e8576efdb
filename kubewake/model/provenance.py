"""What redaction would lose about a change: who owns each field, and whether a redacted value differs.

It is read from the object's JSON, in the watcher or an importer. A consumer only passes it on.
"""

from contextlib import suppress
from functools import cached_property

import msgspec

from kubewake.model.decoding import UNDECODABLE
from kubewake.model.fingerprint_key import current_key
from kubewake.model.fingerprints import Fingerprints, fingerprints_of
from kubewake.model.managers import ManagedEntry, Manager, managers_of
from kubewake.model.objects.event import Event
from kubewake.model.objects.meta import Fields, KubeObject
from kubewake.model.objects.pod import Pod
from kubewake.model.objects.workload import Workload


class Provenance(Fields, dict=True, gc=True):
    managers: list[Manager] | None = None
    fingerprints: Fingerprints | None = None
    audit_user: str | None = None

    @cached_property
    def as_json(self) -> tuple[bytes | None, bytes | None]:
        """The managers and the fingerprints. Cached, since the versions of a watched pod share one object."""
        managers, fingerprints = (
            None if each is None else _encode(each) for each in (self.managers, self.fingerprints)
        )
        return managers, fingerprints


class _Metadata(Fields):
    managed_fields: list[ManagedEntry] | None = None


class _Source(Fields):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: msgspec.Raw = msgspec.Raw(b"{}")


class _Frame(Fields):
    object: _Source


_encode = msgspec.json.Encoder().encode
_WITH_CONTAINERS = (Pod, Workload)
_decode_frame = msgspec.json.Decoder(_Frame).decode
_decode_source = msgspec.json.Decoder(_Source).decode


def needs_provenance(obj: KubeObject) -> bool:
    """Whether the object has any. Events have none, nor have pods that only their controller has written."""
    if isinstance(obj, Pod) and obj.metadata.owner().kind:
        writers = 0
        for entry in obj.metadata.managed_fields or ():
            writers += entry.subresource != "status"
        return writers > 1
    return not isinstance(obj, Event)


def provenance_of(obj: KubeObject, data: bytes | msgspec.Raw) -> Provenance | None:
    """`data` is the JSON that `obj` was decoded from. Call this before `observe`, which drops `managedFields`."""
    if not needs_provenance(obj):
        return None
    try:
        source = _decode_source(data)
    except UNDECODABLE:
        return None
    return provenance_of_parts(obj, source.metadata.managed_fields, bytes(source.spec))


def provenance_of_frame(obj: KubeObject, frame: bytes) -> Provenance | None:
    """Like `provenance_of`, from a whole watch frame in one pass, for an object that `needs_provenance`."""
    try:
        source = _decode_frame(frame).object
    except UNDECODABLE:
        return None
    return provenance_of_parts(obj, source.metadata.managed_fields, bytes(source.spec))


def provenance_of_parts(obj: KubeObject, entries: list[ManagedEntry] | None, spec: bytes) -> Provenance | None:
    # A malformed part stays None, which means unknown, so that the object and the other part are still kept.
    found = Provenance()
    with suppress(*UNDECODABLE):
        found.managers = managers_of(type(obj), entries or []) or None
    if isinstance(obj, _WITH_CONTAINERS):
        with suppress(*UNDECODABLE):
            found.fingerprints = fingerprints_of(spec, obj.metadata.namespace, current_key())
    return found if found.managers or found.fingerprints else None
