"""Links through a drain, a deletion and the controller manager, each beside a finding that only coincides."""

import pytest

from kubewake.testing.manifests import manifest
from tests.detectors.serving import edit, workload
from tests.detectors.test_control_plane import renew
from tests.detectors.test_disruption import budget, pod_on
from tests.detectors.test_stuck_deletion import PROTECTION, create, pod_of, request_deletion
from tests.story import Story, stamp

END, STOPPED = 2400, 900
MANAGER = "Component/kube-controller-manager"


def crashing(story, app):
    pod = pod_on(story, "n1", app)
    for restarts, t in enumerate(range(-500, END, 300), start=3):
        last = {"exitCode": 1, "reason": "Error", "startedAt": stamp(t - 2), "finishedAt": stamp(t)}
        story.container(t, pod, {"waiting": {"reason": "CrashLoopBackOff"}}, restarts=restarts, last=last)


def drains(story):
    for app, needed in (("crashing", 1), ("stranded", 1), ("strict", 2)):
        story.cordon(0, story.node(f"drained-{app}"))
        pod_on(story, f"drained-{app}", app)
        budget(story, app, app, 1, needed, 2)
    crashing(story, "crashing")
    crashing(story, "strict")
    stranded = pod_on(story, "down", "stranded")
    stranded["status"]["conditions"] = [{"type": "Ready", "status": "False", "lastTransitionTime": stamp(-300)}]
    story.put(-300, stranded)


def deletions(story):
    for claim, node in (("on-down-node", "down"), ("on-live-node", "n1"), ("still-wanted", "down")):
        pod = pod_of(story, f"{claim}-user", node, claim)
        request_deletion(story, 0, create(story, "PersistentVolumeClaim", claim), PROTECTION)
        if claim != "still-wanted":
            request_deletion(story, 600, pod, grace=30)


def controllers(story):
    renew(story, "kube-controller-manager", range(STOPPED - 60, STOPPED + 1, 30))
    edit(story, STOPPED + 60, workload(story, "unobserved"), "metadata", generation=2)
    for name, t in (("stalled-before", 0), ("stalled-after", STOPPED - 20)):
        edit(story, t, workload(story, name, "StatefulSet", replicas=3), "status", updatedReplicas=1)
    for name, minute in (("missed-before", 1), ("missed-after", 20)):
        spec = {"schedule": f"{minute} * * * *", "timeZone": "Etc/UTC"}
        story.create(0, manifest("batch/v1", "CronJob", name, spec=spec, status={}))
    request_deletion(story, STOPPED + 60, create(story, "PersistentVolumeClaim", "unused"), PROTECTION)
    request_deletion(story, STOPPED + 60, create(story, "Service", "balanced"), "example.com/balancer")


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    story = Story()
    story.node("n1")
    story.node_down(-300, story.node("down"))
    for part in (drains, deletions, controllers):
        part(story)
    findings = story.watched(tmp_path_factory.mktemp("links"), END).detect()
    titles = {each.id: each.title.removeprefix("shop/") for each in findings}
    return {titles[each.id]: titles.get(each.caused_by) for each in findings}


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        ("PodDisruptionBudget/crashing", "Deployment/crashing"),
        ("PodDisruptionBudget/stranded", "Node/down"),
        ("PodDisruptionBudget/strict", None),
        ("PersistentVolumeClaim/on-down-node", "Node/down"),
        ("PersistentVolumeClaim/still-wanted", None),
        ("PersistentVolumeClaim/on-live-node", "Deployment/on-live-node-user"),
        ("Deployment/on-live-node-user", None),
        ("StatefulSet/stalled-after", MANAGER),
        ("StatefulSet/stalled-before", None),
        ("CronJob/missed-after", MANAGER),
        ("CronJob/missed-before", None),
        ("Service/balanced", None),
    ],
)
def test_a_finding_folds_only_under_what_holds_it_up(causes, effect, cause):
    assert causes[effect] == cause


def test_what_only_repeats_its_cause_is_no_finding(causes):
    assert not {"Deployment/unobserved", "PersistentVolumeClaim/unused", "Deployment/on-down-node-user"} & set(causes)
