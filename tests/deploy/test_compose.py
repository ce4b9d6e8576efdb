import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.alerts.helpers import Receiver
from tests.deploy.containers import CHART, LISTEN, relocate
from tests.harness import ROOT, Process, free_port, manifests, program, wait_for
from tests.harness.broker import JVM_FLAGS
from tests.harness.environment import child_environment
from tests.harness.programs import kafka_classpath
from tests.services.helpers import Probes


def compose_config(**env):
    command = [program("docker-compose"), "--env-file=/dev/null", "--profile=notebook", "config", "--format=json"]
    env = child_environment({"KUBEWAKE_KUBECONFIG": "kubeconfig", "JUPYTER_TOKEN": None} | env)
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))


def test_every_port_is_on_loopback_and_every_image_of_ours_runs_as_the_charts_user():
    services = compose_config()["services"].values()
    assert {port["host_ip"] for each in services for port in each["ports"]} == {"127.0.0.1"}

    stages = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)(?=^FROM|\Z)", (ROOT / "Dockerfile").read_text(), re.M | re.S))
    user = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]["runAsUser"]
    targets = {each["build"]["target"] for each in services if "build" in each}
    assert {re.findall(r"^USER (\d+)", stages[target], re.M)[-1] for target in targets} == {str(user)}


def test_the_notebook_does_not_start_without_a_token(tmp_path):
    notebook = compose_config()["services"]["notebook"]
    (tmp_path / "jupyter").write_text('#!/bin/sh\necho "$JUPYTER_TOKEN" "$@"\n')
    (tmp_path / "jupyter").chmod(0o700)

    def start(**env):
        command, path = notebook["entrypoint"] + notebook["command"], f"{tmp_path}:{os.defpath}"
        return subprocess.run(command, env={"PATH": path, **env}, capture_output=True, text=True, check=False)

    for refused in (start(), start(JUPYTER_TOKEN="")):
        assert (refused.stdout, "JUPYTER_TOKEN" in refused.stderr) == ("", True)
    assert start(JUPYTER_TOKEN="t0ken").stdout.split() == ["t0ken", "lab", *notebook["command"]]


def test_the_pages_take_the_given_token_or_keep_one_that_they_make(tmp_path):
    ui = compose_config()["services"]["ui"]
    (tmp_path / "kubewake").write_text('#!/bin/sh\necho "$KUBEWAKE_TOKEN" "$@"\n')
    (tmp_path / "kubewake").chmod(0o700)
    (tmp_path / "python").symlink_to(sys.executable)
    command = [word.replace("/tmp/token", str(tmp_path / "token")) for word in ui["entrypoint"] + ui["command"]]

    def start(**env):
        return subprocess.check_output(command, env={"PATH": f"{tmp_path}:{os.defpath}", **env}, text=True).split()

    made, *arguments = start()
    assert (len(made) > 30, arguments) == (True, ui["command"])
    assert [start()[0], start(KUBEWAKE_TOKEN="t0ken")[0]] == [made, "t0ken"]


@pytest.fixture
def kafka_address(live, tmp_path):
    """A real broker, set up from compose.yaml's variables by the same Kafka class that the official image runs."""
    inside, host, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
    places = {"0.0.0.0:19092": inside, "kafka:19092": inside, "0.0.0.0:9092": host, "127.0.0.1:9092": host}
    places |= {"localhost:9093": controller, "/var/lib/kafka/data": tmp_path / "kafka-data"}
    env = {
        name: relocate(value, places) for name, value in compose_config()["services"]["kafka"]["environment"].items()
    }
    assert set(re.findall(r"//([^:]*):", env["KAFKA_LISTENERS"] + env["KAFKA_ADVERTISED_LISTENERS"])) == {"127.0.0.1"}

    folders = {name: tmp_path / f"kafka-{name}" for name in ("default", "mounted", "final")}
    for folder in folders.values():
        folder.mkdir()
    java = [program("java"), *JVM_FLAGS, "-cp", kafka_classpath()]
    setup = ["kafka.docker.KafkaDockerWrapper", "setup", *(f"--{n}-configs-dir={path}" for n, path in folders.items())]
    env |= {"CLUSTER_ID": "a3ViZXdha2UtY29tcG9zZQ"}  # the image has a default
    done = subprocess.run([*java, *setup], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    with Process([*java, "kafka.Kafka", folders["final"] / "server.properties"], tmp_path / "kafka.log") as broker:
        broker.wait_for_output("Kafka Server started", 120)
        yield inside


def test_the_services_own_commands_carry_a_stuck_pod_from_the_cluster_to_an_alert(
    kafka_address, control_plane, namespace, service, tmp_path
):
    (tmp_path / "quick.toml").write_text('[pending]\nmin_wait = "1s"\n')
    control_plane.api.create(manifests.pod("stuck", schedulingGates=[{"name": "example.test/gate"}]), namespace)
    running = []
    with Receiver() as hook:
        quick = {"KUBEWAKE_HEARTBEAT": "1s", "KUBEWAKE_INTERVAL": "1s", "KUBEWAKE_ALERT_ON": "info"}
        config = compose_config(KUBEWAKE_KUBECONFIG=control_plane.kubeconfig, KUBEWAKE_WEBHOOK=hook.url, **quick)
        for name in ("watcher", "consumer", "detector"):
            container, probes = config["services"][name], Probes()
            places = {LISTEN: probes.address, "kafka:19092": kafka_address}
            places |= {each["target"]: tmp_path / each["source"] for each in container["volumes"] if "source" in each}
            places |= {
                each["target"]: config["secrets"][each["source"]]["file"] for each in container.get("secrets", ())
            }
            arguments = [relocate(argument, places) for argument in container["command"]]
            assert f"--listen={probes.address}" in arguments
            _, _, flag, script = container["healthcheck"]["test"]
            healthcheck = [sys.executable, flag, script.replace("127.0.0.1:8080", probes.address)]
            assert probes.address in healthcheck[-1]
            assert subprocess.run(healthcheck, capture_output=True, check=False).returncode == 1

            running.append(
                service(*arguments, env=container["environment"] | {"KUBEWAKE_CONFIG": tmp_path / "quick.toml"})
            )
            probes.wait_until_ready(running[-1])
            assert subprocess.run(healthcheck, check=False).returncode == 0
        wait_for(lambda: ("firing", "stuck") in hook.told, "the alert", 90, alive=running)
        assert [process.stop() for process in running] == [0, 0, 0]
