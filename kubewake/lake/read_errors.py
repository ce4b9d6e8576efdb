"""DuckDB turns an exception from a Python filesystem into an error of its own, whose text is a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from kubewake.lake.store import StorageError

# Under newer Pythons the name of the class begins with its module.
_RAISED_BY_THE_STORE = re.compile(
    r"^(?:[\w.]*StorageError: (cannot use the lake .*)|FileNotFoundError: (s3://.*))$", re.M
)


@contextmanager
def store_errors_restored() -> Iterator[None]:
    """Restores the store's own error, so that an outage is not mistaken for a damaged file or a wrong query."""
    try:
        yield
    except Exception as error:  # polars and this package may each have wrapped it once more
        if not (found := _RAISED_BY_THE_STORE.search(str(error))):
            raise
        raise StorageError(found[1]) if found[1] else duckdb.IOException(f"there is no file {found[2]}") from error
