from kubewake.lake import databases
from kubewake.lake.create import create_lake
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import connect

VIEWS = "select view_name from duckdb_views() where not internal"


def test_each_view_is_defined_when_it_is_first_named_and_not_before(tmp_path):
    store = create_lake(tmp_path)
    databases._idle.clear()  # a reused database keeps its views
    with connect(store, []) as complete:
        every = {name for (name,) in complete.sql(VIEWS).fetchall()}
    with connect(store, [], views=False) as connection:
        views = LazyViews(connection, store, ["default"])
        views.define_for("-- not nodes\nFROM Pods")
        defined = {name for (name,) in connection.sql(VIEWS).fetchall()}
        assert "pods" in defined
        assert "nodes" not in defined
        for source in [*sorted(every), "pods_at('2026-01-01')"]:
            views.define_for(f"from {source}")
            assert connection.sql(f"from {source}").fetchall() == []
