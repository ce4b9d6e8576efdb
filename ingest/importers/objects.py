"""The JSON of one Kubernetes object, as an item."""

import re
from typing import NamedTuple

import msgspec

from kubewake.ingest.importers.items import Form, Found, Skipped
from kubewake.model.kinds import KINDS, Kind
from kubewake.model.observation import BadRecord, decode_object

_FORMER_GROUPS = ("events.k8s.io", "extensions")
_AS_SERVED = re.compile(rb'\{"kind":"(\w{1,64})","apiVersion":"([\w./]{1,64})"')


class TypeName(NamedTuple):
    kind: str | None = None
    api_version: str | None = None


class _TypeFields(msgspec.Struct, rename="camel", gc=False):
    kind: str | None = None
    api_version: str | None = None


_decode_type = msgspec.json.Decoder(_TypeFields).decode


def type_of(data: bytes | msgspec.Raw) -> TypeName:
    if match := _AS_SERVED.match(data):  # saves a pass over the object
        return TypeName(match[1].decode(), match[2].decode())
    try:
        fields = _decode_type(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadRecord(f"not a Kubernetes object: {error}") from None
    return TypeName(fields.kind, fields.api_version)


def recorded_kind(name: TypeName) -> Kind | None:
    """Other projects have their own Job, Node and StatefulSet, so the API group must match too."""
    kind = KINDS.get(name.kind or "")
    if kind is None or name.api_version == kind.api_version or not name.api_version:
        return kind
    group = name.api_version.rpartition("/")[0]
    return kind if group in (kind.api_version.rpartition("/")[0], *_FORMER_GROUPS) else None


def read_object(
    line: int, form: Form, name: TypeName, data: bytes | msgspec.Raw, change: str | None = None
) -> Found | Skipped:
    if kind := recorded_kind(name):
        return Found(line, form, kind, decode_object(kind, data), change)
    if not name.kind:
        raise BadRecord("the object does not say what kind it is")
    return Skipped((f"{name.kind} ({name.api_version})" if name.kind in KINDS else name.kind)[:80])
