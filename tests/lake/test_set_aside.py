import errno
import re
import shutil
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

import kubewake
from kubewake.lake import health, layout
from kubewake.lake.create import create_lake
from kubewake.lake.retention import Retention
from kubewake.lake.store import StorageError
from kubewake.lake.upkeep import run_upkeep
from tests.harness import in_process
from tests.story import DAY, HOUR, Story, at, write


def tidy(store, retention=Retention()):  # noqa: B008 (it is frozen)
    assert run_upkeep(store, retention, everything=True, grace=timedelta(0)).problems == []


def damage_and_set_aside(store, t, slot):
    [file] = [each for each in layout.data_files(store, ["pods"]) if (each.day, each.slot) == (at(t).date(), slot)]
    Path(store.url(file.key)).write_bytes(b"PAR1")
    health.set_aside(store, health.damaged_files(store, layout.data_files(store)))
    tidy(store)


def alive(store, t):
    return set(kubewake.open(store.root).pods_at(at(t))["workload_name"])


def gaps(store):
    return kubewake.open(store.root).sql("select count(*) from coverage where type = 'gap'").item()


@pytest.fixture
def story(store, once_per_run):
    """On the second day one pod is made, and one from the first day is deleted."""
    story = Story()
    story.pod(0, story.replica_set(0, "old"), "n1")
    story.delete(DAY, story.pod(0, story.replica_set(0, "deleted"), "n1"))
    story.pod(DAY, story.replica_set(DAY, "new"), "n1")

    def fill(folder):
        write(original := create_lake(folder), [*story.observations(), *story.heartbeats(3 * DAY, ["Pod"])])
        tidy(original)

    shutil.copytree(once_per_run("set-aside", fill), store.root, dirs_exist_ok=True)
    return story


def test_later_checkpoints_keep_what_a_damaged_file_told_them_and_still_take_late_data(store, story):
    damage_and_set_aside(store, DAY, layout.WHOLE_DAY)
    assert (alive(store, 3 * DAY), gaps(store)) == ({"old", "new"}, 1)

    story.pod(DAY + HOUR, story.replica_set(DAY + HOUR, "late"), "n1")
    write(store, [each for each in story.observations() if each.observed_at >= at(DAY + HOUR)])
    tidy(store)
    assert alive(store, 3 * DAY) == {"old", "new", "late"}


def test_a_damaged_checkpoint_is_made_again_and_leaves_no_gap(store, story):
    damage_and_set_aside(store, 2 * DAY, layout.CHECKPOINT)

    assert (alive(store, 2 * DAY), alive(store, 3 * DAY), gaps(store)) == ({"old", "new"}, {"old", "new"}, 0)


def test_a_damaged_checkpoint_whose_inputs_have_expired_costs_only_its_own_day(store, story):
    tidy(store, Retention(timedelta(days=2)))

    damage_and_set_aside(store, DAY, layout.CHECKPOINT)

    assert (alive(store, 3 * DAY), gaps(store)) == ({"old", "new"}, 1)


def test_a_read_that_fails_is_not_damage(store, story, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(health, "read_footer", fail)

    with pytest.raises(StorageError, match="Input/output error"):
        health.damaged_files(store, layout.data_files(store), verify=True)


@pytest.mark.parametrize(("column", "extent_is_known"), [("kind", False), ("object", True)])
def test_a_garbled_page_is_named_as_damage_and_stops_only_what_reads_it(tmp_path, column, extent_is_known):
    history = Story()
    history.pod(0, history.replica_set(0, "web"), "n1")
    lake = history.watched(tmp_path, 60)
    path = max(tmp_path.glob("pods/*/*/*.parquet"))
    pages = (
        "select coalesce(dictionary_page_offset, data_page_offset) from parquet_metadata(?) where path_in_schema = ?"
    )
    with duckdb.connect() as connection, path.open("r+b") as file:
        [(start,)] = connection.execute(pages, [str(path), column]).fetchall()
        file.seek(start + 2)
        file.write(b"\xff" * 16)

    assert path.name in in_process("status", "--verify", "--lake", tmp_path, status=4).stdout.replace("\n", "")
    assert (lake.status(verify=True).clusters[0].until is not None) == extent_is_known
    with pytest.raises(StorageError, match="status --verify"):
        lake.detect()


@pytest.mark.parametrize("part", ["footer", "page"])
def test_a_file_that_fails_a_checksum_is_kept_out_of_merges(store, part):
    """DuckDB reads either file without an error, so a merge would store the wrong namespace and delete the file."""
    history = Story()
    history.pod(0, history.replica_set(0, "web"), "n1")
    write(store, history.observations())
    [file] = layout.data_files(store, ["pods"])
    path, [namespace] = Path(store.url(file.key)), kubewake.open(store.root).pods()["namespace"]
    text = b"namespace" if part == "footer" else namespace.encode()  # the column's name, or its only value
    content = bytearray(path.read_bytes())
    content[content.index(text, content.index(b"kubewake.crc32") if part == "footer" else 0)] ^= 1
    path.write_bytes(content)

    [problem] = run_upkeep(store, Retention(), everything=True, grace=timedelta(0)).problems

    assert re.search(f"{path.name} is damaged: .*{part} .*does not match its checksum", problem)
    assert [each.key for each in layout.data_files(store, ["pods"])] == [file.key]
    assert [each.final for each in layout.data_files(store, ["workloads"])] == [True]
