"""Every cause of a storm, staged at once on a real control plane beside healthy churn; then the fixes are pasted."""

import contextlib
import shlex
import threading

import pytest

import kubewake
from tests.detectors.verdicts import alarms
from tests.harness import ApiError, ControlPlane, Kubelet, in_process, manifests, start_kubewake, wait_for
from tests.harness.kubelet import behave
from tests.services.helpers import wait_until_current

THRESHOLDS = '[storm]\nmin_duration = "3s"\n[skew]\nmin_duration = "2s"'
MAINTENANCE = {"key": "maintenance", "value": "true", "effect": "NoExecute"}
FOR_A_SECOND = [{"key": "maintenance", "operator": "Exists", "tolerationSeconds": 1, "effect": "NoExecute"}]
STORMS = {
    "down": "pinned_to_down_node",
    "tainted": "pinned_to_noexecute_node",
    "expiring": "toleration_expires",
    "oversized": "kubelet_rejects_pinned_pod",
    "sysctl": "kubelet_rejects_scheduled_pod",
    "hungry": "evicted_by_node_pressure",
    "descheduled": "evicted_through_api",
    "humble": "preempted",
    "restless": "replicaset_storm",
}
PILES = {"crowded": "other_nodes_cordoned", "stage": "volume_pins_all_runs"}
EXPECTED = {
    ("node_failure", "edge-1", "unreachable"),
    *(("storm", name, cause) for name, cause in STORMS.items()),
    *(("skew", name, cause) for name, cause in PILES.items()),
}


class Stage:
    def __init__(self, control_plane, kubelet, folder):
        self.control_plane, self.kubelet, self.api = control_plane, kubelet, control_plane.api
        self.namespace, self.lake, self.config = control_plane.namespace("stage"), folder / "lake", folder / "k.toml"
        self.config.write_text(THRESHOLDS)

    def create(self, manifest):
        return self.api.create(manifest, self.namespace)

    def running(self, app):
        pods = self.api.list("Pod", self.namespace, labelSelector=f"app={app}", fieldSelector="status.phase=Running")
        return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def replica_sets(self, app):
        return self.api.list("ReplicaSet", self.namespace, labelSelector=f"app={app}")

    def findings(self):
        return kubewake.open(self.lake).detect(config=self.config)

    def paste(self, steps):
        for step in steps:
            if "\n" in step:
                self.control_plane.kubectl(*shlex.split(step.splitlines()[1])[1:])

    def start_run(self, name, claim):
        """As Tekton would: an assistant that mounts the claim, and a task that must run beside it."""
        run = {"tekton.dev/pipelineRun": name}
        shared = {"nodeSelector": {"pool": "ci"}, "requests": {"cpu": "500m"}}
        self.create(manifests.pod(f"affinity-assistant-{name}", labels=run | {"leads": name}, claims=[claim], **shared))
        self.create(manifests.pod(f"{name}-build", labels=run, affinity=manifests.beside({"leads": name}), **shared))

    def local_claim(self, name, node):
        self.api.create(manifests.local_volume(name, node))
        self.create(manifests.claim(name, name))
        wait_for(
            lambda: self.api.get("PersistentVolumeClaim", name, self.namespace)["status"]["phase"] == "Bound", name
        )


def one(findings, detector, name):
    [found] = [each for each in findings if (each.detector, each.subject.name) == (detector, name)]
    return found


def set_up(stage):
    kubelet, deploy = stage.kubelet, lambda *args, **options: stage.create(manifests.deployment(*args, **options))
    for pool, size in {"edge": 1, "general": 3, "web": 3, "ci": 6, "tight": 1}.items():
        kubelet.add_pool(pool, size)
    kubelet.add_pool("serviced", 1, taints=[MAINTENANCE])
    general = {"nodeSelector": {"pool": "general"}}
    stage.control_plane.kubectl("cordon", "web-2", "web-3")
    stage.local_claim("workspace", "ci-3")

    deploy("down", nodeName="edge-1", tolerations=manifests.tolerate_down_node(1))
    wait_for(lambda: stage.running("down"), "the pinned pod")
    kubelet.node_down("edge-1")
    # The other storms need no time to begin, and would only load the machine meanwhile.
    wait_for(lambda: stage.api.get("Node", "edge-1")["spec"].get("taints"), "the node's taint", 120, interval=0.3)
    deploy("tainted", nodeName="serviced-1", tolerations=FOR_A_SECOND)
    deploy("expiring", nodeSelector={"pool": "serviced"}, tolerations=FOR_A_SECOND)
    deploy("oversized", nodeName="general-1", requests={"cpu": "64"})
    deploy("sysctl", securityContext={"sysctls": [{"name": "net.core.somaxconn", "value": "1"}]}, **general)
    deploy("hungry", annotations=behave(then="evicted", after=1), **general)
    deploy("descheduled", **general)
    stage.api.create(manifests.manifest("PriorityClass", "urgent", value=1000))
    deploy("humble", nodeSelector={"pool": "tight"}, requests={"cpu": "6"})
    deploy("restless", **general)

    cordoned = "select count(*) from nodes where unschedulable"
    wait_for(lambda: kubewake.open(stage.lake).sql(cordoned).item() == 2, "the cordons in the lake", interval=0.5)
    deploy("crowded", 6, nodeSelector={"pool": "web"}, requests={"cpu": "100m"})
    for number in range(5):
        stage.start_run(f"run-{number}", "workspace")

    deploy("rolling", 12, requests={"cpu": "100m"}, **general)
    # Three at a time are too few for a pile, wherever the scheduler puts them.
    stage.create(manifests.job("batch", 24, 3, annotations=behave(then="finished", after=1), **general))
    stage.control_plane.kubectl(
        "-n", stage.namespace, "set", "image", "deployment/rolling", "main=images.example/main:2"
    )


def meddle(stage, done):
    """Plays a descheduler, a stream of urgent jobs, and a controller that fights over a template."""
    for turn in range(1000):
        if done.wait(1):
            return
        with contextlib.suppress(ApiError):
            for name in stage.running("descheduled"):
                stage.api.evict(name, stage.namespace)
        if stage.running("humble"):
            needs = {"nodeSelector": {"pool": "tight"}, "requests": {"cpu": "6"}, "priorityClassName": "urgent"}
            stage.create(
                manifests.pod(f"urgent-{turn}", annotations=behave(then="finished"), restartPolicy="Never", **needs)
            )
        if turn < 12:
            change = {"spec": {"template": {"metadata": {"labels": {"turn": str(turn)}}}}}
            stage.api.patch("Deployment", "restless", stage.namespace, change)


@pytest.fixture(scope="module")
def stage(live, tmp_path_factory):
    folder, done = tmp_path_factory.mktemp("staged"), threading.Event()
    # A claim that is quicker than its volume is bound only at the next pass, by default 15 s later.
    servers = ControlPlane(node_grace_seconds=15, controller_flags=["--pvclaimbinder-sync-period=1s"])
    with servers as control_plane, Kubelet(control_plane, reject_every=1) as kubelet:
        stage = Stage(control_plane, kubelet, folder)
        flags = (
            "--lake",
            stage.lake,
            "--kubeconfig",
            control_plane.kubeconfig,
            "--heartbeat",
            "1s",
            "--interval",
            "1h",
        )
        recorder = start_kubewake("run", *flags, log=folder / "run.log")
        meddler = threading.Thread(target=meddle, args=(stage, done))
        try:
            wait_until_current(stage.lake, recorder)
            set_up(stage)
            meddler.start()
            with contextlib.suppress(AssertionError, TimeoutError):  # the test says what is missing
                wait_for(lambda: len(stage.replica_sets("restless")) >= 10, "the slowest storm", 60, interval=1)
                wait_for(lambda: set(alarms(stage.findings())) >= EXPECTED, "every finding", 240, interval=3)
            done.set()
            for name in ("tainted", "expiring", "oversized", "sysctl", "hungry"):  # they would only slow what follows
                stage.api.patch("Deployment", name, stage.namespace, {"spec": {"replicas": 0}})
            yield stage
        finally:
            done.set()
            if meddler.ident:
                meddler.join()
            recorder.kill()


@pytest.fixture(scope="module")
def staged_findings(stage):
    """From before any fix."""
    return stage.findings()


def test_every_staged_cause_is_named_once_and_healthy_churn_is_not(staged_findings):
    assert sorted(alarms(staged_findings)) == sorted(EXPECTED)


def test_one_snapshot_names_every_storm_that_leaves_pods_behind(stage, tmp_path):
    in_process("snapshot", "--lake", tmp_path, "--kubeconfig", stage.control_plane.kubeconfig)

    found = set(alarms(kubewake.open(tmp_path).detect(config=stage.config)))

    # Where every pod has gone, Events prove the storm and not always its cause.
    assert found <= EXPECTED | {("storm", name, "unknown") for name in ("tainted", "expiring")}
    assert {name for _, name, _ in found} >= {"down", "oversized", "sysctl", "hungry", "restless", *PILES}


def test_the_fix_for_a_pinned_storm_ends_it_clears_the_pile_and_leaves_one_pod_waiting(stage, staged_findings):
    storm = one(staged_findings, "storm", "down")
    assert storm.caused_by == one(staged_findings, "node_failure", "edge-1").id

    *repairs, start_again = storm.fix
    stage.paste(repairs)
    wait_for(lambda: one(stage.findings(), "storm", "down").ended_at, "the end of the storm", 120, interval=2)
    stage.paste([repairs[-1], start_again])  # a pod may have been on its way when the pile was cleared

    def nodes_of_its_pods():
        return [pod["spec"].get("nodeName") for pod in stage.api.list("Pod", stage.namespace, labelSelector="app=down")]

    wait_for(lambda: nodes_of_its_pods() == [None], "one waiting pod", 120)
    assert one(stage.findings(), "storm", "down").id == storm.id


def test_the_fixes_for_both_piles_end_them(stage, staged_findings):
    stage.paste(one(staged_findings, "skew", "crowded").fix)
    stage.api.delete("Pod", None, stage.namespace, labelSelector="tekton.dev/pipelineRun")
    for number in range(5):
        stage.local_claim(f"own-{number}", f"ci-{number + 1}")
        stage.start_run(f"rerun-{number}", f"own-{number}")

    placed = "select count(node) from pods where workload_name like 'rerun-%'"
    wait_for(lambda: kubewake.open(stage.lake).sql(placed).item() == 10, "the reruns", 120, interval=2)

    def piles_have_ended():
        findings = stage.findings()
        return all(one(findings, "skew", name).ended_at for name in PILES)

    wait_for(piles_have_ended, "the end of the piles", 120, interval=2)
