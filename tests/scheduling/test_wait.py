"""`kubewake wait` against a real control plane. It is this module's own, since one test restarts its API server."""

import csv
import io
import json

import pytest

from tests.harness import ControlPlane, Kubelet, in_process, manifests, wait_for
from tests.harness.kubelet import behave
from tests.harness.manifests import manifest

GPU = {"nvidia.com/gpu": "1"}


@pytest.fixture(scope="module")
def cluster(live):
    with ControlPlane(controllers=False, node_grace_seconds=60) as started:
        yield started


@pytest.fixture(scope="module")
def nodes(cluster):
    with Kubelet(cluster) as kubelet:
        kubelet.add_pool("general", 2)
        kubelet.add_pool("gpu", 1, allocatable=GPU)
        yield kubelet


class Runner:
    """A CI runner with a namespace of its own."""

    def __init__(self, cluster, service):
        self.cluster, self.api, self.service = cluster, cluster.api, service
        self.namespace = cluster.namespace()

    def create(self, name="job", **pod_options):
        return self.api.create(manifests.pod(name, **pod_options), self.namespace)

    def wait(self, *options, status, kubeconfig=None):
        return json.loads(in_process(*self._command(options, kubeconfig), "--format=json", status=status).stdout)

    def start_waiting(self, *options, kubeconfig=None):
        return self.service(*self._command(options, kubeconfig))

    def may_read_only(self, *resources, verbs=("get", "list", "watch")):
        """The kubeconfig of an account that has these rights, in this namespace alone."""
        rules = [{"apiGroups": [""], "resources": resources, "verbs": verbs}]
        self.api.create(manifest("Role", "runner", rules=rules), self.namespace)
        self.cluster.bind_role("default", self.namespace, "runner")
        return self.cluster.service_account_kubeconfig("default", self.namespace)

    def autoscaler_says(self, pod, reason, message):
        about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        fields = {"involvedObject": about, "reason": reason, "message": message}
        name = f"{about['name']}-{reason.lower()}"
        self.api.create(manifest("Event", name, source={"component": "cluster-autoscaler"}, **fields), self.namespace)

    def _command(self, options, kubeconfig):
        # With no grace, a verdict of blocked would end the wait at once.
        access = f"--kubeconfig={kubeconfig or self.cluster.kubeconfig}"
        return "wait", f"{self.namespace}/job", access, "--grace=0", "--timeout=90s", *options


@pytest.fixture
def runner(cluster, nodes, service):
    runner = Runner(cluster, service)
    yield runner
    cluster.api.delete("Pod", None, runner.namespace, grace=0)
    cluster.api.delete("Event", None, runner.namespace)


def test_a_queued_gpu_pod_is_waited_for_through_a_restart_of_the_api_server(runner, cluster, nodes):
    runner.create("holder", limits=GPU)
    wait_for(lambda: runner.api.get("Pod", "holder", runner.namespace)["status"]["phase"] == "Running", "the holder")
    runner.create(limits=GPU)
    waiting = runner.start_waiting()
    waiting.wait_for_output("transient (insufficient_resources)")

    cluster.kill_api_server()
    waiting.wait_for_output("depends (api_unavailable)")
    cluster.start_api_server()
    assert waiting.running
    nodes.finish("holder", runner.namespace)

    assert waiting.wait(90) == 0
    assert "It has started on gpu-1." in waiting.output()


def test_a_selector_typo_fails_the_wait_and_names_the_label_that_was_meant(runner):
    runner.create(nodeSelector={"pool": "genral"})
    result = runner.wait(status=1)
    assert (result["result"], result["cause"], result["outlook"]) == ("failed", "selector_matches_no_node", "blocked")
    assert "pool=general" in result["summary"]


def test_an_oversized_request_fails_the_wait_though_the_scheduler_words_it_like_a_queue(runner):
    runner.create(limits={"nvidia.com/gpu": "4"})
    result = runner.wait(status=1)
    assert result["cause"] == "never_fits"
    assert "gpu-1, has 1 nvidia.com/gpu" in result["summary"]


def test_a_missing_affinity_target_fails_the_wait(runner):
    runner.create(affinity=manifests.beside({"app": "cache"}))
    assert runner.wait(status=1)["cause"] == "affinity_target_missing"


def test_a_dead_end_that_is_put_right_within_the_grace_period_does_not_fail_the_wait(runner, nodes):
    runner.create(nodeSelector={"pool": "late"})
    waiting = runner.start_waiting("--grace=80s")
    waiting.wait_for_output("blocked (selector_matches_no_node)")
    nodes.add_pool("late", 1)
    assert waiting.wait(60) == 0


def test_without_permission_to_read_nodes_or_to_watch_it_keeps_waiting_and_sees_the_start(runner, nodes):
    runner.create(nodeSelector={"pool": "unseen"})
    waiting = runner.start_waiting(kubeconfig=runner.may_read_only("pods", "events", verbs=["get", "list"]))
    waiting.wait_for_output("depends (selector_matches_no_node)")
    assert "Without permission to read nodes" in waiting.output()
    nodes.add_pool("unseen", 1)
    assert waiting.wait(60) == 0


def test_a_pool_at_zero_is_waited_for_until_the_autoscaler_itself_declines(runner):
    runner.autoscaler_says(runner.create("earlier"), "TriggeredScaleUp", "pod triggered scale-up: [{a 0->1 (max: 3)}]")
    pod = runner.create(nodeSelector={"pool": "scaled-to-zero"})
    waiting = runner.start_waiting()
    waiting.wait_for_output("depends (selector_matches_no_node)")

    declined = "pod didn't trigger scale-up: 2 node(s) didn't match Pod's node affinity/selector"
    runner.autoscaler_says(pod, "NotTriggerScaleUp", declined)
    assert waiting.wait(60) == 1
    assert "The autoscaler declined" in waiting.output()


def test_the_timeout_exits_3_with_the_last_hint(runner):
    runner.create(annotations=behave("mount_failed"))
    wait_for(lambda: runner.api.list("Event", runner.namespace, fieldSelector="reason=FailedMount"), "the failure")
    result = runner.wait("--timeout=4s", status=3)
    assert (result["result"], result["cause"]) == ("timeout", "mount_failed")


def test_a_pod_that_has_failed_exits_1_with_the_meaning_of_its_exit_code(runner, cluster):
    runner.create(restartPolicy="Never", annotations=behave("crashed", exit_code=127))
    access = f"--kubeconfig={cluster.write_kubeconfig(namespace=runner.namespace)}"
    (row,) = csv.DictReader(io.StringIO(in_process("wait", "job", access, "--format=csv", status=1).stdout))
    assert (row["namespace"], row["cause"]) == (runner.namespace, "exited")
    assert "command was not found" in row["summary"]


def test_a_pod_may_appear_late_and_its_deletion_ends_the_wait(runner):
    waiting = runner.start_waiting("--grace=80s")
    waiting.wait_for_output("there is no pod")
    runner.create(schedulingGates=[{"name": "example.com/quota"}])
    waiting.wait_for_output("depends (scheduling_gate)")
    runner.api.delete("Pod", "job", runner.namespace)
    assert waiting.wait() == 1
    assert "deleted" in waiting.output()


def test_a_pod_that_never_appears_is_bad_input(runner, cluster):
    done = in_process("wait", "nowhere/job", f"--kubeconfig={cluster.kubeconfig}", "--grace=0", status=2)
    assert done.stderr == "kubewake: there is no pod nowhere/job\n"
