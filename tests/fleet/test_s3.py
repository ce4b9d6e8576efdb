"""The lake's promises, on a real object store."""

import json
import random
from datetime import timedelta

import pytest

import kubewake
from kubewake.lake import layout
from kubewake.lake.create import create_lake
from kubewake.lake.retention import Retention
from kubewake.lake.store import open_store, write_bytes
from kubewake.lake.upkeep import run_upkeep, upkeep_after_import
from tests import harness
from tests.fleet import histories
from tests.harness import manifests, wait_for
from tests.story import DAY, MIDNIGHT, Story, at, write


def test_both_stores_keep_files_alike(url, tmp_path):
    def use(store):
        for key in ("a/one", "a/b/two words+é%20", "a/c/empty", "ab/other"):
            write_bytes(store, key, b"" if "empty" in key else key.encode())
        store.move("a/one", "a/c/moved")
        store.delete("a/never-there")
        listed = [(entry.key, entry.size) for entry in store.files("a")]
        absent = store.read("a/one"), store.files("none"), store.folders("none")
        return listed, store.folders("a"), [store.read(key) for key, _ in listed], absent

    assert use(open_store(url)) == use(open_store(tmp_path))


def test_any_part_of_a_large_file_is_read_right_and_alone(url, gateway):
    store, rng = open_store(url), random.Random(1)
    content = rng.randbytes(3_000_001)
    write_bytes(store, "large", content)
    file = store.filesystem.open(store.url("large"))

    file.seek(-8, 2)
    [request] = gateway.during(file.read)
    assert request.size < len(content) / 10
    for start, size in [(rng.randrange(len(content)), rng.randrange(600_000)) for _ in range(20)] + [(0, 4_000_000)]:
        file.seek(start)
        assert file.read(size) == content[start : start + size]


def test_compaction_checkpoints_and_retention_end_as_on_disk(url, tmp_path):
    def look_after_and_ask(location):
        store, records = create_lake(location), histories.records(histories.stories()[1])
        write(store, records)
        write(store, records[:9])
        report = run_upkeep(store, Retention(max_age=timedelta(days=1)), everything=True, grace=timedelta(0))
        lake = kubewake.open(location)
        kept = [(entry.key.rpartition("/")[0], entry.size) for entry in store.files("pods")]
        return report, sorted(kept), lake.pods_at()["workload_name"].to_list(), lake.detect().to_dict()

    report, _, pods, found = on_s3 = look_after_and_ask(url)

    assert on_s3 == look_after_and_ask(tmp_path)
    assert (report.problems, pods, len(found["findings"])) == ([], ["runner"], 1)
    assert min(report.files_merged, report.checkpoints_made, report.files_expired, report.files_deleted) > 0


def test_someone_elses_prefix_is_refused_and_their_objects_in_a_lake_are_left_alone(url):
    other = open_store(f"{url}/other")
    write_bytes(other, "staging/notes.txt", b"theirs")
    with pytest.raises(kubewake.KubewakeError, match="is not a lake"):
        create_lake(other.root)
    assert [entry.key for entry in other.files("")] == ["staging/notes.txt"]

    story, store = Story(), create_lake(f"{url}/lake")
    story.nodes(1)
    write(store, story.observations())
    theirs = ["retired/list.txt", "upkeep/notes", f"nodes/cluster=default/day={at(0).date()}/11-export.parquet"]
    for key in theirs:
        write_bytes(store, key, b"\xff")
    with store.upkeep_share() as is_ours:
        assert is_ours("default")
        assert run_upkeep(store, Retention(), everything=True, grace=timedelta(0)).problems == []
    assert [store.read(key) for key in theirs] == [b"\xff"] * 3


def test_a_delete_is_inferred_from_a_list(url):
    story, store = Story(), create_lake(url)
    story.pod(0, story.replica_set(0, "stays"), "n1")
    story.delete(50, story.pod(0, story.replica_set(0, "goes"), "n1"))
    write(store, [*story.observations(10), *story.listing(MIDNIGHT + DAY, ["Pod"])])

    assert upkeep_after_import(store).deletes_inferred == 1
    removed = kubewake.open(url).sql("select workload_name, removed_at from pods where removal_inferred")
    assert removed.rows() == [("goes", at(MIDNIGHT + DAY))]


def test_each_reading_command_works_and_a_damaged_file_is_named_and_set_aside(url, tmp_path, forget):
    def run(*arguments, status=0):
        forget()  # as a new process would have
        return harness.in_process(*arguments, "--lake", url, status=status, cwd=tmp_path)

    story = Story()
    story.nodes(2)
    story.refuse(0, story.add_pod(0, manifests.pod("huge", requests={"cpu": "64"})), histories.SHORTAGE)
    story.event(600, ("Pod", "huge"), "FailedScheduling", histories.SHORTAGE)
    latest = {obj["metadata"]["uid"]: obj for _, obj, _ in story.frames}
    (tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*latest.values()]}))

    harness.kubewake("import", "dump.json", "--lake", url, cwd=tmp_path)  # only a real command makes the catalog
    assert "shop/Pod/huge" in run("detect", "--fail-on", "critical", status=1).stdout
    assert "never_fits" in run("explain", "shop/huge").stdout
    assert "Insufficient cpu" in run("timeline", "shop/huge").stdout
    assert "huge" in run("sql", "select name from pods").stdout
    assert "1 finding" in run("report").stdout

    store = open_store(url)
    [file] = layout.data_files(store, ["events"])
    write_bytes(store, file.key, store.read(file.key)[:-20])
    assert list(json.loads(run("status", "--format", "json", status=4).stdout)["clusters"][0]["damaged"]) == [file.key]
    run("compact", "--set-aside")
    assert [entry.key for entry in store.files("damaged")] == [f"damaged/{file.key}"]
    assert kubewake.open(url).sql("select count(*) from coverage where type = 'gap'").item() == 1


def test_run_resumes_from_the_positions_in_the_bucket_and_outlasts_an_outage(
    url, gateway, control_plane, namespace, service
):
    def stored():
        return kubewake.open(url).sql("select name from _raw_pods")["name"].to_list()

    store = create_lake(url)
    control_plane.api.create(manifests.pod("before", schedulerName="none"), namespace)
    run = service("run", "--lake", url, "--flush-every=2s", "--kubeconfig", control_plane.kubeconfig, "-n", namespace)
    wait_for(lambda: store.files("positions") and stored(), "the first list", 90, interval=0.5, alive=[run])
    assert run.stop(60) == 0

    control_plane.api.create(manifests.pod("meanwhile", schedulerName="none"), namespace)
    control_plane.api.delete("Pod", "meanwhile", namespace)
    run.start()
    # A list could not have shown it.
    wait_for(lambda: "meanwhile" in stored(), "the missed pod", 90, interval=0.5, alive=[run])

    gateway.fault = lambda *_: (503, b"")
    control_plane.api.create(manifests.pod("in-the-outage", schedulerName="none"), namespace)
    run.wait_for_output("intake is paused", 60)
    gateway.fault = lambda *_: None
    wait_for(lambda: "in-the-outage" in stored(), "the pod that had to wait", 90, interval=0.5, alive=[run])


@pytest.mark.parametrize("bad", ["s3://", "s3:///lake", "s3://bucket//lake", "s3://bucket/a*", "s3://bucket/../b"])
def test_a_url_that_cannot_name_a_lake_is_refused(bad):
    with pytest.raises(kubewake.KubewakeError, match="an S3 lake is s3://bucket/prefix"):
        kubewake.open(bad)
