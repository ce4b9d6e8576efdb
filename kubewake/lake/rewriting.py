"""What compaction and checkpoints share: writing the rows of a query as a new, sorted file in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from kubewake.lake.layout import DataFile
from kubewake.lake.parquet import publish_parquet
from kubewake.lake.reading import Connection, connect
from kubewake.lake.store import Store
from kubewake.model.tables import OBSERVATION_TABLES, TABLES

_ROWS_PER_GROUP = 16384

# Versions of one object side by side compress to almost nothing, and a search by name skips most row groups.
_OBJECT_ORDER = (
    "kind, namespace, name, uid, version_order, deleted, origin, _preference(origin, changed_at), observed_at"
)

# A listed row is never dropped for another sighting: deletes are inferred from which objects each list held.
_SAME_OBSERVATION = "uid, resource_version, version_order, deleted, origin, if(origin = 'list', observed_at, null)"


@contextmanager
def upkeep_connection(store: Store, files: Iterable[DataFile]) -> Iterator[Connection]:
    """Upkeep shares a process with intake, so it gets one thread and little memory, and spills."""
    with connect(store, files, views=False, memory_limit="200MB") as connection:
        connection.execute("set threads = 1")
        yield connection


def rewrite(store: Store, connection: Connection, table: str, source: str, key: str, level: int) -> int:
    """Publishes the rows of `source`, a relation with the columns of `table`, and returns their number."""
    columns = ", ".join(TABLES[table])
    if table in OBSERVATION_TABLES:
        query = (
            f"select {columns}, concat_ws(' ', {_SAME_OBSERVATION}) as identity from {source} order by {_OBJECT_ORDER}"
        )
        groups = map(_without_repeats, connection.sql(query).to_arrow_reader(_ROWS_PER_GROUP))
    else:
        query = f"select distinct {columns} from {source} order by all"
        groups = map(pa.table, connection.sql(query).to_arrow_reader(_ROWS_PER_GROUP))
    return publish_parquet(store, table, key, groups, level)


def _without_repeats(batch: pa.RecordBatch) -> pa.Table:
    """Sorting has put duplicates side by side. One that straddles two batches stays, and does no harm."""
    identity = batch["identity"]
    first_of_its_kind = pa.concat_arrays([pa.array([True]), pc.not_equal(identity[1:], identity[:-1])])
    rows = pa.table(batch).drop_columns("identity")
    return rows if pc.all(first_of_its_kind).as_py() else rows.filter(first_of_its_kind)
