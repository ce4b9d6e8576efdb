"""Start-up failures, `snapshot`, and a disk that fills up."""

import socket
import subprocess

import pytest

import kubewake as kubewake_api
from tests.harness import free_port, kubewake, wait_for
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
        (["snapshot", "--cluster", "../outside"], "cannot name a cluster"),
    ],
)
def test_bad_usage_is_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    line = one_line(*arguments, status=2, cwd=tmp_path)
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
    assert "Node" in kubewake(*snapshot, reader_kubeconfig(control_plane, namespace, ["*"])).stderr
    assert rows(tmp_path, "select name, removal_inferred from pods order by name") == [
        {"name": "goes", "removal_inferred": True},
        {"name": "stays", "removal_inferred": False},
    ]
    assert {"Node", "Namespace", "PersistentVolume"} <= {gap["kind"] for gap in gaps(tmp_path)}

    [claim] = tmp_path.glob("clusters/default/*")
    claim.rename(claim.with_name("the-uid-of-another-cluster"))
    assert "holds another cluster" in one_line(*snapshot, control_plane.kubeconfig, status=2, cwd=tmp_path)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0"', disk], capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_pauses_intake_and_nothing_is_lost(control_plane, namespace, small_disk, service):
    lake, probes = small_disk / "lake", Probes()
    cluster = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "--heartbeat", "2s")
    run = service("run", *cluster, "--lake", lake, *probes.flags)
    probes.wait_until_ready(run)
    with pytest.raises(OSError, match="No space left"):
        (small_disk / "ballast").write_bytes(bytes(17 * 2**20))
    for number in range(20):
        control_plane.api.create(idle_pod(f"pod-{number}"), namespace)
        control_plane.api.delete("Pod", f"pod-{number}", namespace)
    probes.wait_for_complaint(run, f"lake: the disk that holds {lake} is full")
    assert "intake is paused" in run.output()

    (small_disk / "ballast").unlink()
    wait_until_current(lake, run)
    assert (column(lake, "select count(removed_at) from pods"), gaps(lake)) == ([20], [])
    wait_for(lambda: "intake has resumed" in run.output(), "the log to say so")
    assert probes.metric("kubewake_ready", check="lake") == 1
