import duckdb
import polars as pl
from hypothesis import given, settings

from kubewake import sql
from kubewake.analytics.diagnosis.messages import parse_scheduling
from kubewake.model.wordings import cause_macro
from tests.messages.samples import FORMS, JUMBLES, POST_FILTER_TEXTS, WORDED

EVENTS = """
    create table events as select
        'test' as cluster, 'books' as namespace, 'ledger' as object_name, 'pod-uid' as object_uid, uid, reason, message,
        now() as first_at, now() as last_at, 3 as occurrences
    from pasted
"""


def failures(messages, reason="FailedScheduling"):
    """The view's rows, from a DuckDB with no Python function in it."""
    pasted = pl.DataFrame({"message": messages}, {"message": pl.String}).with_row_index("uid")
    with duckdb.connect() as connection:
        connection.register("pasted", pasted.with_columns(reason=pl.lit(reason)))
        connection.execute(f"{EVENTS}; {cause_macro()}; {sql.read('views/30_scheduling_failures')}")
        return connection.sql("from scheduling_failures").pl()


def assert_sql_agrees_with_python(messages):
    rows = failures(messages).select("event_uid", "nodes_total", "cause", "nodes").rows()
    for uid, message in enumerate(messages):
        parsed = parse_scheduling(message)
        expected = [(uid, parsed.nodes_total, *cause) for cause in sorted(parsed.causes.items())]
        assert sorted(row for row in rows if row[0] == uid) == expected, message


def test_sql_and_python_agree_on_every_wording_and_form():
    counted = [f"0/9 nodes are available: 2 HostName, 7 {reason}." for _, reason in WORDED]
    tails = [counted[0] + tail for tail in POST_FILTER_TEXTS]
    assert_sql_agrees_with_python([*counted, *tails, *(reason for _, reason in WORDED), *(form[0] for form in FORMS)])


def test_sql_and_python_agree_on_jumbled_text():
    """One query checks them all, since planning it takes far longer than a message does."""
    messages = []

    @settings(derandomize=True, deadline=None, max_examples=450)
    @given(JUMBLES)
    def collect(message):
        messages.append(message)

    collect()
    assert_sql_agrees_with_python(messages)


def test_events_that_share_a_message_each_get_their_rows():
    rows = failures(["0/3 nodes are available: 1 HostName, 2 Too many pods."] * 2)
    assert sorted(rows.select("event_uid", "pod", "occurrences", "cause").rows()) == [
        (uid, "ledger", 3, cause) for uid in (0, 1) for cause in ("node_selector", "too_many_pods")
    ]


def test_an_event_with_no_message_counts_as_other():
    assert failures([None])["cause"].to_list() == ["other"]


def test_other_events_are_left_out():
    assert failures(["pod didn't trigger scale-up: 1 Too many pods"], reason="NotTriggerScaleUp").is_empty()
