"""What lets one S3 lake carry many clusters: shared upkeep, visits only when due, and requests side by side."""

import re
import threading
from datetime import timedelta

import pytest

from kubewake.lake import databases, layout, s3
from kubewake.lake.create import create_lake
from kubewake.lake.retention import Retention
from kubewake.lake.rewriting import upkeep_connection
from kubewake.lake.store import StorageError, open_store, write_bytes
from kubewake.lake.upkeep_schedule import BUSY_EVERY, Upkeep
from kubewake.lake.writer import Batch
from kubewake.model.errors import InputError
from kubewake.model.marks import Mark
from kubewake.model.times import now
from kubewake.service.intake import parse_flush_every
from tests.fleet.gateway import by_verb
from tests.harness import wait_for
from tests.story import DAY, MIDNIGHT, Story, write

NAMES = {f"cluster-{number}" for number in range(60)}


def share(store):
    with store.upkeep_share() as is_ours:
        return set(filter(is_ours, NAMES))


def beat(store, cluster, time):
    write(store, [Mark(cluster, "heartbeat", time - timedelta(seconds=1), time, "Pod")])


def test_processes_share_the_clusters_out_and_take_over_from_one_that_leaves_or_dies(url, monkeypatch):
    first, second = open_store(url), open_store(url)
    assert share(first) == NAMES
    theirs, ours = share(second), share(first)
    assert (theirs | ours, theirs & ours, bool(theirs and ours)) == (NAMES, set(), True)

    second.leave_upkeep()
    assert share(first) == NAMES

    assert share(second) == theirs
    monkeypatch.setattr(s3, "_LEASE_SECONDS", 0.5)
    wait_for(lambda: share(first) == NAMES, "the lease to expire")
    assert len(first.files("upkeep")) == 1


def test_a_busy_cluster_is_merged_when_due_and_an_idle_one_costs_two_listings(url, gateway):
    store, start = create_lake(url), now().replace(hour=12, minute=0, second=0) + timedelta(days=1)
    for cluster in ("busy", "idle"):
        beat(store, cluster, start - timedelta(hours=2))
    upkeep = Upkeep(store, Retention())
    assert upkeep.run(start).files_merged == 2
    for _ in range(8):
        beat(store, "busy", start)

    nothing_due = gateway.during(lambda: upkeep.run(start))
    assert not [each for each in nothing_due if "cluster=" in each.path]
    # The hourly visit of `idle` does not fall into these five minutes.
    requests = gateway.during(lambda: upkeep.run(start + BUSY_EVERY))
    assert by_verb(each for each in requests if "cluster=idle" in each.path) == {"LIST": 2}
    assert len([file for file in layout.files_between(store, "busy") if file.slot == "12"]) == 1


def test_upkeep_reuses_one_database_for_lakes_in_two_buckets_and_on_disk(url, object_store, tmp_path):
    databases._idle.clear()
    used = []
    for number, place in enumerate([url, f"s3://{object_store.bucket()}/other", tmp_path, url]):
        store, cluster = open_store(place), f"cluster-{number}"
        beat(store, cluster, now())
        with upkeep_connection(store, layout.files_between(store, cluster)) as connection:
            assert connection.sql("select cluster, type from _raw_coverage").fetchall() == [(cluster, "heartbeat")]
        used += [each for idle in databases._idle.values() for each in idle]
    assert used == [used[0]] * 4


def test_a_stored_list_is_reconciled_at_once_and_only_a_failed_cluster_is_tried_again(url, gateway):
    store, time = create_lake(url), now()
    upkeep = Upkeep(store, Retention())
    upkeep.run(time)
    for name in ("failing", "well"):
        story = Story(name)
        story.delete(50, story.pod(0, story.replica_set(0, "goes"), "n1"))
        write(store, [*story.observations(10), *story.listing(MIDNIGHT + DAY, ["Pod"])])

    gateway.fault = lambda verb, path: (503, b"") if verb == "GET" and "/pods/cluster=failing" in path else None
    report = upkeep.run(time, listed=["failing", "well"])
    assert (report.deletes_inferred, bool(report.problems)) == (1, True)

    gateway.fault = lambda *_: None
    gateway.requests.clear()
    report = upkeep.run(time)
    assert (report.deletes_inferred, report.problems) == (1, [])
    assert not [each for each in gateway.requests if "cluster=well" in each.path]


@pytest.mark.parametrize("answer", [None, (501, b""), (200, b"<html><body>Sign in</body></html>")])
def test_files_are_deleted_in_one_request_or_singly_if_the_store_cannot(url, gateway, answer):
    store, keys = open_store(url), ["a/one", "a/two words+é&<", "a/three"]
    for key in [*keys, "a/stays"]:
        write_bytes(store, key, b"")
    gateway.fault = lambda verb, _: answer if verb == "POST" else None

    requests = gateway.during(lambda: store.delete_all([*keys, "a/never-there"]))

    assert by_verb(requests) == ({"POST": 1, "DELETE": 4} if answer else {"POST": 1})
    assert [entry.key for entry in store.files("a")] == ["a/stays"]


def test_a_flush_uploads_side_by_side_and_no_mark_before_every_row(url, gateway):
    store, batch, together = create_lake(url), Batch(), threading.Barrier(3, timeout=30)
    for name in "abc":
        story = Story(name)
        story.nodes(1)
        for record in [*story.observations(), *story.heartbeats(1)]:
            batch.add(record)

    def fail_one(verb, path):
        together.wait()
        return (503, b"") if "cluster=b" in path else None

    gateway.fault = fail_one
    with pytest.raises(StorageError, match="503"):
        batch.write(store)
    gateway.fault = lambda *_: None
    assert {(file.table, file.cluster) for file in layout.data_files(store)} == {("nodes", "a"), ("nodes", "c")}

    rest = [re.search(r"(\w+)/cluster=", each.path)[1] for each in gateway.during(lambda: batch.write(store))]
    assert (rest[0], set(rest[1:])) == ("nodes", {"coverage"})


@pytest.mark.parametrize("text", ["0", "3m", "soon"])
def test_an_impossible_flush_interval_is_refused(text):
    with pytest.raises(InputError, match=r"between 100ms and 2m|not a duration"):
        parse_flush_every(text)
