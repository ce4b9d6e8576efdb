"""Properties of the small parsers that every imported pod and table row goes through."""

from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewake.model.errors import InputError
from kubewake.model.quantities import format_amount, parse_quantity, parse_resources
from kubewake.model.times import parse_duration, parse_time, resolve, rfc3339

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

SCALES = {"n": Fraction(1, 10**9), "m": Fraction(1, 1000), "": 1, "k": 1000, "G": 10**9, "E": 10**18}
SCALES |= {"Ki": 2**10, "Mi": 2**20, "Ei": 2**60, "e3": 1000, "E-2": Fraction(1, 100)}
NEAR_MISSES = st.text("0123456789.+-eEimkKMshdwy :TZ٣", max_size=14)


@seeded
@given(st.integers(0, 10**12), st.integers(0, 999), st.sampled_from(sorted(SCALES)))
def test_a_quantity_is_exact(whole, thousandths, suffix):
    assert parse_quantity(f"{whole}.{thousandths:03}{suffix}") == (whole + Fraction(thousandths, 1000)) * SCALES[suffix]


@seeded
@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 2**62))
def test_a_printed_amount_reads_back_but_for_the_rounding_of_memory(resource, amount):
    read = parse_resources({resource: format_amount(resource, amount)})[resource]
    assert 0 <= amount - read < (2**20 if resource == "memory" else 1)


@seeded
@given(NEAR_MISSES)
def test_any_text_is_an_amount_in_range_or_a_value_error(text):
    try:
        amount = parse_resources({"cpu": text})["cpu"]
    except ValueError:
        return
    assert 0 <= amount < 2**63


@seeded
@given(st.integers(0, 3000), st.integers(0, 99), st.integers(0, 99), st.integers(0, 99), st.integers(0, 999))
def test_a_duration_is_the_sum_of_its_parts(days, hours, minutes, seconds, millis):
    expected = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds, milliseconds=millis)
    assert parse_duration(f"{days}d{hours}h{minutes}m{seconds}s{millis}ms") == expected


@seeded
@given(st.datetimes(datetime(1990, 1, 1), datetime(2200, 1, 1)), st.integers(-14 * 60, 14 * 60))  # noqa: DTZ001
def test_a_time_in_any_zone_reads_back_as_the_same_moment(naive, offset_minutes):
    time = naive.replace(tzinfo=timezone(timedelta(minutes=offset_minutes)))
    assert parse_time(time.isoformat()) == parse_time(rfc3339(time)) == time


@seeded
@given(NEAR_MISSES)
def test_any_text_is_a_time_in_utc_or_an_input_error(text):
    try:
        time = resolve(text, lambda: datetime(2025, 3, 1, tzinfo=UTC))
    except InputError:
        return
    assert time.utcoffset() == timedelta(0)


@pytest.mark.parametrize("text", ["", "5", "-5m", "5 m", "m", "1e3s", "999999999y"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError):
        parse_duration(text)
