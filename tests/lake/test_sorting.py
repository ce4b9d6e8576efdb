import duckdb
import polars as pl
import pytest

from kubewake.lake.sorting import sorted_parts


def rows(count, width):
    """In no order; each object names its key."""
    return f"""
        select n, create_sort_key(n, 'asc nulls last') as sort_key, rpad(n::varchar, {width}, ' ') as object
        from (select range * 7919 % {count} as n from range({count}))
    """


def test_rows_that_outweigh_the_memory_limit_are_sorted_in_small_parts():
    numbers = []
    with duckdb.connect(config={"memory_limit": "60MB", "threads": 1}) as connection:
        for part in sorted_parts(connection, rows(20_000, 5000)):
            assert part.estimated_size() < 20 * 2**20
            assert [int(text) for text in part["object"].to_list()] == part["n"].to_list()
            numbers += part["n"].to_list()
    assert numbers == list(range(20_000))


@pytest.mark.parametrize(("count", "width"), [(256, 5), (257, 5), (200, 60_000)])
def test_a_few_rows_are_all_sorted_and_split_only_if_they_are_wide(count, width):
    with duckdb.connect() as connection:
        parts = list(sorted_parts(connection, rows(count, width)))
    assert pl.concat(parts)["n"].to_list() == list(range(count))
    assert (len(parts) > 1) == (width > 5)


def test_no_rows_give_no_rows():
    with duckdb.connect() as connection:
        assert pl.concat(sorted_parts(connection, f"{rows(5, 1)} where false")).height == 0
