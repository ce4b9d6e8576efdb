"""A store that fails must never look like an empty lake, a missing file, a damaged file or a wrong query."""

import sys
import threading

import pytest

import kubewake
from kubewake.lake import bucket, layout
from kubewake.lake.create import create_lake
from kubewake.lake.health import damaged_files
from kubewake.lake.retention import Retention
from kubewake.lake.store import StorageError, open_store
from kubewake.lake.upkeep import run_upkeep
from kubewake.lake.writer import Batch
from kubewake.model.errors import InputError
from tests import harness
from tests.fleet.gateway import Gateway
from tests.harness import ObjectStore, free_port
from tests.harness.object_store import FIRST_BUCKET
from tests.story import HOUR, Story, write

FAULTS = {
    "answered 503": (503, b""),
    "answered 404": (404, b"no such route"),
    "does not answer as S3 does": (200, b"<html><body>Sign in</body></html>"),
    "(broke|answered 500)": "cut",  # botocore turns half a listing into a 500
}


def two_hours():
    story = Story()
    owner = story.replica_set(0, "web")
    for t in range(0, 2 * HOUR, 600):
        story.pod(t, owner, "n1")
    return story


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"AWS_ACCESS_KEY_ID": "stranger"}, "does not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "rejects the secret key"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "found no credentials"),
        ({"AWS_PROFILE": "absent"}, r"profile \(absent\) could not be found"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "Invalid endpoint"),
    ],
)
def test_a_wrong_setting_is_named(url, monkeypatch, settings, complaint):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(kubewake.KubewakeError, match=complaint):
        kubewake.open(url)


def test_no_lake_no_bucket_no_store_and_no_extra_each_have_their_own_line(url, monkeypatch):
    with pytest.raises(InputError, match="there is no lake at"):
        kubewake.open(url)
    with pytest.raises(StorageError, match="has no bucket named absent"):
        create_lake("s3://absent/lake")

    nobody = f"http://127.0.0.1:{free_port()}"
    said = harness.kubewake("demo", "--lake", url, env={"AWS_ENDPOINT_URL": nobody}, status=4).stderr
    assert said == f"kubewake: cannot use the lake {url}: cannot connect to {nobody}\n"

    monkeypatch.setitem(sys.modules, "kubewake.lake.bucket", None)
    with pytest.raises(InputError, match="needs the s3 extra"):
        kubewake.open(url)


def test_a_silent_store_is_given_up_on(url, gateway, monkeypatch):
    monkeypatch.setattr(bucket, "SILENCE_SECONDS", 0.2)
    over = threading.Event()
    gateway.fault = lambda *_: over.wait()
    with pytest.raises(StorageError, match="was silent"):
        kubewake.open(url)
    over.set()


def test_each_way_of_reading_reports_each_fault_as_the_stores(url, gateway, forget):
    lake, store = two_hours().watched(url, 2 * HOUR), open_store(url)
    files = layout.data_files(store, ["pods"])

    for complaint, fault in FAULTS.items():
        gateway.fault = lambda *_, fault=fault: fault
        for read in (lambda: kubewake.open(url), lambda: lake.clusters, lambda: store.files("pods")):
            with pytest.raises(StorageError, match=complaint):
                read()

        forget()
        gateway.fault = lambda verb, path, fault=fault: fault if verb == "GET" and "/pods/" in path else None
        for read in (lake.pods, lake.detect, lambda: damaged_files(store, files, verify=True)):
            with pytest.raises(StorageError, match=rf"^cannot use the lake [^\n]*{complaint}[^\n]*$"):
                read()

    gateway.fault = lambda verb, path: (503, b"") if verb == "GET" and "/pods/" in path else None
    [problem] = run_upkeep(store, Retention(), everything=True).problems
    assert "answered 503" in problem
    assert layout.data_files(store, ["pods"]) == files


def test_a_file_that_is_swept_under_a_reader_is_not_damaged_and_the_query_is_run_again(url, gateway, forget):
    lake, store = two_hours().watched(url, 2 * HOUR), open_store(url)
    file, _ = layout.data_files(store, ["pods"])
    moves = [lambda: store.move(file.key, file.key.replace(".parquet", "-final.parquet"))]
    gateway.fault = lambda verb, path: moves.pop()() if verb == "GET" and path.endswith(file.key) and moves else None
    forget()

    assert (lake.pods().height, moves) == (12, [])
    assert damaged_files(store, [file]) == {}


def test_a_store_killed_halfway_through_an_upload_loses_nothing(live, monkeypatch):
    records, batch = two_hours().observations(), Batch()
    with ObjectStore() as server, Gateway(server.port) as gateway:
        for name, value in (server.env | {"AWS_ENDPOINT_URL": gateway.url, "AWS_MAX_ATTEMPTS": "1"}).items():
            monkeypatch.setenv(name, value)
        store = create_lake(f"s3://{FIRST_BUCKET}/lake")
        write(store, records[:4])
        for record in records[4:]:
            batch.add(record)

        gateway.halfway = lambda path: "/13-" in path and server.kill()
        with pytest.raises(StorageError):
            batch.write(store)
        gateway.halfway = lambda path: None
        server.start()
        assert [file.slot for file in layout.data_files(store, ["pods"])] == ["12", "12"]
        batch.write(store)

        assert damaged_files(store, layout.data_files(store), verify=True) == {}
        assert kubewake.open(store.root).sql("select count(*) from _raw_pods").item() == 36
