"""Hourly checkpoints and stored episodes only save work. `KUBEWAKE_TEST_SEED` tries another history."""

import os
import random
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import kubewake
from kubewake.analytics.alerts.follower import Follower
from kubewake.analytics.engine import detection, finished_windows
from kubewake.analytics.engine.settings import Settings
from kubewake.analytics.engine.triggers import records
from kubewake.lake import compaction, hourly_checkpoints
from kubewake.lake.derived import temporary_store
from kubewake.lake.store import open_store
from tests.detectors.busy_days import END, busy_day, crash_loop
from tests.story import DAY, HOUR, Story, at, write

SEED = int(os.environ.get("KUBEWAKE_TEST_SEED", "1"))
WINDOWS = 5  # the hour before the story's start holds its first objects


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A lake with all its derived data, and its findings from before it had any checkpoint."""
    lake = busy_day(SEED).watched(tmp_path_factory.mktemp("busy"), END)
    as_one_window = lake.detect()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hourly_checkpoints, "BYTES_BETWEEN", 1)
        patch.setattr(compaction, "_SMALL_DAY_BYTES", 80_000)  # the day of the small tables becomes one file
        assert not kubewake.compact(lake.path, grace="0").problems
        yield lake, as_one_window, lake.detect()


@pytest.fixture
def lake(stored, tmp_path):
    shutil.rmtree(Path(temporary_store().root, "derived"), ignore_errors=True)
    return kubewake.open(shutil.copytree(stored[0].path, tmp_path / "lake"))


@pytest.fixture
def scanned(monkeypatch):
    """The start of each window that `detect` scans."""
    starts, scan = [], detection.scan_shard

    def counting(detectors, thresholds, shard):
        starts.append(shard.start)
        return scan(detectors, thresholds, shard)

    monkeypatch.setattr(detection, "scan_shard", counting)
    return starts


def derived(lake, pattern="*"):
    return sorted(Path(lake.path).glob(f"derived/*/*/{pattern}"))


def from_scratch(lake, **options):
    for root in (lake.path, temporary_store().root):
        shutil.rmtree(Path(root, "derived"), ignore_errors=True)
    return lake.detect(**options).to_dict()


def essence(findings):
    """Not the wording, which is that of the last window."""
    fields = ("key", "cause", "severity", "started_at", "ended_at", "caused_by", "trigger", "impact")
    return {each.id: [each.to_dict()[name] for name in fields] for each in findings}


def test_hours_give_the_findings_of_the_whole_day(stored):
    _, as_one_window, by_hour = stored
    assert len({each.detector for each in as_one_window}) >= 7
    assert essence(by_hour) == essence(as_one_window)


def test_no_hour_is_scanned_again_and_deleting_the_derived_data_changes_nothing(stored, lake, scanned):
    assert len(derived(lake, "*-pods-*")) == WINDOWS - 1
    assert len(derived(lake, "*.msgpack")) == WINDOWS
    since = at(random.Random(SEED).randrange(HOUR, 3 * HOUR))
    recent = lake.detect(since=since).to_dict()
    assert scanned == []

    assert from_scratch(lake) == stored[2].to_dict()
    assert len(scanned) == WINDOWS
    assert lake.detect(since=since).to_dict() == recent
    assert not derived(lake)


def test_the_last_hour_is_scanned_for_an_earlier_moment_and_after_a_new_row(lake, scanned):
    lake.detect(since=at(3 * HOUR), at=at(END - 1))
    story = Story()
    story.event(END - 1, ("Pod", "late"), "Scheduled", "placed")
    write(open_store(lake.path), story.observations())
    lake.detect(since=at(2 * HOUR))
    assert scanned == [at(3 * HOUR)] * 2


def test_a_checkpoint_leaves_out_what_was_over(lake):
    [checkpoint] = derived(lake, "15-pods-*")
    carried = lake.sql(f"select distinct name from '{checkpoint}' where name like 'build-%'")["name"]
    gone = lake.pods().rows_by_key("name", named=True, unique=True)
    assert 0 < len(carried) < 10
    assert all((gone[name]["removed_at"] or at(END)) > at(3 * HOUR - 600) for name in carried)


def test_late_observations_outdate_what_was_derived_after_them(stored, lake):
    late = Story()
    late._serial = iter(range(90_000, 99_000))
    late.pod(2 * HOUR + 60, late.replica_set(2 * HOUR + 60, "late", nodeName="pool1"), runs=False)
    late.container(2 * HOUR + 70, late.frames[-1].obj, {"waiting": {"reason": "ErrImagePull", "message": "not found"}})
    write(open_store(lake.path), late.observations())
    before = derived(lake)

    assert not kubewake.compact(lake.path, grace="0").problems
    found = lake.detect(since=at(2 * HOUR))

    assert len(derived(lake)) == len(before)
    assert {each.key for each in found} - {each.key for each in stored[2]} == {
        "default/container_failure/shop/Deployment/late"
    }
    assert found.to_dict() == from_scratch(lake, since=at(2 * HOUR))


def test_other_thresholds_do_not_get_the_stored_episodes(lake, tmp_path, scanned):
    config = tmp_path / "kubewake.toml"
    config.write_text('[pending]\nmin_wait = "1d"\n')
    lake.detect(since=at(2 * HOUR), config=config)
    assert scanned == [at(2 * HOUR), at(3 * HOUR)]


def test_a_new_release_and_damage_are_never_answered_from_old_files(stored, lake, scanned, monkeypatch):
    expected = lake.detect(since=at(2 * HOUR)).to_dict()
    for path in derived(lake, "15-*.parquet"):
        path.write_bytes(path.read_bytes()[:-40])
    monkeypatch.setattr(finished_windows, "_source_digest", lambda: "another release")

    assert lake.detect(since=at(2 * HOUR)).to_dict() == expected
    assert scanned == [at(2 * HOUR), at(3 * HOUR)]


def test_explain_and_changes_answer_alike_from_a_checkpoint(lake):
    def answers():
        explained = [lake.explain(f"shop/{name}").to_dict() for name in ("trainer", "checkout", "front", "build-240")]
        return explained, lake.changes(since=at(HOUR + 600)).to_dicts()

    with_checkpoints = answers()
    shutil.rmtree(Path(lake.path, "derived"))
    assert with_checkpoints[1]
    assert answers() == with_checkpoints


def test_a_cordon_on_an_earlier_busy_day_is_blamed_from_its_stored_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(hourly_checkpoints, "BYTES_BETWEEN", 1)
    monkeypatch.setattr(compaction, "_SMALL_DAY_BYTES", 0)
    story, morning = Story(), 14 * HOUR
    node = story.node("pool1", t=0)
    story.pod(0, story.replica_set(0, "resident"), "pool1")
    story.cordon(HOUR, node, by="kubectl")
    waiting = story.pod(morning, story.replica_set(morning, "web"))
    story.refuse(morning, waiting, "0/1 nodes are available: 1 node(s) were unschedulable.")
    lake = story.watched(tmp_path, morning + 900)
    assert not kubewake.compact(lake.path, grace="0").problems
    days_compared, read = [], records.read_changes

    def reading(window, **selection):
        days_compared.append(window.end.day)
        return read(window, **selection)

    monkeypatch.setattr(records, "read_changes", reading)
    found = lake.detect(since=at(morning))

    assert [(each.trigger.name, each.trigger.by, each.trigger.at) for each in found] == [("pool1", "kubectl", at(HOUR))]
    assert set(days_compared) == {at(morning).day}
    assert found.to_dict() == from_scratch(lake, since=at(morning))
    assert set(days_compared) == {at(0).day, at(morning).day}


def test_a_follower_stores_a_finished_day_and_retention_drops_it(tmp_path, scanned):
    story = Story()
    story.node("pool1")
    crash_loop(story, 600, 3000)
    lake = story.watched(tmp_path, 2 * DAY)
    follower = Follower(open_store(lake.path), "default", Settings(), timedelta(0), lambda: at(2 * DAY))
    follower.evaluate()
    for _ in range(3):
        follower.store_finished_window()
    assert len(derived(lake)) == 2

    scanned.clear()
    assert [each.subject.name for each in lake.detect()] == ["checkout"]
    assert scanned == [at(DAY + 12 * HOUR)]

    kubewake.compact(lake.path, retain="1d", grace="0")
    assert [path.parent.name for path in derived(lake)] == ["day=2025-03-11"]
