"""The columns that format 1 lacks. To add a column, add it here: files that were written without it read as null."""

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


_ALL = ("pods", "nodes", "workloads", "objects", "events")
_OFTEN_WRITTEN = ("pods", "nodes", "workloads")

ADDED_COLUMNS = (
    Column("managers", "varchar", _ALL),
    Column("fingerprints", "varchar", _ALL),
    Column("audit_user", "varchar", _ALL),
    # These repeat parts of `object`, which a query reads instead where they are null.
    Column("spec_hash", "bigint", _OFTEN_WRITTEN),
    Column("change_cause", "varchar", _OFTEN_WRITTEN),
    Column("ports", "varchar", ("pods",)),
    Column("deletion_requested_at", "timestamptz", ("nodes",)),
)


def added_values(table: str, seen: Observation) -> tuple[object, ...]:
    """The values of the table's added columns, in the order above."""
    provenance = seen.provenance
    of_all = (*provenance.as_json, provenance.audit_user) if provenance else (None, None, None)
    if table not in _OFTEN_WRITTEN:
        return of_all
    obj: Any = seen.object
    cause = obj.metadata.change_cause()
    if isinstance(obj, EncodedPod):
        return *of_all, obj.spec_summary.spec_hash, cause, obj.spec_summary.ports
    if table == "pods":
        return *of_all, pod_spec_hash(_encode(obj.spec)), cause, declared_ports(obj.spec)
    values = (*of_all, spec_hash(_encode(obj.spec)), cause)
    return (*values, obj.metadata.deletion_requested_at()) if table == "nodes" else values
