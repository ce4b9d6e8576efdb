"""Decodes a pod from a watch, with its provenance. A spec or status that its last version had is not read again.

Most frames are of pods, and most of a pod is its spec, which is redacted once for all pods of a template. Their specs
differ in two names: the node's, and that of the volume for the service account's token. So the first is cut out and the
second is replaced by a placeholder, the result is looked up in a cache, and the names are put into the redacted JSON.
"""

import re
import secrets
from collections import OrderedDict
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from kubewake.model.decoding import UNDECODABLE
from kubewake.model.fingerprint_key import current_key
from kubewake.model.managers import ManagedEntry
from kubewake.model.objects.meta import Fields, Metadata, Partial, newest
from kubewake.model.objects.pod import PodSpec, PodStatus
from kubewake.model.pod_rows import EncodedPod, SpecSummary, StatusSummary, spec_columns, summarize_status
from kubewake.model.provenance import Provenance, needs_provenance, provenance_of_parts
from kubewake.model.spec_summaries import declared_ports, pod_spec_hash

_NODE_FIELD, _VOLUME_FIELD = b',"nodeName":"', b'"name":"kube-api-access'
_match_node, _match_volume = re.compile(rb'([a-z0-9.-]+)"').match, re.compile(rb'-[a-z0-9]{5}"').match
_RANDOM = secrets.token_hex(8).encode()  # so that no spec holds a placeholder
_ANY_NODE, _ANY_VOLUME = b"node%s" % _RANDOM, b'-%s"' % _RANDOM


class _Placement(Fields):
    node_name: str


_decode_placement = msgspec.json.Decoder(_Placement).decode
_decode_spec = msgspec.json.Decoder(PodSpec).decode
_decode_status = msgspec.json.Decoder(PodStatus | None).decode
_encode = msgspec.json.Encoder().encode


class _Metadata(Metadata):
    """With the whole entries, which `observe` drops before anything is stored or sent."""

    managed_fields: list[ManagedEntry] | None = None  # type: ignore[assignment]


class WatchedPod(Fields):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: msgspec.Raw = msgspec.Raw(b"{}")
    status: msgspec.Raw = msgspec.Raw(b"null")
    partial: Partial | None = None


class _Template(NamedTuple):
    unbound: bytes  # the redacted JSON, as a pattern for `%`
    bound: bytes  # the same with a node
    summary: SpecSummary
    is_reusable: bool  # the summary holds for any names


class _Spec(msgspec.Struct, gc=False):
    """What was made of a spec and its writers."""

    source: msgspec.Raw
    writers: list[ManagedEntry] | None  # None if the pod needs no provenance
    template: _Template
    volume: bytes
    encoded: Any
    summary: SpecSummary
    provenance: Provenance | None


class _Status(msgspec.Struct, gc=False):
    source: msgspec.Raw
    encoded: Any
    summary: StatusSummary
    newest_time: datetime | None


_NO_SPEC = PodSpec()
_MOST_PODS = 2048
# Most versions differ only in status, or only in metadata, and comparing the other parts beats hashing them.
_last_versions: OrderedDict[object, tuple[_Spec, _Status]] = OrderedDict()


def finish_decoding(watched: WatchedPod, *, deleted: bool) -> tuple[EncodedPod, Provenance | None]:
    """Raises one of UNDECODABLE if the spec or the status is invalid."""
    meta, writers = watched.metadata, None
    pod = EncodedPod("Pod", "v1", meta, watched.partial, _NO_SPEC)
    if needs_provenance(pod):
        writers = [entry for entry in meta.managed_fields or () if entry.subresource != "status"]
    key = (meta.uid, meta.namespace, writers is not None and current_key())
    spec, status = _last_versions.pop(key, (None, None))
    if not spec or spec.source != watched.spec or spec.writers != writers:
        spec = _read_spec(pod, bytes(watched.spec), writers, spec)
    if not status or status.source != watched.status:
        status = _read_status(watched.status)
    if not deleted:
        _last_versions[key] = spec, status
        if len(_last_versions) > _MOST_PODS:
            _last_versions.popitem(last=False)
    pod.spec, pod.spec_summary = spec.encoded, spec.summary  # type: ignore[misc]
    pod.status, pod.status_summary, pod.status_time = status.encoded, status.summary, status.newest_time  # type: ignore[misc]
    return pod, spec.provenance


def _read_status(source: msgspec.Raw) -> _Status:
    status = _decode_status(source)
    encoded = status and msgspec.Raw(_encode(status))
    newest_time = newest(status.times()) if status else None
    return _Status(source.copy(), encoded, summarize_status(status), newest_time)


def _read_spec(pod: EncodedPod, source: bytes, writers: list[ManagedEntry] | None, last: _Spec | None) -> _Spec:
    unbound, node = _without_node(source)
    if last and last.template.is_reusable and last.source == msgspec.Raw(unbound) and last.writers == writers:
        # The pod was only bound to a node.
        writers, template, volume, provenance = last.writers, last.template, last.volume, last.provenance
    else:
        text, volume = _with_any_volume(unbound)
        template = _template_of(text)
        if not template.is_reusable:
            template, node = _template_of(text := source), b""
        provenance = None if writers is None else provenance_of_parts(pod, writers, text)
        for entry in writers or ():
            entry.fields_v1 = entry.fields_v1.copy()  # or it would keep the whole chunk of frames alive
    pattern, summary = template.bound if node else template.unbound, template.summary
    if node:
        summary = SpecSummary((*summary.columns[:-1], node.decode()), summary.spec_hash, summary.ports)
    encoded = msgspec.Raw(pattern % {b"node": node, b"volume": volume})
    return _Spec(msgspec.Raw(source), writers, template, volume, encoded, summary, provenance)


def _without_node(spec: bytes) -> tuple[bytes, bytes]:
    """The spec without its `nodeName`, and that name. If the field is not found, the whole spec and no name."""
    if (start := spec.rfind(_NODE_FIELD)) >= 0 and (found := _match_node(spec, start + len(_NODE_FIELD))):
        with suppress(*UNDECODABLE):  # if the key is a selector's or a label's, more than one object ends after it
            if _decode_placement(b"{" + spec[start + 1 :]).node_name == found[1].decode():
                return spec[:start] + spec[found.end() :], found[1]
    return spec, b""


def _with_any_volume(spec: bytes) -> tuple[bytes, bytes]:
    """The spec with the placeholder, and the text that it stands for."""
    if (start := spec.find(_VOLUME_FIELD)) >= 0 and (found := _match_volume(spec, start + len(_VOLUME_FIELD))):
        return spec.replace(_VOLUME_FIELD + found[0], _VOLUME_FIELD + _ANY_VOLUME), found[0]
    return spec, b""


@lru_cache(maxsize=2048)
def _template_of(spec: bytes) -> _Template:
    decoded = _decode_spec(spec)
    unbound, columns = _encode(decoded), spec_columns(decoded)
    summary, footprint = SpecSummary(columns, pod_spec_hash(unbound), declared_ports(decoded)), columns[-2]
    decoded.node_name = _ANY_NODE.decode()
    # An anti-affinity on a label `name` can bring the placeholder into the footprint. Without containers, `nodeName`
    # may be the first field, and then it changes the hash.
    is_reusable = _RANDOM not in footprint and bool(decoded.containers)
    return _Template(_pattern(unbound), _pattern(_encode(decoded)), summary, is_reusable)


def _pattern(text: bytes) -> bytes:
    return text.replace(b"%", b"%%").replace(_ANY_NODE, b"%(node)s").replace(_ANY_VOLUME, b"%(volume)s")
