"""Makes a lake, or checks that the one that is there can be written to."""

import os

from kubewake.lake.catalog import refresh_catalog
from kubewake.lake.layout import MARKER, check_format, schema_key, write_marker
from kubewake.lake.parquet import FAST, publish_parquet
from kubewake.lake.store import Store, open_store
from kubewake.model.tables import TABLES


def create_lake(location: str | os.PathLike[str]) -> Store:
    store = open_store(location)
    if store.read(MARKER) is not None:
        check_format(store)
        return store
    for table in TABLES:
        publish_parquet(store, table, schema_key(table), [], FAST)
    refresh_catalog(store)
    write_marker(store)  # last, so that a lake that was only half made is made again
    return store
