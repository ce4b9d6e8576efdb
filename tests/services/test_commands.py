"""Start-up failures, `snapshot`, and a disk that fills up."""

import resource
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

import kubewake as kubewake_api
from kubewake.lake.store import DiskFull, storage_errors
from tests.harness import Process, free_port, in_process, kubewake, wait_for
from tests.harness.cli import KUBEWAKE
from tests.harness.environment import child_environment
from tests.services.helpers import Probes, column, gaps, rows, wait_until_current
from tests.watch.watching import idle_pod, reader_kubeconfig


def one_line(*arguments, status, cwd):
    [line] = kubewake(*arguments, status=status, cwd=cwd).stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "there is no kubeconfig"),
        (["watch", "--kafka", "kafka://user:secret@127.0.0.1:1"], "--kafka takes host:port"),
        (["watch", "--kafka", "127.0.0.1:1", "--kafka-sasl", "plain", "--kafka-username", "a"], "needs a password"),
        (["consume", "--kafka", "127.0.0.1:1", "--kafka-sasl", "oauthbearer"], "needs one of --kafka-token-file"),
        (["snapshot", "--cluster", "../outside"], "cannot name a cluster"),
    ],
)
def test_bad_usage_is_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    # These two have set up logging by the time that they fail, so they need a process of their own.
    run = kubewake if arguments[0] in ("run", "snapshot") else in_process
    [line] = run(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in line
    assert ("secret" in line, list(tmp_path.iterdir())) == (False, [])


def test_a_missing_broker_is_one_line(control_plane, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    for command in (["consume"], ["watch", "--kubeconfig", control_plane.kubeconfig]):
        line = one_line(*command, "--kafka", address, status=4, cwd=tmp_path)
        assert line == f"kubewake: cannot use Kafka at {address}: connection refused"


def test_a_refused_connection_a_403_and_a_busy_port_are_one_line_each(control_plane, namespace, tmp_path):
    nobody_home = control_plane.write_kubeconfig(server=f"https://127.0.0.1:{free_port()}")
    assert "connection refused" in one_line("run", "--kubeconfig", nobody_home, status=4, cwd=tmp_path)
    powerless = control_plane.service_account_kubeconfig("default", namespace)
    assert "403: pods is forbidden" in one_line("run", "--kubeconfig", powerless, status=4, cwd=tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        watch = ("watch", "--kafka", "127.0.0.1:1", "--listen", taken.getsockname()[1])
        assert "already in use" in one_line(*watch, status=4, cwd=tmp_path)


def test_a_second_snapshot_infers_deletes_and_forbidden_kinds_are_named(control_plane, namespace, tmp_path):
    for name in ("stays", "goes"):
        control_plane.api.create(idle_pod(name), namespace)
    snapshot = ("snapshot", "--lake", tmp_path, "-n", namespace, "--kubeconfig")
    assert "pods 2" in kubewake(*snapshot, control_plane.kubeconfig).stdout
    assert kubewake_api.open(tmp_path).pods_at().height == 2
    control_plane.api.delete("Pod", "goes", namespace)
    assert "Node" in in_process(*snapshot, reader_kubeconfig(control_plane, namespace, ["*"])).stderr
    assert rows(tmp_path, "select name, removal_inferred from pods order by name") == [
        {"name": "goes", "removal_inferred": True},
        {"name": "stays", "removal_inferred": False},
    ]
    assert {"Node", "Namespace", "PersistentVolume"} <= {gap["kind"] for gap in gaps(tmp_path)}

    [claim] = tmp_path.glob("clusters/default/*")
    claim.rename(claim.with_name("the-uid-of-another-cluster"))
    assert "holds another cluster" in one_line(*snapshot, control_plane.kubeconfig, status=2, cwd=tmp_path)


def test_no_space_left_is_called_a_full_disk():
    with (
        pytest.raises(DiskFull, match="the disk that holds lake is full"),
        storage_errors("lake"),
        Path("/dev/full").open("wb") as file,
    ):
        file.write(b"row")


@pytest.fixture
def run_with_piped_log(tmp_path):
    """Starts `run` with its log going through a pipe, to which a limit on file sizes does not apply."""
    with ExitStack() as stack:

        def start(*arguments):
            command = ["bash", "-c", 'exec "$@" &> >(cat)', "bash", KUBEWAKE, "run", *arguments]
            return stack.enter_context(Process(command, tmp_path / "run.log", env=child_environment()))

        yield start


def test_a_full_disk_pauses_intake_and_nothing_is_lost(control_plane, namespace, run_with_piped_log, tmp_path):
    """With a file size limit of 0, the kernel refuses each write as on a full disk. It needs no privilege."""
    lake, probes = tmp_path / "lake", Probes()
    cluster = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "--heartbeat", "2s")
    run = run_with_piped_log(*cluster, "--lake", lake, *probes.flags)
    probes.wait_until_ready(run)
    limits = resource.prlimit(run.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    for number in range(20):
        control_plane.api.create(idle_pod(f"pod-{number}"), namespace)
        control_plane.api.delete("Pod", f"pod-{number}", namespace)
    probes.wait_for_complaint(run, f"lake: cannot use the lake {lake}")
    run.wait_for_output("intake is paused")
    assert column(lake, "select count(*) from pods") == [0]

    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, limits)
    wait_until_current(lake, run)
    assert (column(lake, "select count(removed_at) from pods"), gaps(lake)) == ([20], [])
    wait_for(lambda: "intake has resumed" in run.output(), "the log to say so")
    assert probes.metric("kubewake_ready", check="lake") == 1
