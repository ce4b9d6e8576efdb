"""Decodes a pod from a watch, with its provenance. A spec or status that its last version had is not read again.

Most frames are of pods, and most of a pod is its spec, which is redacted once for all pods of a template. Their specs
differ in two names: the node's, and that of the volume for the service account's token. So those are replaced by
placeholders, the result is looked up in a cache, and the names are put back into the redacted JSON.
"""

import re
import secrets
from collections import OrderedDict
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from kubewake.model.fingerprint_key import current_key
from kubewake.model.managers import ManagedEntry
from kubewake.model.objects.meta import Fields, Metadata, Partial, newest
from kubewake.model.objects.pod import PodSpec, PodStatus
from kubewake.model.pod_rows import EncodedPod, SpecSummary, StatusSummary, spec_columns, summarize_status
from kubewake.model.provenance import Provenance, needs_provenance, provenance_of_parts
from kubewake.model.spec_summaries import declared_ports, pod_spec_hash

_NODE_FIELD, _VOLUME_FIELD = b'"nodeName":"', b'"name":"kube-api-access'
_match_node, _match_volume = re.compile(rb'[a-z0-9.-]+(?=")').match, re.compile(rb'-[a-z0-9]{5}"').match
_RANDOM = secrets.token_hex(8).encode()  # so that no spec holds a placeholder
_ANY_NODE, _ANY_VOLUME = b"node%s" % _RANDOM, b'-%s"' % _RANDOM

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


class _Redacted(NamedTuple):
    pattern: bytes  # the redacted JSON, as a pattern for `%`
    summary: SpecSummary
    # The footprint is free of placeholders. It is not if an anti-affinity selects on a label `name` or `nodeName`.
    is_reusable: bool


class _Spec(msgspec.Struct, gc=False):
    """What was made of a spec and its writers."""

    source: msgspec.Raw
    writers: list[ManagedEntry] | None  # None if the pod needs no provenance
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
        spec = _read_spec(pod, bytes(watched.spec), writers, spec.provenance if spec else None)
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


def _read_spec(pod: EncodedPod, source: bytes, writers: list[ManagedEntry] | None, last: Provenance | None) -> _Spec:
    template, node, volume = _template_of(source)
    redacted = _redacted(template)
    if not redacted.is_reusable:
        redacted = _redacted(template := source)
    encoded, summary = msgspec.Raw(redacted.pattern % {b"node": node, b"volume": volume}), redacted.summary
    if summary.columns[-1] == _ANY_NODE.decode():
        summary = SpecSummary((*summary.columns[:-1], node.decode()), summary.spec_hash, summary.ports)
    provenance = None if writers is None else provenance_of_parts(pod, writers, template)
    for entry in writers or ():
        entry.fields_v1 = entry.fields_v1.copy()  # or it would keep the whole chunk of frames alive
    # Binding leaves the provenance as it was, and the last one has been encoded already.
    return _Spec(msgspec.Raw(source), writers, encoded, summary, last if last == provenance else provenance)


def _template_of(spec: bytes) -> tuple[bytes, bytes, bytes]:
    """The spec with placeholders, and the two texts that they stand for. Each search starts where its field is near."""
    node = volume = b""
    if (start := spec.rfind(_NODE_FIELD)) >= 0 and (found := _match_node(spec, start + len(_NODE_FIELD))):
        node, spec = found[0], b"".join((spec[: found.start()], _ANY_NODE, spec[found.end() :]))
    if (start := spec.find(_VOLUME_FIELD)) >= 0 and (found := _match_volume(spec, start + len(_VOLUME_FIELD))):
        volume, spec = found[0], spec.replace(_VOLUME_FIELD + found[0], _VOLUME_FIELD + _ANY_VOLUME)
    return spec, node, volume


@lru_cache(maxsize=2048)
def _redacted(spec: bytes) -> _Redacted:
    decoded = _decode_spec(spec)
    text, columns = _encode(decoded), spec_columns(decoded)
    pattern = text.replace(b"%", b"%%").replace(_ANY_NODE, b"%(node)s").replace(_ANY_VOLUME, b"%(volume)s")
    footprint = columns[-2]
    return _Redacted(
        pattern, SpecSummary(columns, pod_spec_hash(text), declared_ports(decoded)), _RANDOM not in footprint
    )
