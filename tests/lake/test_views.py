import random
import subprocess
import sys
from collections import defaultdict

import msgspec
import pytest

import kubewake
from kubewake import sql
from kubewake.lake.catalog import refresh_catalog
from kubewake.lake.create import create_lake
from kubewake.lake.reading import connect, files_for
from kubewake.lake.store import open_store
from kubewake.model.errors import InputError
from kubewake.model.marks import Mark
from tests.harness import manifests
from tests.story import DAY, HOUR, MIDNIGHT, Story, at, lake_of, pinned_storm, write


def everything(store):
    """The rows of each view by cluster, without the cluster's name."""
    relations = [
        *sql.glossary()["views"],
        *(f"{name}('{at(t)}')" for name in ("pods_at", "nodes_at") for t in (45, 700)),
    ]
    found = defaultdict(lambda: {name: [] for name in relations})
    with connect(store, files_for(store)) as connection:
        for name in relations:
            query = f"select cluster, * exclude (cluster) from {name} order by all"
            for cluster, *row in connection.sql(query).fetchall():
                found[cluster][name].append(row)
    return found


def records_for_every_view():
    story = Story()
    owner, _, _ = pinned_storm(story, 0, 200, period=40)
    story.delete(90, story.pod(10, story.replica_set(5, "web"), "n2"))
    story.create(20, manifests.claim("data"))
    story.create(0, manifests.manifest("Namespace", "shop"))
    story.scale(25, story.create(15, manifests.deployment("api") | {"status": {"readyReplicas": 1}}), 2)
    event = story.event(30, owner, "FailedCreate", "once")
    story.put(50, event | {"count": 5, "message": "five times"})
    story.event(60, ("Pod", "p"), "FailedScheduling", "0/2 nodes are available: 2 Insufficient cpu.")
    return [*story.observations(), *story.listing(300), *story.heartbeats(800)]


def duplicated_and_shuffled(records, chance):
    jumbled = records + chance.choices(records, k=len(records))
    # A second watcher sees the same frames a moment later.
    jumbled += [
        msgspec.structs.replace(each, observed_at=at(790), changed_at=at(790))
        for each in chance.sample(records, 20)
        if not isinstance(each, Mark) and each.origin == "watch"
    ]
    chance.shuffle(jumbled)
    return jumbled


def test_duplicating_and_shuffling_observations_changes_no_view(tmp_path):
    """Each attempt is a cluster of one lake, so that each view is planned once for them all."""
    records, once, again = records_for_every_view(), create_lake(tmp_path / "once"), create_lake(tmp_path / "again")
    write(once, records)
    for seed, files in enumerate([1, 1, 1, 2, 2, 3, 4, 5]):
        renamed = [msgspec.structs.replace(each, cluster=f"seed-{seed}") for each in records]
        jumbled = duplicated_and_shuffled(renamed, random.Random(seed))
        for part in range(files):
            write(again, jumbled[part::files])

    expected, found = everything(once)["default"], everything(again)

    assert len(found) == 8
    for cluster, views in found.items():
        for name, rows in views.items():
            assert rows == expected[name], (cluster, name)
    assert all(rows for name, rows in expected.items() if name != "findings")


def test_an_events_occurrences_are_its_latest_count_not_its_rows(tmp_path):
    story = Story()
    event = story.event(0, ("Pod", "p"), "BackOff")
    for count in (2, 7):
        story.put(count, event | {"count": count})

    assert story.watched(tmp_path, 10).sql("select occurrences from events").rows() == [(7,)]


def test_a_relist_does_not_move_a_change_back_to_the_objects_own_timestamps(tmp_path):
    story = Story()
    [node] = story.nodes(1)
    story.cordon(100, node)  # leaves no timestamp in the object
    lake = lake_of(tmp_path, [*story.observations(), *story.listing(500)])

    assert [lake.nodes_at(at(t))["unschedulable"].item() for t in (99, 100)] == [False, True]
    assert lake.sql("select changed_at from node_versions where unschedulable").item() == at(100)


def test_pods_at_agrees_with_the_story_on_every_day(four_days, four_day_lake):
    for t in (-1, 1, MIDNIGHT - 1, MIDNIGHT + 1, 2 * DAY + 7 * HOUR - 5, 3 * DAY + 5):
        alive = {each.object.metadata.name for each in four_days.listing(t, ["Pod"])[:-1]}
        assert set(four_day_lake.pods_at(at(t))["name"]) == alive


def test_a_pods_row_follows_its_job_up_to_the_cron_job_and_takes_the_grace_off_its_deletion(tmp_path):
    story = Story()
    cron = story.create(0, manifests.manifest("CronJob", "backup"))
    job = story.create(0, manifests.manifest("Job", "backup-1", owner=cron, spec=manifests.job("backup")["spec"]))
    pod = story.pod(1, job)
    story.schedule(4, pod, "n1")
    story.delete(50, pod)

    columns = "workload_kind, workload_name, pending_seconds, deletion_requested_at, removed_at"
    assert story.watched(tmp_path, 99).sql(f"select {columns} from pods").rows() == [
        ("CronJob", "backup", 3, at(50), at(51))
    ]


def test_versions_after_an_etcd_restore_sort_last_and_bring_a_deleted_pod_back(tmp_path):
    story = Story()
    story.delete(10, story.pod(0, story.replica_set(0, "web"), "n1"))
    restored = [each for each in story.listing(5, ["Pod"]) if not isinstance(each, Mark)]
    restored = [
        msgspec.structs.replace(each, version_order=each.version_order + 2**56, observed_at=at(20)) for each in restored
    ]

    lake = lake_of(tmp_path, [*story.observations(), *restored])

    assert lake.sql("select removed_at from pods").rows() == [(None,)]
    assert len(lake.pods_at(at(30))) == 1


@pytest.mark.parametrize(
    ("marks", "gaps"),
    [
        pytest.param([("heartbeat", "a", 0, 10), ("heartbeat", "b", 30, 40)], [(10, 30)], id="a hole"),
        pytest.param([("heartbeat", "a", 0, 35), ("heartbeat", "b", 30, 40)], [], id="a hand-over"),
        pytest.param([("gap", "a", 10, 20), ("gap", "a", 10, 30), ("heartbeat", "a", 0, 40)], [(10, 30)], id="grown"),
        pytest.param([("gap", "a", 10, 30), ("heartbeat", "b", 0, 40)], [], id="seen by another watcher"),
        pytest.param(
            [("heartbeat", "a", 0, 10), ("gap", "a", 10, 30), ("heartbeat", "a", 30, 40)], [(10, 30)], id="once"
        ),
    ],
)
def test_coverage_shows_what_nobody_saw(tmp_path, marks, gaps):
    lake = lake_of(
        tmp_path,
        [Mark("c", kind, at(a), at(b), "Pod", source=source, detail="expired") for kind, source, a, b in marks],
    )

    assert lake.sql("select since, until from coverage where type = 'gap'").rows() == [(at(a), at(b)) for a, b in gaps]


def test_a_stock_client_that_holds_the_database_open_sees_new_rows(tmp_path, four_days):
    path = tmp_path / "it's a [lake]"
    four_days.watched(path, DAY + 2)
    refresh_catalog(open_store(path))
    script = f"""
import duckdb, sys
db = duckdb.connect(sys.argv[1], read_only=True)
for _ in sys.stdin:
    [row] = db.sql("select (select count(*) from pods), count(*) from pods_at('{at(DAY + 1)}')").fetchall()
    print(row, flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, path / "kubewake.duckdb"], stdin=-1, stdout=-1, text=True
    ) as client:

        def ask():
            print(file=client.stdin, flush=True)
            return client.stdout.readline().strip()

        before = ask()
        four_days.watched(path, 2 * DAY)
        assert (before, ask()) == ("(6, 2)", "(11, 2)")


def test_a_lake_opens_after_it_was_moved_and_reading_writes_nothing(tmp_path, four_days):
    four_days.watched(tmp_path / "old", DAY)
    moved = (tmp_path / "old").rename(tmp_path / "new")
    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}

    lake = kubewake.open(moved)

    assert (lake.sql("select count(*) from pods").item(), list(lake.detect())) == (6, [])
    assert {path: path.stat().st_mtime_ns for path in moved.rglob("*")} == before


def test_a_newer_format_is_refused_by_name(store, tmp_path):
    (tmp_path / "lake/kubewake.json").write_text('{"format": 99}')

    for opening in (kubewake.open, create_lake):
        with pytest.raises(InputError, match="format 99"):
            opening(store.root)


def test_query_results_reach_polars_whatever_their_types(store):
    frame = kubewake.open(store.root).sql(
        "select sum(2::bigint) as n, interval 90 second as i, '{}'::json as j, $x as x", {"x": "'"}
    )

    assert frame.rows() == [(2, at(90) - at(0), "{}", "'")]
