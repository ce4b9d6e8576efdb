"""However the work is shared out, the findings are the same."""

import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import kubewake
from kubewake.analytics.engine import stored_episodes
from kubewake.api import dask
from kubewake.api.dask import dask_executor
from kubewake.lake.create import create_lake
from kubewake.model.errors import InputError, ServiceError
from tests import harness
from tests.fleet import histories
from tests.fleet.dask_cluster import DaskCluster
from tests.harness import free_port, wait_for
from tests.story import at, write

# Holds up the first worker that reaches it, and says which that is.
TRAP = """
import os, threading

def find(window):
    try:
        os.symlink(str(os.getpid()), {note!r})
    except FileExistsError:
        return []
    threading.Event().wait()
"""


@pytest.fixture(scope="module")
def expected(lake):
    return lake.detect().to_dict()


@pytest.fixture(scope="module")
def cluster(live):
    with DaskCluster() as started:
        yield started


def trap(tmp_path):
    """A detector's file, and a function that waits for the id of the process that it has caught."""
    note, file = tmp_path / "caught", tmp_path / "trap.py"
    file.write_text(TRAP.format(note=str(note)))
    return file, lambda: wait_for(note.is_symlink, "a worker to start", 90) and int(note.readlink().name)


def test_days_that_are_scanned_apart_give_the_incidents_of_one_long_window(expected, tmp_path):
    # Without upkeep there are no checkpoints, and so each cluster is one window.
    write(create_lake(tmp_path), [record for story in histories.stories() for record in histories.records(story)])
    whole = kubewake.open(tmp_path).detect()

    assert {(each.cluster, each.detector, each.started_at, each.ended_at) for each in whole} == {
        (cluster, detector, at(start), end and at(end)) for cluster, detector, start, end in histories.INCIDENTS
    }
    assert expected == whole.to_dict()


def test_threads_and_spawned_processes_find_the_same(lake, expected, monkeypatch):
    monkeypatch.setattr(stored_episodes, "read_result", lambda _: None)  # or they would be given only the last windows
    with ThreadPoolExecutor(3) as threads:
        assert lake.detect(executor=threads).to_dict() == expected
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert lake.detect(executor=processes).to_dict() == expected
        with pytest.raises(InputError, match="<lambda> cannot be sent to another process"):
            lake.detect(executor=processes, detectors=[lambda window: []])


def test_dask_finds_the_same_from_the_command_line(lake, expected, cluster):
    done = harness.kubewake("detect", "--lake", lake.path, "--dask", cluster.address, "--format", "json")
    assert (json.loads(done.stdout), done.stderr) == (json.loads(json.dumps(expected)), "")


def test_custom_detectors_travel_to_the_workers_and_their_failures_come_back(lake, cluster, tmp_path, monkeypatch):
    row = "'Node' as subject_kind, 'n1' as subject_name, $start as started_at, 'seen' as summary"
    monkeypatch.chdir(tmp_path)  # the workers have another folder
    (tmp_path / "query.sql").write_text(f"select {row}")
    (tmp_path / "file.py").write_text(
        f"def find(window):\n    return window.sql({'select ' + row!r}, start=window.end)"
    )

    def function(window):
        return window.sql(f"select {row}", start=window.end)

    north = kubewake.open(lake.path, cluster="north")
    with cluster.client() as client:
        found = north.detect(since="1h", executor=client.get_executor(), detectors=["query.sql", "file.py", function])
        assert {each.detector for each in found} == {"query", "file", "function"}
        with pytest.raises(InputError, match="failed: ZeroDivisionError"):
            north.detect(since="1h", executor=client.get_executor(), detectors=[lambda window: 1 / 0])
        with pytest.raises(InputError, match=r"pass client\.get_executor"):
            north.detect(executor=client)


def test_a_worker_that_does_not_see_the_lake_fails_and_does_not_find_nothing(tmp_path):
    class Elsewhere(ThreadPoolExecutor):
        def map(self, *arguments):
            (tmp_path / "lake").rename(tmp_path / "unmounted")
            return super().map(*arguments)

    lake = histories.stories()[1].watched(tmp_path / "lake", 7200)
    with Elsewhere() as executor, pytest.raises(ServiceError, match="does not see the data of west"):
        lake.detect(executor=executor)


def test_a_killed_worker_changes_nothing_and_no_worker_or_no_scheduler_is_an_error(
    lake, expected, cluster, tmp_path, monkeypatch
):
    """It uses the cluster up, so it comes after the other tests that need one."""
    file, caught = trap(tmp_path)

    def detect():
        with dask_executor(cluster.address) as executor:
            return lake.detect(executor=executor, detectors=[file])

    with ThreadPoolExecutor() as background:
        running = background.submit(detect)
        [victim] = [worker for worker in cluster.workers if worker.pid == caught()]
        victim.kill()
        assert running.result(120).to_dict() == expected

    with monkeypatch.context() as patch:
        here = os.getpid()
        patch.setattr(dask, "version", lambda _: "2.0" if os.getpid() == here else "1.0")
        with pytest.raises(ServiceError, match=r"has kubewake 1\.0; install 2\.0"):
            detect()

    (tmp_path / "caught").unlink()
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 3)
    with ThreadPoolExecutor() as background:
        running = background.submit(detect)
        caught()
        cluster.scheduler.kill()
        with pytest.raises(ServiceError, match="lost the Dask scheduler"):
            running.result(120)


def test_a_cluster_without_workers_is_not_waited_on_for_ever(lake, live, monkeypatch):
    monkeypatch.setattr(dask, "WORKERLESS_SECONDS", 0)
    with (
        DaskCluster(workers=0) as empty,
        dask_executor(empty.address) as executor,
        pytest.raises(ServiceError, match="has had no worker"),
    ):
        lake.detect(executor=executor)


def test_no_scheduler_no_address_and_no_extra_each_have_their_own_line(monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.3)
    with pytest.raises(ServiceError, match="no Dask scheduler answers at"):
        dask_executor(f"127.0.0.1:{free_port()}").__enter__()
    with pytest.raises(InputError, match="takes a scheduler's address"):
        dask_executor("").__enter__()
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="needs the dask extra"):
        dask_executor("127.0.0.1:1").__enter__()
