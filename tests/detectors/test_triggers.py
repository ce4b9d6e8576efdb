"""Which change a finding blames, and how it says to undo it."""

import copy
from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest

import kubewake
from kubewake import Finding
from kubewake.analytics.engine import triggers
from kubewake.analytics.engine.stored import store_findings
from kubewake.lake.extent import read_extent
from kubewake.lake.layout import checkpoint_days
from kubewake.lake.store import open_store
from kubewake.testing.manifests import manifest, template
from tests.story import HOUR, Story, at

END = HOUR + 900
REVISION = "deployment.kubernetes.io/revision"
RELEASE = {"meta.helm.sh/release-name": "store", "meta.helm.sh/release-namespace": "releases"}
IMAGE = "spec.template.spec.containers[main].image"


class Workload:
    """A Deployment with one pod, which has run since time 0."""

    def __init__(self, story, name, annotations=None):
        self.story, self.name, self.revisions = story, name, 0
        spec = {"replicas": 1, "template": template(name)}
        self.deployment = story.create(0, manifest("apps/v1", "Deployment", name, annotations=annotations, spec=spec))
        self._roll_out(0)

    def _roll_out(self, t):
        self.revisions += 1
        spec = copy.deepcopy(self.deployment["spec"])
        marks = {"annotations": {REVISION: str(self.revisions)}, "owner": self.deployment}
        name = f"{self.name}-{self.revisions}c9d8f6b5"
        spec["template"]["metadata"]["labels"]["pod-template-hash"] = name.rpartition("-")[2]
        self.replica_set = self.story.create(t, manifest("apps/v1", "ReplicaSet", name, spec=spec, **marks))
        self.pod = self.story.pod(t, self.replica_set, "n1")
        return self

    def edit(self, t, by, **container):
        self.deployment["spec"]["template"]["spec"]["containers"][0].update(container)
        self.story.put(t, self.deployment, by=by)
        return self._roll_out(t)

    def crash(self, t, reason="Error"):
        for restarts in range(1, (END - t) // 60):
            now = t + 60 * (restarts - 1)
            last = {"exitCode": 1, "reason": reason, "startedAt": self.story.stamp(now - 2)}
            last["finishedAt"] = self.story.stamp(now)
            self.story.container(
                now, self.pod, {"waiting": {"reason": "CrashLoopBackOff"}}, restarts=restarts, last=last
            )
        return self

    def refuse(self, t, why):
        message = f'pods "{self.name}" is forbidden: {why}'
        failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
        self.story.scale(t, self.deployment, 3, by="keda")
        self.replica_set["status"] = {"conditions": [failure | {"lastTransitionTime": self.story.stamp(t)}]}
        self.story.scale(t, self.replica_set, 3)


@pytest.fixture(scope="module")
def story():
    story = Story()
    story.node("n1")
    for by in ("helm", "argocd-controller", "kubectl-set", "terraform"):
        Workload(story, by, RELEASE if by == "helm" else None).edit(HOUR, by, image="bad:2").crash(HOUR + 2)
    Workload(story, "was-well").edit(HOUR - 120, "helm", image="good:2").crash(HOUR)
    Workload(story, "edited-later").crash(HOUR).edit(HOUR + 120, "helm", image="fix:2").crash(HOUR + 122)
    Workload(story, "harmless").edit(HOUR, "helm", resources={"requests": {"cpu": "1"}}).crash(HOUR + 2)
    Workload(story, "alike").crash(HOUR + 5).edit(HOUR, "helm", image="other:2").crash(HOUR + 2)
    Workload(story, "reverted").edit(HOUR, "kubectl", image="bad:2").crash(HOUR + 2).edit(END - 5, "kubectl", image="a")
    Workload(story, "slow-leak").edit(60, "kubectl", resources={"limits": {"memory": "64Mi"}}).crash(HOUR, "OOMKilled")

    elsewhere = Workload(story, "works-elsewhere").edit(HOUR, "kubectl", image="good:2").crash(HOUR + 2)
    story.pod(HOUR, elsewhere.replica_set, "n1")

    for name, lowered in (("lowered", True), ("outgrown", False)):
        quota = story.create(0, manifest("v1", "ResourceQuota", name, spec={"hard": {"pods": "9"}}), by="kubectl")
        quota["spec"]["hard"] |= {"pods": "1"} if lowered else {"secrets": "5"}
        story.put(60, quota, by="kubectl-edit")
        Workload(story, name).refuse(HOUR, f"exceeded quota: {name}, requested: pods=1, used: pods=1, limited: pods=1")
    return story


@pytest.fixture(scope="module")
def lake_path(tmp_path_factory):
    return tmp_path_factory.mktemp("triggers")


@pytest.fixture(scope="module")
def lake(story, lake_path):
    return story.watched(lake_path, END)


@pytest.fixture(scope="module")
def found(lake):
    return {each.subject.name: each for each in lake.detect() if each.detector != "skew"}


def undo(finding):
    return "".join(step for step in finding.fix if step.startswith("Go back"))


@pytest.mark.parametrize(
    ("by", "step"),
    [
        ("helm", "\nhelm -n releases rollback store"),
        ("argocd-controller", "in Git. Argo CD would undo an edit by hand"),
        ("terraform", "in its Terraform code, and apply that"),
        ("kubectl-set", "rollout undo deployment/kubectl-set --to-revision=1"),
    ],
)
def test_a_bad_revision_is_blamed_and_undone_by_the_means_that_made_it(found, by, step):
    finding = found[by]
    assert (finding.trigger.at, finding.trigger.by) == (at(HOUR), by)
    assert finding.trigger.changes == [(IMAGE, "images.example/main:1", "bad:2")]
    assert finding.summary.endswith("It began with revision 2. Revision 1 ran for 1h without a restart.")
    assert undo(finding).endswith(step)


@pytest.mark.parametrize("name", ["was-well", "edited-later", "harmless", "alike", "works-elsewhere", "outgrown"])
def test_a_change_that_no_mechanism_links_is_not_blamed(found, name):
    assert (found[name].trigger, undo(found[name])) == (None, "")


def test_a_lowered_bound_is_blamed_long_after_and_the_scale_up_is_not(found):
    assert found["slow-leak"].trigger.at == at(60)
    assert str(found["lowered"].trigger).startswith("kubectl-edit changed spec.hard[pods] from 9 to 1 on ")
    assert undo(found["lowered"]).endswith("""'--patch={"spec":{"hard":{"pods":"9"}}}'""")


def test_a_change_that_was_replaced_stays_the_trigger_with_no_step_to_undo_it(found):
    assert (found["reverted"].trigger.at, undo(found["reverted"])) == (at(HOUR), "")


def test_a_dump_compares_replica_sets(story, tmp_path):
    found = {each.subject.name: each for each in story.listed(tmp_path, END).detect() if each.detector != "skew"}
    trigger = found["kubectl-set"].trigger
    assert (trigger.at, trigger.by, trigger.changes[0].after) == (at(HOUR), None, "bad:2")
    assert found["alike"].trigger is found["harmless"].trigger is None


def test_a_trigger_survives_storage_and_stays_text(found):
    finding = found["helm"]
    stored = msgspec.json.decode(msgspec.json.encode(finding.to_dict()))
    assert Finding.from_dict(stored).trigger == finding.trigger
    del stored["trigger"]
    assert Finding.from_dict(stored).trigger is None
    hostile = replace(finding, trigger=replace(finding.trigger, by="<b>x\n"))
    assert "&lt;b&gt;x\\n changed image in container main" in hostile._repr_html_()


def test_stored_triggers_are_counted_by_manager_and_outlast_a_failed_search(lake, lake_path, found, monkeypatch):
    store_findings(open_store(str(lake_path)), [found["helm"]], at(END))
    rows = lake.query("rollouts_before_incidents").select("manager", "rollouts", "followed_by_incident").rows()
    assert rows[0] == ("helm", 5, 1)

    monkeypatch.setattr(triggers, "read_records", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="Triggers are missing"):
        again = lake.detect()
    assert {each.id for each in found.values()} <= {each.id for each in again}
    assert [each.trigger for each in again if each.trigger] == [found["helm"].trigger]


def test_a_follower_searches_again_only_while_a_finding_is_young_or_has_changed(lake_path, found):
    store, bare = open_store(str(lake_path)), replace(found["helm"], trigger=None)

    def trigger(stored, minutes):
        extent = replace(read_extent(store, "default"), end=bare.started_at + timedelta(minutes=minutes))
        return triggers.with_triggers(store, extent, [bare], [stored], watched_only=True)[0].trigger

    assert trigger(bare, 11) is None
    assert trigger(bare, 9) == trigger(replace(bare, cause="unknown"), 11) == found["helm"].trigger


def test_a_deletion_on_an_earlier_day_is_blamed(tmp_path):
    story, later = Story(), 15 * HOUR
    story.node("n1")
    story.remove(60, story.create(0, manifest("v1", "ServiceAccount", "relay")))
    missing = 'error looking up service account shop/relay: serviceaccount "relay" not found'
    Workload(story, "sender").refuse(later, missing)
    lake = story.watched(tmp_path, later + 600)
    kubewake.compact(tmp_path)
    assert len(checkpoint_days(open_store(str(tmp_path)), "default")) >= 1
    (finding,) = lake.detect(since=at(later - 60)).where(detector="rejected_create")
    assert (finding.trigger.at, str(finding.trigger)) == (at(60), "someone unknown deleted shop/ServiceAccount/relay")


@pytest.mark.parametrize(("created", "reverted"), [(5, 6), (1, 1.5)], ids=["later", "in the pod's second"])
def test_a_stateful_sets_bad_image_is_blamed_although_it_was_reverted_before_the_pull_failed(
    tmp_path, created, reverted
):
    story = Story()
    story.node("n1")
    owner = story.create(0, manifest("apps/v1", "StatefulSet", "db", spec={"replicas": 2, "template": template("db")}))
    container = owner["spec"]["template"]["spec"]["containers"][0]
    good = container["image"]
    story.pod(0, owner, "n1")
    replaced = story.pod(0, owner, "n1")
    container["image"] = "images.example/main:typo"
    story.put(HOUR, owner, by="kubectl-set")
    story.delete(HOUR + 1, replaced)
    stuck = story.pod(HOUR + created, owner, "n1", runs=False)
    container["image"] = good
    story.put(HOUR + reverted, owner, by="kubectl-rollout")
    story.container(HOUR + 9, stuck, {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}})

    [finding] = story.watched(tmp_path, END).detect().where(detector="container_failure")

    assert (finding.trigger.by, finding.trigger.changes[0].after) == ("kubectl-set", "images.example/main:typo")


def test_an_error_that_is_too_young_for_a_finding_has_its_trigger_already(lake):
    [young] = lake.detect(at=at(HOUR + 10)).where(subject=("Deployment", "kubectl-set")).watching

    assert young.trigger.by == "kubectl-set"
