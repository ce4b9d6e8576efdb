"""Plans queries more cheaply. On a test's few rows, some of DuckDB's optimizers cost more than they can save."""

from unittest.mock import patch

from kubewake.lake import databases

_LEFT_OUT = (
    "build_side_probe_side",
    "column_lifetime",
    "common_subexpressions",
    "common_subplan",
    "compressed_materialization",
    "duplicate_groups",
    "join_filter_pushdown",
    "join_order",
    "projection_placement",
    "projection_pullup",
)


def fewer_optimizers():
    """A patch for the databases that this process reuses."""
    start = databases.new_connection
    setting = f"set disabled_optimizers = '{','.join(_LEFT_OUT)}'"
    return patch.object(databases, "new_connection", lambda *given: start(*given).execute(setting))
