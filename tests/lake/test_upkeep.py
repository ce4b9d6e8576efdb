import threading
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

import kubewake
from kubewake.lake import compaction, layout
from kubewake.lake.extent import watermark
from kubewake.lake.retention import Retention, parse_retention
from kubewake.lake.store import DiskFull
from kubewake.lake.upkeep import run_upkeep, upkeep_after_import
from kubewake.model.errors import InputError
from kubewake.model.marks import Mark
from kubewake.model.times import now
from tests.story import DAY, HOUR, MIDNIGHT, Story, at, write

AT_ONCE = {"everything": True, "grace": timedelta(0)}


def query(store, text):
    return kubewake.open(store.root).sql(text).rows()


def on_disk(store, table="pods"):
    return [path for path in Path(store.root, table).rglob("*.parquet") if "_schema" not in str(path)]


def alive_at(store, t):
    return {name.partition("-")[0] for name in kubewake.open(store.root).pods_at(at(t))["name"]}


def write_in_small_files(store, count):
    story = Story()
    owner = story.replica_set(0, "web")
    for t in range(count):
        story.pod(t, owner, "n1")
    pods = [each for each in story.observations() if each.kind == "Pod"]
    for index in range(0, len(pods), 3):
        write(store, pods[index : index + 6])  # so each row is there twice
    return story


def test_compaction_leaves_one_file_with_each_observation_once_and_the_same_answers(store):
    write_in_small_files(store, 12)
    before = query(store, "from pod_versions order by all")

    run_upkeep(store, Retention(), **AT_ONCE)

    assert query(store, "from pod_versions order by all") == before
    assert (len(on_disk(store)), query(store, "select count(*) from _raw_pods")) == (1, [(36,)])


def test_replaced_files_stay_for_the_grace_period(store):
    write_in_small_files(store, 12)

    run_upkeep(store, Retention(), everything=True)
    assert (len(on_disk(store)), len(layout.data_files(store))) == (13, 1)

    compaction.sweep(store, now() + compaction.GRACE)
    assert len(on_disk(store)) == 1


def test_two_compactors_and_a_late_writer_lose_nothing(store):
    story = write_in_small_files(store, 10)
    [planned] = compaction.plan(layout.data_files(store), now(), everything=True)
    story.pod(20, story.replica_set(20, "late"), "n1")
    write(store, story.observations()[-3:])

    for _ in range(2):
        compaction.merge(store, planned)
        layout.retire(store, planned.inputs)
    compaction.sweep(store, now(), timedelta(0))

    assert query(store, "select count(*) from pods") == [(11,)]


def test_a_compactor_that_fails_before_retiring_its_inputs_leaves_only_duplicates(store, monkeypatch):
    write_in_small_files(store, 10)

    def full(*_):
        raise DiskFull("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("kubewake.lake.upkeep.retire", full)
        assert "the disk is full" in run_upkeep(store, Retention(), **AT_ONCE).problems[0]
    assert query(store, "select count(*) from pod_versions") == [(30,)]
    assert (run_upkeep(store, Retention(), **AT_ONCE).problems, len(on_disk(store))) == ([], 1)


def test_a_reader_looping_during_compaction_never_gets_a_wrong_count(store):
    write_in_small_files(store, 9)
    counts, done = [], threading.Event()

    def read():
        while not done.is_set():
            try:
                counts.append(query(store, "select count(*) from pod_versions")[0][0])
            except Exception as error:
                counts.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        while len(counts) < 12:
            doomed = layout.retirement_notes(store)
            write_in_small_files(store, 9)
            run_upkeep(store, Retention(), everything=True)
            # The shortest grace that could be safe: a round.
            for note, keys in doomed.items():
                for key in [*keys, note.key]:
                    store.delete(key)
    finally:
        done.set()
        reader.join()

    assert set(counts) == {27}


def test_an_open_hours_files_stay_few_and_a_row_is_rewritten_only_a_few_times():
    start = now().replace(minute=0)
    files, most, rewritten = [], 0, 0
    for flush in range(1800):
        files.append(
            layout.DataFile(f"{flush}", 1000, start.timestamp(), "pods", "c", start.date(), f"{start.hour:02}")
        )
        most = max(most, len(files))
        for merge in list(compaction.plan(files, start)) if flush % 15 == 14 else ():
            size = sum(file.size for file in merge.inputs)
            files = [
                *(file for file in files if file not in merge.inputs),
                files[-1]._replace(key=f"m{flush}", size=size),
            ]
            rewritten += size

    assert most < 40
    assert rewritten < 5 * 1800 * 1000


def test_retention_drops_whole_days_and_keeps_a_pod_that_never_changed(store, four_day_lake):
    report = run_upkeep(store, Retention(max_age=timedelta(days=1)), now=at(4 * DAY), **AT_ONCE)
    run_upkeep(store, Retention(), **AT_ONCE)

    assert report.files_expired > 0
    assert {file.day for file in layout.data_files(store)} == {at(3 * DAY).date(), at(4 * DAY).date()}
    assert alive_at(store, 3 * DAY) == alive_at(store, 4 * DAY - 200) == {"steady", "busy"}


def test_retention_by_size_drops_the_oldest_days_and_never_the_newest(store, four_day_lake):
    run_upkeep(store, Retention(), **AT_ONCE)
    half = sum(file.size for file in layout.data_files(store)) // 2

    run_upkeep(store, Retention(max_bytes=half), **AT_ONCE)
    assert half // 2 < sum(file.size for file in layout.data_files(store)) <= half

    run_upkeep(store, Retention(max_bytes=1), **AT_ONCE)
    assert alive_at(store, 4 * DAY - 200) == {"steady", "busy"}


@pytest.mark.parametrize(("age", "size"), [("a while", None), (None, "lots"), (None, "20")])
def test_a_retention_that_makes_no_sense_is_refused(age, size):
    with pytest.raises(InputError):
        parse_retention(age, size)


def test_data_that_arrives_late_reaches_every_later_checkpoint(store, four_days):
    four_days.pod(HOUR, four_days.replica_set(HOUR, "late"), "n1")
    [steady] = [obj for _, obj, _ in four_days.frames if obj["kind"] == "Pod" and "steady" in obj["metadata"]["name"]][
        -1:
    ]
    four_days.remove(2 * HOUR, steady)
    records = four_days.observations(2 * DAY)
    late = [each for each in records if each.observed_at in (at(HOUR), at(2 * HOUR))]
    write(store, [each for each in records if each not in late])
    upkeep_after_import(store)
    assert alive_at(store, DAY) == alive_at(store, 2 * DAY) == {"steady", "busy"}

    write(store, late)
    upkeep_after_import(store)

    assert alive_at(store, DAY) == alive_at(store, 2 * DAY) == {"late", "busy"}


@pytest.fixture
def outage():
    """The watcher stops at 10. During the outage one of two pods is deleted."""
    story = Story()
    story.pod(0, story.replica_set(0, "stays"), "n1")
    story.delete(50, story.pod(0, story.replica_set(0, "goes"), "n1"))
    return story


REMOVALS = "select workload_name, removed_at, removal_inferred from pods where removed_at is not null"


@pytest.mark.parametrize("listed_at", [100, MIDNIGHT + DAY])
def test_a_delete_is_inferred_from_a_complete_list_and_a_real_one_outranks_it(store, outage, listed_at):
    write(store, [*outage.observations(10), *outage.listing(listed_at)])

    assert [upkeep_after_import(store).deletes_inferred for _ in range(2)] == [1, 0]
    assert query(store, REMOVALS) == [("goes", at(listed_at), True)]
    assert alive_at(store, listed_at) == {"stays"}

    write(store, outage.observations())
    assert query(store, REMOVALS) == [("goes", at(51), False)]
    assert query(store, "select count(*) from pod_versions where deleted") == [(1,)]


def test_nothing_is_inferred_from_a_list_that_lost_an_object_or_lies_in_another_namespace(store, outage):
    *pods, mark = outage.listing(100, ["Pod"])
    elsewhere = msgspec.structs.replace(mark, namespace="other", objects=0)
    write(store, [*outage.observations(10), mark, elsewhere])

    assert (len(pods), upkeep_after_import(store).deletes_inferred) == (1, 0)


def test_inference_and_the_watermark_wait_for_every_partition(store, outage):
    *pods, mark = outage.listing(100, ["Pod"])
    marks = [msgspec.structs.replace(mark, part=part, parts=2) for part in (0, 1)]

    def beat(part, t):
        return Mark("default", "heartbeat", at(0), at(t), "Pod", part=part, parts=2)

    write(store, [*outage.observations(10), *pods, marks[0], beat(0, 120), beat(1, 10)])
    assert (upkeep_after_import(store).deletes_inferred, watermark(store, "default")) == (0, at(10))

    write(store, [marks[1], beat(1, 130)])
    assert at(99) < watermark(store, "default") < at(100)
    assert (upkeep_after_import(store).deletes_inferred, watermark(store, "default")) == (1, at(120))
