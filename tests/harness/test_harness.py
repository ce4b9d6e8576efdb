"""The harness does what other tests rely on it for."""

import contextlib
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from aiokafka.admin import AIOKafkaAdminClient

from tests.harness import Process, fetch, free_port, manifests, program, wait_for
from tests.harness.kubelet import behave
from tests.harness.processes import Service
from tests.harness.sharing import shared_services


def test_a_missing_program_skips_the_test_and_says_how_to_get_it(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match=r"no-such-server is missing: .*make test"):
        program("no-such-server")


def test_a_missing_program_fails_the_test_in_ci(monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="no-such-server is missing"):
        program("no-such-server")


def test_fetching_without_the_tools_says_how_to_get_them_and_succeeds(tmp_path, monkeypatch, capsys):
    for folder in ("CONDA_PREFIX", "KAFKA_JARS"):
        monkeypatch.setattr(fetch, folder, tmp_path / "new")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert fetch.main() == 0
    output = capsys.readouterr().out
    assert "micromamba is missing: install" in output
    assert "mvn is missing: install" in output


def test_waiting_ends_with_the_log_when_a_process_dies(tmp_path):
    with (
        Process([sys.executable, "-c", "raise SystemExit('last words')"], tmp_path / "child.log") as child,
        pytest.raises(AssertionError, match=r"(?s)child exited 1 .*last words"),
    ):
        child.wait_for_output("ready")


def test_two_workers_never_choose_the_same_port(monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", "4")
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw3")
    assert {free_port() % 4 for _ in range(20)} == {3}


def test_a_shared_service_outlasts_the_tests_of_the_worker_that_started_it(tmp_path, monkeypatch):
    monkeypatch.setattr(Service, "_launch", lambda self: self._spawn("sleeper", ["sleep", "600"]))
    with ThreadPoolExecutor(1) as thread:
        with shared_services(tmp_path) as share:
            other_worker = contextlib.ExitStack()
            started = other_worker.enter_context(shared_services(tmp_path))(Service())
            leaving = thread.submit(other_worker.close)
            with pytest.raises(TimeoutError):
                leaving.result(0.2)
            assert share(Service()).first_pids == started.first_pids
            assert psutil.pid_exists(*started.first_pids)
        leaving.result(30)
    assert not psutil.pid_exists(*started.first_pids)


def pods(api, namespace, app):
    return api.list("Pod", namespace, labelSelector=f"app={app}")


def test_pods_run_finish_fail_and_go_as_scripted(control_plane, kubelet, namespace):
    api, on_pool = control_plane.api, {"nodeSelector": {"pool": "scripted"}}
    [node] = kubelet.add_pool("scripted", 1, allocatable={"cpu": "1"})
    api.create(manifests.job("batch", 3, 3, annotations=behave(then="finished"), **on_pool), namespace)
    api.create(manifests.deployment("large", nodeName=node, requests={"cpu": "2"}), namespace)
    for state in ("image_pull", "oom_killed", "config_error", "evicted"):
        api.create(manifests.pod(state.replace("_", "-"), annotations=behave(state), **on_pool), namespace)

    wait_for(lambda: api.get("Job", "batch", namespace)["status"].get("succeeded") == 3, "the Job")
    wait_for(lambda: len(pods(api, namespace, "large")) > 2, "replacements")
    for status in ("OutOfcpu", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError"):
        assert status in control_plane.kubectl("get", "pods", "-n", namespace)
    assert api.get("Pod", "evicted", namespace)["status"]["reason"] == "Evicted"

    uid = api.get("Pod", "oom-killed", namespace)["metadata"]["uid"]
    api.evict("oom-killed", namespace)
    wait_for(lambda: not api.get("Pod", "oom-killed", namespace), "the final delete")
    assert uid in control_plane.audited_pods("create", namespace)


def test_pods_on_a_down_node_stay_terminating_until_it_returns(control_plane, kubelet, namespace):
    api, (node, _) = control_plane.api, kubelet.add_pool("fragile", 2)
    kubelet.node_down(node)
    api.create(manifests.deployment("pinned", nodeName=node, tolerations=manifests.tolerate_down_node(0)), namespace)
    wait_for(lambda: len(pods(api, namespace, "pinned")) > 3, "a pile of pods", 60)
    api.delete("Deployment", "pinned", namespace)
    kubelet.node_up(node)
    wait_for(lambda: not pods(api, namespace, "pinned"), "the pile to go")


@pytest.mark.parametrize(
    ("protocol", "mechanism"), [("SSL", "PLAIN"), ("SASL_PLAINTEXT", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-512")]
)
async def test_the_broker_answers_on_its_secure_listeners(broker, protocol, mechanism):
    admin = AIOKafkaAdminClient(
        bootstrap_servers=broker.addresses[protocol],
        security_protocol=protocol,
        ssl_context=ssl.create_default_context(cafile=broker.certificate),
        sasl_mechanism=mechanism,
        sasl_plain_username=broker.username,
        sasl_plain_password=broker.password,
    )
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(admin.close)
        await admin.start()
        [only] = (await admin.describe_cluster())["brokers"]
    assert f"{only['host']}:{only['port']}" == broker.addresses[protocol]


def test_every_service_listens_on_loopback_only(control_plane, broker, object_store):
    # Another worker may have started the broker or the store.
    processes = [*psutil.Process().children(), *map(psutil.Process, broker.first_pids + object_store.first_pids)]
    sockets = [each for process in processes for each in process.net_connections()]
    addresses = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
    assert addresses == {"127.0.0.1"}
