"""The columns that format 1 lacks. To add a column, add it here: files that were written without it read as null."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from kubewake.model.observation import Observation
from kubewake.model.pod_rows import EncodedPod
from kubewake.model.spec_summaries import declared_ports, pod_spec_hash, spec_hash

_encode = msgspec.json.Encoder().encode


class Column(NamedTuple):
    name: str
    type: str  # DuckDB's
    tables: tuple[str, ...]
    value: Callable[[Observation], object]


def _spec_hash(seen: Observation) -> int:
    obj: Any = seen.object
    if isinstance(obj, EncodedPod):
        return obj.summary.spec_hash
    return (pod_spec_hash if seen.kind == "Pod" else spec_hash)(_encode(obj.spec))


def _ports(seen: Observation) -> str:
    pod: Any = seen.object
    return pod.summary.ports if isinstance(pod, EncodedPod) else declared_ports(pod.spec)


_ALL = ("pods", "nodes", "workloads", "objects", "events")
_OFTEN_WRITTEN = ("pods", "nodes", "workloads")

ADDED_COLUMNS = (
    Column("managers", "varchar", _ALL, lambda seen: seen.provenance and seen.provenance.as_json[0]),
    Column("fingerprints", "varchar", _ALL, lambda seen: seen.provenance and seen.provenance.as_json[1]),
    Column("audit_user", "varchar", _ALL, lambda seen: seen.provenance and seen.provenance.audit_user),
    # These repeat parts of `object`, which a query reads instead where they are null.
    Column("spec_hash", "bigint", _OFTEN_WRITTEN, _spec_hash),
    Column("change_cause", "varchar", _OFTEN_WRITTEN, lambda seen: seen.object.metadata.change_cause()),
    Column("ports", "varchar", ("pods",), _ports),
    Column(
        "deletion_requested_at", "timestamptz", ("nodes",), lambda seen: seen.object.metadata.deletion_requested_at()
    ),
)
