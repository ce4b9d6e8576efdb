"""What counts as a change, and who made it."""

import copy
import json
import shutil

import duckdb
import msgspec
import polars as pl
import pytest

import kubewake
from kubewake.analytics.history.changes import template_changes
from kubewake.analytics.history.shards import shards
from kubewake.analytics.history.window import open_window
from kubewake.lake.catalog import refresh_catalog
from kubewake.model.fingerprints import Fingerprints
from kubewake.model.provenance import Provenance
from kubewake.testing.manifests import manifest
from tests.harness.cli import in_process
from tests.story import DAY, MIDNIGHT, Story, at, lake_of

APP = "spec.template.spec.containers[app]"
SECRET = "correct-horse-battery"


def workload(story, name, kind="Deployment", *, t=0, owner=None, password="old"):
    container = {"name": "app", "image": "app:1", "env": [{"name": "A"}, {"name": "PASSWORD", "value": password}]}
    spec = {"replicas": 2, "template": {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}, container]}}}
    return story.create(t, manifest("apps/v1", kind, name, owner=owner, spec=spec), by="helm"), container


def edits(frame, name):
    rows = frame.filter(name=name, action="changed").reverse().select("by", "changes").rows()
    return [(by, *each.values()) for by, fields in rows for each in fields]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    story = Story()
    web, app = workload(story, "web")
    first, _ = workload(story, "web-1", "ReplicaSet", owner=web)
    app["env"][1]["value"] = SECRET
    web["spec"]["template"]["spec"]["containers"].reverse()
    story.put(10, web, by="kubectl-set")
    web["metadata"]["annotations"] = {"kubernetes.io/change-cause": "rotate the password"}
    story.put(12, web, by="kubectl-annotate")
    workload(story, "web-2", "ReplicaSet", t=10, owner=web, password=SECRET)
    story.scale(11, first, 0)
    story.delete(15, story.pod(1, first, "n1"))
    web["status"] = {"readyReplicas": 2}
    story.put(20, web)
    story.scale(30, web, 5, by="kube-controller-manager")
    app["env"].append({"name": "B", "value": "b"})
    story.put(100, web, by="argocd-controller")

    database, app = workload(story, "db", "StatefulSet")
    app["image"] = "app:2"
    story.put(40, database, by="kubectl-edit")
    story.remove(50, database)

    ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}]
    service = story.create(0, manifest("v1", "Service", "front", spec={"ports": ports}), by="helm")
    ports[0]["targetPort"] = "web"
    story.put(60, service, by="flux")
    story.remove(65, service)

    node = story.node("n1", labels={"disk": "ssd"})
    story.node_down(20, node)
    node["spec"]["taints"].append({"key": "gpu", "effect": "NoSchedule"})
    story.put(70, node, by="kubectl-taint")
    del node["metadata"]["labels"]["disk"]
    story.put(80, node, by="kubectl-label")

    namespace = story.create(0, manifest("v1", "Namespace", "preview"))
    account = story.create(0, manifest("v1", "ServiceAccount", "robot"), "preview")
    namespace["metadata"]["deletionTimestamp"] = story.stamp(90)
    story.put(90, namespace)
    story.remove(91, account)
    story.remove(95, namespace)
    return story.watched(tmp_path_factory.mktemp("lake"), 200)


@pytest.fixture(scope="module")
def changes(lake):
    return lake.changes()


def test_an_edit_is_one_line_with_the_manager_of_its_field(changes):
    assert edits(changes, "web") == [
        ("kubectl-set", f"{APP}.env[PASSWORD].value", "(hidden)", "(hidden, changed)"),
        ("argocd-controller", f"{APP}.env[B]", None, '{"name":"B"}'),
    ]
    assert edits(changes, "db") == [("kubectl-edit", f"{APP}.image", "app:1", "app:2")]
    assert edits(changes, "front") == [("flux", "spec.ports[http].targetPort", "8080", "web")]
    assert SECRET not in changes.write_json()


def test_a_change_cause_belongs_only_to_the_edit_that_it_came_with(changes):
    assert changes.filter(name="web")["note"].to_list() == [None, "rotate the password", None]


def test_a_node_shows_what_people_set_and_a_removed_label_has_no_manager(changes):
    assert edits(changes, "n1") == [
        ("kubectl-taint", "spec.taints[gpu:NoSchedule]", None, '{"key":"gpu","effect":"NoSchedule"}'),
        (None, "metadata.labels[disk]", "ssd", None),
    ]


def test_what_controllers_carry_out_is_left_out(changes):
    assert {"Pod", "ReplicaSet"}.isdisjoint(changes["kind"])
    assert changes.filter(action="deleted").select("name", "at", "by").rows() == [
        ("preview", at(90), None),
        ("front", at(65), None),
        ("db", at(50), None),
    ]
    assert changes.filter(action="created", name="web")["by"].to_list() == ["helm"]


def test_the_view_has_the_same_changes_through_the_catalog(lake, changes):
    refresh_catalog(lake._store)
    with duckdb.connect(f"{lake.path}/kubewake.duckdb", read_only=True) as connection:
        rows = connection.sql("select name, action from changes").fetchall()
    assert sorted(rows) == sorted(changes.select("name", "action").rows())


def test_the_command_selects_by_subject_writer_and_time(lake):
    def names(*arguments):
        found = json.loads(in_process("changes", *arguments, "--lake", lake.path, "--format", "json").stdout)
        return [(each["name"], each["action"]) for each in found]

    assert names("sts/db", "-n", "shop", "--until", "2025-03-10T12:00:45Z") == [("db", "changed"), ("db", "created")]
    assert names("--by", "KUBECTL", "--since", "2025-03-10T12:00:30Z") == [("n1", "changed"), ("db", "changed")]
    table = in_process("changes", "shop/front", "--lake", lake.path).stdout
    assert "spec.ports[http].targetPort: 8080 → web" in table
    assert "by flux" in table


def test_a_namespaces_timeline_has_edits_and_deletions_of_every_kind(lake):
    lines = lake.timeline("namespace/shop", fold=False).select("object", "what", "detail").rows()
    assert ("StatefulSet/db", "Changed", f"{APP}.image: app:1 → app:2, by kubectl-edit") in lines
    assert ("Service/front", "Removed", "") in lines
    assert [line for line in lines if line[:2] == ("Deployment/web", "Created")] == [
        ("Deployment/web", "Created", "by helm")
    ]


def test_two_replica_sets_are_compared_by_their_templates(lake):
    uids = lake.sql("select uid from workloads where kind = 'ReplicaSet' order by name")["uid"]
    with open_window(shards(lake._store, lake._extents()[0])[0]) as window:
        assert [each.field for each in template_changes(window, "shop", *uids)] == [f"{APP}.env[PASSWORD].value"]


def test_only_the_cluster_makes_changes_and_not_the_way_it_was_recorded(tmp_path):
    story = Story()
    names = ("rekeyed", "upgraded", "relisted", "audited")
    rekeyed, upgraded, relisted, audited = (workload(story, name, t=-900)[0] for name in names)
    story.put(10, rekeyed)
    upgraded["spec"]["revisionHistoryLimit"] = 10
    story.put(10, upgraded)
    story.scale(20, relisted, 3, by="kubectl")
    story.remove(30, audited)
    seen = {(each.object.metadata.name, each.changed_at > at(0)): each for each in story.observations()}
    other_key = Fingerprints("other", {f"{APP}.env[PASSWORD].value": "0123456789abcdef"})
    seen["rekeyed", True].provenance.fingerprints = other_key
    seen["upgraded", False].provenance = None
    seen["relisted", True].origin, seen["relisted", True].observed_at = "list", at(50)
    seen["audited", True].provenance = Provenance(audit_user="alice")
    repeated = copy.deepcopy(seen["audited", True])
    repeated.provenance, repeated.observed_at = Provenance(audit_user="aaron"), at(31)
    marks = [msgspec.structs.replace(mark, since=at(0)) for mark in story.heartbeats(60) if mark.until > at(0)]
    found = lake_of(tmp_path, [*seen.values(), *seen.values(), repeated, *marks]).changes()
    assert found.select("name", "action", "by", "at", "across_gap").rows() == [
        ("audited", "deleted", "alice", at(30), False),
        ("relisted", "changed", "kubectl", at(20), True),
    ]


def test_a_change_near_midnight_is_listed_once(tmp_path):
    story = Story()
    web, _ = workload(story, "web", t=MIDNIGHT - 120)
    story.scale(MIDNIGHT - 60, web, 3, by="kubectl")
    story.scale(MIDNIGHT + 60, web, 4, by="kubectl")
    found = story.watched(tmp_path, MIDNIGHT + DAY / 2).changes()
    assert found["at"].to_list() == [at(MIDNIGHT + 60), at(MIDNIGHT - 60), at(MIDNIGHT - 120)]


def test_files_without_the_summaries_of_specs_give_the_same_changes(lake, changes, tmp_path):
    copy_of_lake = shutil.copytree(lake.path, tmp_path / "lake")
    for file in copy_of_lake.glob("*/cluster=*/day=*/*.parquet"):
        rows = pl.read_parquet(file, hive_partitioning=False)
        rows.drop("spec_hash", "change_cause", "ports", strict=False).write_parquet(file)

    assert len(changes) > 10
    assert kubewake.open(copy_of_lake).changes().equals(changes)
