"""The readers against what a real kubectl prints, and a real API server logs."""

import pytest

from tests.harness import ApiError, manifests, wait_for
from tests.importers.samples import objects_in

NOWHERE = {"nodeSelector": {"pool": "none-for-importers"}}


@pytest.fixture(scope="module")
def staged(control_plane):
    """A namespace in which each kind of workload has a pod that cannot be scheduled."""
    api, name = control_plane.api, control_plane.namespace()
    for build in (manifests.deployment, manifests.stateful_set, manifests.job):
        api.create(build(build.__name__.replace("_", "-"), **NOWHERE), name)

    def refused():
        return {each["involvedObject"]["name"] for each in api.list("Event", name) if each["type"] == "Warning"}

    wait_for(lambda: len(refused()) == 3, "three pods to be refused")
    yield name
    api.delete("Namespace", name)


def gist(text, namespace):
    return {
        (each["involvedObject"]["kind"], each["involvedObject"]["name"], each["reason"], each["message"].strip())
        for each in objects_in(text, namespace=namespace)
        if each["kind"] == "Event" and each["metadata"]["namespace"] == namespace
    }


@pytest.mark.parametrize(
    "command",
    [
        "get events",
        "get events -o wide",
        "get events.events.k8s.io -o yaml",
        "events",
        "describe pods,deployments,replicasets,statefulsets,jobs",
        "cluster-info dump",
    ],
)
def test_each_printout_gives_the_events_that_json_does(control_plane, staged, command):
    def events(arguments):
        return gist(control_plane.kubectl("-n", staged, *arguments.split()), staged)

    # Other tests add nodes, which makes the scheduler speak again.
    before, printed, after = events("get events -o json"), events(command), events("get events -o json")
    assert {kind for kind, *_ in printed} == {"Pod", "Deployment", "ReplicaSet", "StatefulSet", "Job"}
    assert before <= printed <= after


def test_the_audit_log_shows_each_pod_and_a_refusal_that_no_event_does(control_plane, staged, lake):
    with pytest.raises(ApiError, match="must be less than or equal"):
        control_plane.api.create(manifests.pod("greedy", requests={"cpu": "2"}, limits={"cpu": "1"}), staged)
    log = control_plane.folder / "audit.ndjson"
    wait_for(lambda: b'Pod \\"greedy\\" is invalid' in log.read_bytes(), "the refusal to be logged")
    lake.load(log.read_bytes())
    pods = {uid for namespace, uid in lake.rows("pods", "namespace", "uid") if namespace == staged}
    assert pods == {each["metadata"]["uid"] for each in control_plane.api.list("Pod", staged)}
    assert (staged, "FailedCreate", "greedy") in lake.rows("events", "namespace", "reason", "object_name")
