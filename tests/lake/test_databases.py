"""A database that is reused must look new to each borrower."""

import duckdb
import pytest

from kubewake.lake import databases, raw_sources
from kubewake.lake.frames import query_frame
from kubewake.lake.layout import data_files
from kubewake.lake.lazy_views import LazyViews
from kubewake.lake.reading import connect, narrow
from kubewake.lake.rewriting import upkeep_connection
from kubewake.lake.store import open_store
from kubewake.model.errors import InputError
from tests.story import DAY, at

SURROUNDINGS = """
    select name, value from duckdb_settings() where name <> 'temp_directory'
    union all select database_name, type from duckdb_databases()
    union all select table_name, table_type from information_schema.tables
    order by all
"""


@pytest.fixture
def started(monkeypatch):
    """The databases that are started during the test, which begins with none idle."""
    databases._idle.clear()
    found, start = [], databases.new_connection
    monkeypatch.setattr(databases, "new_connection", lambda *given: found.append(start(*given)) or found[-1])
    return found


def ask(store, query, files=()):
    with connect(store, files, views=False) as connection:
        return query_frame(connection, query).rows()


def test_a_borrower_finds_nothing_of_the_one_before(store, started, monkeypatch):
    monkeypatch.setenv("KUBEWAKE_QUERY_MEMORY", "200MB")  # as upkeep's, so that they share a database
    new = ask(store, SURROUNDINGS)
    with upkeep_connection(store, []) as connection:
        connection.execute("create table kept as select 1; create temp table scratch as select 1")
    assert ask(store, SURROUNDINGS) == new
    assert len(started) == 1

    ask(store, "set global TimeZone = 'Asia/Tokyo'; attach ':memory:' as theirs; select 1")
    assert ask(store, SURROUNDINGS) == new


def test_a_users_write_inside_a_select_changes_no_later_answer(tmp_path, four_days):
    lake = four_days.watched(tmp_path, 100)
    delete, count = "with gone as (delete from _raw_pods returning uid) from gone", "select count(*) from pods"

    def deleting(window):
        assert len(window.sql(delete))
        return []

    lake.detect()
    with pytest.raises(InputError, match="only delete from base table"):
        lake.sql(delete)
    assert lake.sql(count).item() == 2
    lake.detect(detectors=[deleting])
    assert lake.sql(count).item() == 2


def test_each_borrower_has_the_memory_limit_that_it_asked_for(store, started):
    def limit(asked):
        with connect(store, [], views=False, memory_limit=asked) as connection:
            return connection.sql("select current_setting('memory_limit')").fetchall()[0][0]

    assert [limit(asked) for asked in ("100MiB", "300MiB") * 2] == ["100.0 MiB", "300.0 MiB"] * 2
    assert len(started) == 2


def test_macros_read_the_files_of_their_own_borrower(tmp_path, four_days, started):
    four_days.watched(tmp_path, 100)
    store, count = open_store(tmp_path), "select count(*) from _versions('_raw_pods')"
    with connect(store, data_files(store), views=False) as outer:
        assert ask(store, count) == [(0,)]
        assert outer.sql(count).fetchall() == ask(store, count, data_files(store)) != [(0,)]
    assert ask(store, count) == [(0,)]


def test_a_database_is_closed_after_an_error_a_spill_much_reading_or_a_large_table(tmp_path, four_days, started):
    four_days.watched(tmp_path, 100)
    store = open_store(tmp_path)
    databases._idle.clear()

    with pytest.raises(duckdb.CatalogException):
        ask(store, "from nowhere")
    assert not any(databases._idle.values())

    with connect(store, [], views=False, memory_limit="30MB") as connection:
        connection.execute("set threads = 1; create temp table big as select hash(range) from range(6_000_000)")
    assert not any(databases._idle.values())

    large = data_files(store)[0]._replace(size=2**30)
    with connect(store, [large], views=False, reads_little=True):
        pass
    assert any(databases._idle.values())
    ask(store, "select 1", [large])
    assert not any(databases._idle.values())

    with connect(store, [], views=False) as connection:
        connection.execute("insert into _raw_pods (object) select repeat(range::text, 1000) from range(20_000)")
    assert not any(databases._idle.values())


def test_a_small_table_is_read_once_and_again_when_its_files_or_its_moment_change(tmp_path, four_days, started):
    four_days.watched(tmp_path, 100)
    store = open_store(tmp_path)
    files = data_files(store, ["pods"])

    def count(files, **options):
        with connect(store, files, views=False, many_queries=True, **options) as connection:
            return connection.sql("select count(*) from _raw_pods").fetchall()[0][0]

    every = count(files)
    assert (count(files, at=at(-DAY)), count([]), count(files)) == (0, 0, every) != (0, 0, 0)
    for file in files:
        (tmp_path / file.key).write_bytes(bytes(file.size))
    assert (count([]), count(files)) == (0, every)
    assert ask(store, "select count(*) from _raw_pods", files) == [(every,)]
    with pytest.raises(duckdb.Error, match="magic bytes"):
        count(data_files(store, ["pods"]))


def test_only_so_many_spare_tables_are_kept(tmp_path, four_days, started, monkeypatch):
    four_days.watched(tmp_path, 100)
    store, count = open_store(tmp_path), "select count(*) from _raw_pods"
    files = data_files(store, ["pods"])

    def copy(**options):
        with connect(store, files, views=False, many_queries=True, **options) as connection:
            return connection.sql(count).fetchall()

    every, _ = copy(), copy(at=at(-DAY))
    monkeypatch.setattr(raw_sources, "_MOST_SPARE", 1)
    ask(store, count)
    assert copy(at=at(-DAY)) == [(0,)] != every
    for file in files:
        (tmp_path / file.key).write_bytes(bytes(file.size))
    with pytest.raises(duckdb.Error, match="magic bytes"):
        ask(store, count, files)


def test_spare_tables_are_dropped_to_keep_a_database_open(tmp_path, four_days, started):
    four_days.watched(tmp_path, 100)
    store = open_store(tmp_path)
    databases._idle.clear()
    with connect(store, data_files(store), views=False, many_queries=True):
        pass

    with connect(store, [], views=False) as connection:
        [(spare,), *_] = connection.sql(
            "select table_name from duckdb_columns() where table_name like '_spare%' and column_name = 'object'"
        ).fetchall()
        connection.execute(f"insert into {spare} (object) select repeat(range::text, 1000) from range(20_000)")

    assert any(databases._idle.values())
    assert ask(store, "select count(*) from duckdb_tables() where table_name like '_spare%'") == [(0,)]


def test_rows_that_one_borrower_hides_are_there_for_the_next(tmp_path, four_days, started):
    four_days.watched(tmp_path, 100)
    store = open_store(tmp_path)

    def pods(namespaces):
        with connect(store, data_files(store), views=False, many_queries=True) as connection:
            narrow(connection, namespaces, hide_imported=False)
            LazyViews(connection, store, ["default"]).define_for("pods")
            return connection.sql("select uid from pods order by uid").fetchall()

    assert pods(["other"]) == []
    assert pods([]) == pods(["shop"]) != []
    assert pods(["other"]) == []
