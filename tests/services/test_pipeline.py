"""Incidents on a real control plane, through `watch`, Kafka and `consume` and through `run`, as real processes."""

import asyncio
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.harness import in_process, manifests, start_kubewake, wait_for
from tests.services import topics
from tests.services.helpers import Probes, column, gaps, wait_until_current

MARKER = "planted-marker"
THRESHOLDS = '[pending]\nmin_wait = "2s"\n[skew]\nmin_duration = "2s"\n[storm]\nmin_duration = "2s"\n'
# What Kubernetes sets in every pod of a namespace that has a Service named kubewake.
SERVICE_LINKS = {
    "KUBEWAKE_PORT": "tcp://127.0.0.1:1",
    "KUBEWAKE_SERVICE_HOST": "127.0.0.1",
    "KUBEWAKE_SERVICE_PORT": "1",
    "KUBEWAKE_KAFKA_PORT": "tcp://127.0.0.1:1",
}
STOCK_CLIENT = """
import duckdb, sys
with duckdb.connect(sys.argv[1], read_only=True) as db:
    for _ in sys.stdin:
        print(db.sql("select count(*) from pods").fetchall()[0][0], flush=True)
"""


def stage_incidents(api, kubelet, namespace):
    dead, _ = kubelet.add_pool(f"{namespace}-edge", 2)
    kubelet.node_down(dead)
    api.create(manifests.deployment("pinned", nodeName=dead, tolerations=manifests.tolerate_down_node(1)), namespace)

    _, *others = kubelet.add_pool(f"{namespace}-web", 3)
    pool = {"pool": f"{namespace}-web"}
    for node in others:
        api.patch("Node", node, None, {"spec": {"unschedulable": True}})
    api.create(manifests.pod("lonely", nodeSelector=pool, affinity=manifests.beside({"app": "absent"})), namespace)

    def pods(app):
        return api.list("Pod", namespace, labelSelector=f"app={app}")

    # The storm's pace keeps the cordons, the placements and the uncordons a few seconds apart.
    wait_for(lambda: len(pods("pinned")) >= 2, "the storm to begin", 60)
    api.create(manifests.deployment("piled", 6, nodeSelector=pool), namespace)
    wait_for(lambda: sum(pod["status"]["phase"] == "Running" for pod in pods("piled")) == 6, "the pile")
    so_far = len(pods("pinned"))
    wait_for(lambda: len(pods("pinned")) >= so_far + 4, "the storm to go on", 60)
    for node in others:
        api.patch("Node", node, None, {"spec": {"unschedulable": None}})
    api.patch("Deployment", "pinned", namespace, {"spec": {"replicas": 0}})

    def calm():
        return [each["spec"]["replicas"] for each in api.list("ReplicaSet", namespace, labelSelector="app=pinned")]

    wait_for(lambda: calm() == [0] and all("deletionTimestamp" in pod["metadata"] for pod in pods("pinned")), "calm")


def plant_markers(api, namespace):
    probe = {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": MARKER}]}}
    secretive = manifests.container(
        env=[{"name": "KEY", "value": MARKER}], command=[MARKER], args=[MARKER], livenessProbe=probe
    )
    annotations = {"note": MARKER, "kubectl.kubernetes.io/last-applied-configuration": MARKER}
    options = {"containers": [secretive], "annotations": annotations}
    api.create(manifests.deployment("secretive", 0, **options), namespace)
    api.create(manifests.pod("secretive", schedulerName="nobody", **options), namespace)
    api.delete("Pod", "secretive", namespace)
    api.create(manifests.manifest("Secret", "secretive", stringData={"key": MARKER}), namespace)
    spec = {"params": [{"name": "token", "value": MARKER}], "taskSpec": {"steps": [{"script": MARKER}]}}
    api.create(
        manifests.manifest("TaskRun", "secretive", spec=spec, status={"results": [{"value": MARKER}]}), namespace
    )


@pytest.fixture(scope="module")
def staged(control_plane, kubelet, broker, tmp_path_factory):
    folder, namespace, brokers = (
        tmp_path_factory.mktemp("pipeline"),
        control_plane.namespace(),
        topics.new_topic(broker),
    )
    control_plane.install_tekton()
    (folder / "thresholds.toml").write_text(THRESHOLDS)
    cluster = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "--heartbeat", "2s")
    kafka = ("--kafka", broker.addresses["SASL_SSL"], "--topic", brokers.topic, "--kafka-ca", broker.certificate)
    kafka += ("--kafka-sasl", "SCRAM-SHA-512", "--kafka-username", broker.username)
    commands = {
        "watch": (*cluster, *kafka),
        "consume": (*kafka, "--group", brokers.topic, "--lake", "through-kafka"),
        "run": (*cluster, "--lake", "direct"),
    }
    env = SERVICE_LINKS | {"KUBEWAKE_KAFKA_PASSWORD": broker.password, "KUBEWAKE_LOG_LEVEL": "debug"}
    probes = {name: Probes() for name in commands}
    processes = {
        name: start_kubewake(name, *flags, *probes[name].flags, log=folder / f"{name}.log", env=env, cwd=folder)
        for name, flags in commands.items()
    }
    try:
        for name, process in processes.items():
            probes[name].wait_until_ready(process)
        plant_markers(control_plane.api, namespace)
        stage_incidents(control_plane.api, kubelet, namespace)
        for lake in ("through-kafka", "direct"):
            wait_until_current(folder / lake, *processes.values())
        yield SimpleNamespace(folder=folder, namespace=namespace, brokers=brokers, processes=processes, probes=probes)
    finally:
        for process in processes.values():
            process.kill()
        control_plane.api.delete("Namespace", namespace)


@pytest.mark.parametrize("lake", ["through-kafka", "direct"])
def test_detect_reports_all_three_and_the_lake_has_every_pod(staged, control_plane, lake):
    lake, config = staged.folder / lake, staged.folder / "thresholds.toml"
    report = json.loads(in_process("detect", "--lake", lake, "--config", config, "--format", "json").stdout)
    ours = [finding for finding in report["findings"] if finding["namespace"] == staged.namespace]
    assert sorted((each["detector"], each["subject"]["name"], each["cause"]) for each in ours) == [
        ("pending", "lonely", "affinity_target_missing"),
        ("skew", "piled", "other_nodes_cordoned"),
        ("storm", "pinned", "pinned_to_down_node"),
    ]
    assert sorted(column(lake, "select uid from pods")) == sorted(
        control_plane.audited_pods("create", staged.namespace)
    )
    assert not gaps(lake)


def test_planted_markers_and_the_password_are_nowhere(staged, broker):
    in_kafka = b"".join(message.value for message in asyncio.run(topics.read_raw(staged.brokers))).decode()
    places = {"Kafka": in_kafka} | {name: process.output() for name, process in staged.processes.items()}
    for lake in ("through-kafka", "direct"):
        everything = (
            f"select t::varchar from read_parquet('{staged.folder / lake}/*/*/*/*.parquet', union_by_name := true) as t"
        )
        places[lake] = "\n".join(column(staged.folder / lake, everything))
        assert column(staged.folder / lake, "select kind from workloads where name = 'secretive' and kind = 'TaskRun'")
    assert all("secretive" in places[each] for each in ("Kafka", "through-kafka", "direct"))
    assert [name for name, text in places.items() if MARKER in text or broker.password in text] == []


def test_a_stock_duckdb_client_sees_new_rows_while_ingest_runs(staged, control_plane):
    command = [sys.executable, "-c", STOCK_CLIENT, staged.folder / "through-kafka" / "kubewake.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:

        def count():
            print(file=client.stdin, flush=True)
            return int(client.stdout.readline())

        before = count()
        control_plane.api.create(manifests.pod("newcomer", schedulerName="nobody"), staged.namespace)
        wait_for(lambda: count() == before + 1, "the new pod", interval=0.3)


def test_metrics_count_the_work(staged):
    watch, consume = staged.probes["watch"], staged.probes["consume"]
    assert watch.metric("kubewake_observations_total", kind="Pod") > 20
    assert watch.metric("kubewake_lists_total", kind="Pod") == 1
    assert consume.metric("kubewake_flushed_records_total") > 20
    assert consume.metric("kubewake_ready", check="kafka") == 1


def test_sigterm_stores_what_happened_last_and_exits_0(staged, control_plane):
    control_plane.api.create(manifests.pod("last", schedulerName="nobody"), staged.namespace)
    assert [staged.processes[name].stop() for name in ("run", "watch", "consume")] == [0, 0, 0]
    for lake in ("through-kafka", "direct"):
        assert column(staged.folder / lake, "select name from pods where name = 'last'")
    for process in staged.processes.values():
        assert [entry for entry in map(json.loads, process.output().splitlines()) if "exception" in entry] == []
