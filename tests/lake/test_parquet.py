"""pyarrow, which kubewake does not depend on, is the independent judge of the files."""

import random
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from kubewake.lake import layout
from kubewake.lake.frames import register_frame, to_polars
from kubewake.lake.health import damaged_files
from kubewake.lake.parquet import FAST, publish_parquet, to_frame
from kubewake.model.rows import observation_row
from tests.story import at


@pytest.fixture
def pods(four_days):
    return to_frame("pods", [observation_row(each) for each in four_days.observations() if each.kind == "Pod"])


def publish(store, groups):
    key = layout.new_key("pods", "default", at(0).date(), layout.WHOLE_DAY)
    assert publish_parquet(store, "pods", key, groups, FAST) == sum(map(len, groups))
    return Path(store.url(key))


def faults(store, verify=True):
    return list(damaged_files(store, layout.data_files(store, ["pods"]), verify=verify).values())


def test_each_frame_is_a_row_group_that_other_readers_read(store, pods):
    groups = [*pods.iter_slices(2), pods.clear()]
    path = publish(store, groups)

    file = pq.ParquetFile(path, page_checksum_verification=True)
    assert file.num_row_groups == len(groups) - 1 > 15  # from 15 on, Thrift writes a list's length in another way
    assert pl.DataFrame(file.read()).equals(pods)
    assert pl.read_parquet(path).equals(pods)
    with duckdb.connect() as connection:
        assert (
            connection.sql("select name from read_parquet($1)", params=[str(path)]).fetchall() == pods[["name"]].rows()
        )
    first = file.metadata.row_group(0)
    assert first.column(pods.columns.index("name")).statistics.min == min(pods["name"][:2])
    assert first.column(pods.columns.index("object")).statistics is None


@pytest.mark.parametrize("writer", ["kubewake", "pyarrow, as in release 1"])
def test_a_flipped_bit_in_a_page_fails_its_checksum(store, pods, writer):
    path = publish(store, [pods])
    if writer != "kubewake":
        pq.write_table(pq.ParquetFile(path).read(), path, compression="zstd", write_page_checksum=True)
    assert faults(store) == []
    column = pq.read_metadata(path).row_group(0).column(pods.columns.index("object"))
    content = bytearray(path.read_bytes())
    content[(column.dictionary_page_offset or column.data_page_offset) + column.total_compressed_size - 1] ^= 1
    path.write_bytes(content)

    assert faults(store, verify=False) == []
    assert faults(store) == ["a page of the column object does not match its checksum"]
    with pytest.raises(OSError, match="CRC checksum verification failed"):
        pq.ParquetFile(path, page_checksum_verification=True).read()


def test_a_flipped_bit_in_the_footer_fails_its_checksum(store, pods):
    """A query skips rows by the footer's statistics, so a wrong one hides rows that a whole read still returns."""
    path = publish(store, [pods])
    sound, chance = path.read_bytes(), random.Random(1)
    end = len(sound) - 8
    start = end - pq.read_metadata(path).serialized_size
    smallest_name = sound.index(min(pods["name"]).encode(), start)
    for place in (start, smallest_name, end - 1, *chance.sample(range(start, end), 20)):
        content = bytearray(sound)
        content[place] ^= 1 << chance.randrange(8)
        path.write_bytes(content)
        assert faults(store, verify=False) == ["its footer does not match its checksum"]


def test_damage_anywhere_is_reported_or_changes_no_row(store, pods):
    path = publish(store, [pods])
    sound, chance = path.read_bytes(), random.Random(1)
    for _ in range(40):
        content = bytearray(sound)
        content[chance.randrange(len(sound))] ^= 1 << chance.randrange(8)
        path.write_bytes(content)
        assert faults(store) or pl.read_parquet(path).rows() == pods.rows()
    for length in (0, 4, 11, len(sound) - 1):
        path.write_bytes(sound[:length])
        assert faults(store, verify=False) == ["it does not end in a Parquet footer"]


def test_frames_go_to_duckdb_and_back(pods):
    with duckdb.connect() as connection:
        register_frame(connection, "pods", pods)
        for _ in range(2):
            assert to_polars(connection.sql("from pods")).rows() == pods.rows()
        assert to_polars(connection.sql("select 1 as a, 2 as a, 3 as a")).columns == ["a", "a_1", "a_2"]


def test_an_error_after_the_first_rows_is_duckdbs_own():
    with (
        duckdb.connect() as connection,
        pytest.raises(duckdb.InvalidInputException, match=r"^Invalid Input Error: late"),
    ):
        to_polars(connection.sql("select if(range > 3_000_000, error('late'), 1) from range(4_000_000)"))
