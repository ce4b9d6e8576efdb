"""Runs our own SQL without parsing it again, which on a small lake is a tenth of a query's cost."""

from collections.abc import Mapping
from typing import Any

import duckdb

_parsed: dict[str, list[duckdb.Statement]] = {}


def execute(
    connection: duckdb.DuckDBPyConnection, script: str, parameters: Mapping[str, Any] | None = None
) -> duckdb.DuckDBPyConnection:
    """Like `connection.execute`, for a script that is constant. The parameters go to its last statement."""
    if script not in _parsed:
        _parsed[script] = connection.extract_statements(script)
    *earlier, last = _parsed[script]
    for statement in earlier:
        connection.execute(statement)
    return connection.execute(last, parameters)
