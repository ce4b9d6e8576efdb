"""Field managers, fingerprints and audit users: what they tell, and what they must not."""

import json
from datetime import timedelta

import msgspec
import pytest

import kubewake
from kubewake.ingest.importers.run import import_paths
from kubewake.ingest.kube.replies import decode_frames, decode_page
from kubewake.lake.retention import Retention
from kubewake.lake.upkeep import run_upkeep
from kubewake.model import wire
from kubewake.model.errors import InputError
from kubewake.model.fingerprint_key import KEY_VARIABLE, fingerprint_key
from kubewake.model.kinds import KINDS
from kubewake.model.observation import decode_object, observe
from kubewake.model.pod_rows import EncodedPod
from kubewake.model.provenance import provenance_of
from kubewake.model.rows import observation_row
from kubewake.model.tables import TABLES
from kubewake.model.times import now
from tests.harness import manifests
from tests.lake.make_format_2 import deployment, watched
from tests.story import stamp, write

MAIN = "spec.template.spec.containers[main]"
ENV = f"{MAIN}.env[DB_PASSWORD]"


@pytest.fixture
def use_key(monkeypatch):
    def use(key):
        monkeypatch.setenv(KEY_VARIABLE, key)
        fingerprint_key.cache_clear()

    yield use
    fingerprint_key.cache_clear()


def test_managers_keep_their_paths_through_a_list_a_watch_and_kafka():
    obj = deployment(1, "hunter2")
    seen = watched(obj)
    page = decode_page(KINDS["Deployment"], json.dumps({"metadata": {}, "items": [obj]}).encode())

    assert [(each.manager, each.operation, each.subresource, each.paths) for each in seen.provenance.managers] == [
        ("helm", "Apply", None, (ENV, f"{ENV}.name", f"{ENV}.value", f"{MAIN}.image")),
        ("kubectl", "Update", "scale", ("spec.replicas",)),
    ]
    assert wire.decode(wire.encode(seen)).provenance == page.provenance["shop"] == seen.provenance
    assert b"hunter2" not in wire.encode(seen)


def test_a_watched_pods_next_version_keeps_its_provenance_until_the_spec_or_a_manager_changes():
    pod, entry = manifests.pod("a"), {"manager": "ci", "fieldsV1": {"f:spec": {"f:containers": {}}}}
    pod["metadata"] |= {"uid": "next-version", "managedFields": [entry]}

    def decoded():
        [frame], _ = decode_frames(KINDS["Pod"], msgspec.json.encode({"type": "MODIFIED", "object": pod}) + b"\n")
        return frame

    first = decoded()
    pod["status"] = {"phase": "Running"}
    running = decoded()
    assert (running.object.status_summary.phase, running.provenance) == ("Running", first.provenance)
    entry["manager"] = "kubectl-edit"
    assert decoded().provenance.managers[0].manager == "kubectl-edit"
    pod["spec"]["containers"][0]["args"] = ["other"]
    assert decoded().provenance.fingerprints != first.provenance.fingerprints


def stored_from_one_watch(pods):
    """Each pod's frame, row and message. The last two must be those of the same pod decoded alone."""
    kind, at, texts = KINDS["Pod"], now(), list(map(msgspec.json.encode, pods))

    def stored(obj, provenance):
        seen = observe(kind, obj, cluster="c", origin="watch", observed_at=at, provenance=provenance)
        return observation_row(seen), wire.encode(seen)

    frames, _ = decode_frames(kind, b"".join(b'{"type":"MODIFIED","object":%s}\n' % text for text in texts))
    for frame, text in zip(frames, texts, strict=True):
        obj = decode_object(kind, text)
        assert isinstance(frame.object, EncodedPod)
        from_watch = stored(frame.object, frame.provenance)
        assert from_watch == stored(obj, provenance_of(obj, text))
        yield frame, *from_watch


def test_a_watched_pods_versions_are_stored_as_if_each_were_decoded_alone():
    pod = manifests.pod("a")
    pod["metadata"] |= {"uid": "versions", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    bound = pod | {"spec": pod["spec"] | {"nodeName": "n1"}}
    deleted = bound | {"metadata": pod["metadata"] | {"deletionTimestamp": "2026-01-01T00:09:00Z"}}
    ended = {"terminated": {"exitCode": 1, "message": "hunter2", "finishedAt": "2026-01-01T00:05:00Z"}}
    failed = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": ended}]}
    pending, evicted = {"phase": "Pending"}, failed | {"reason": "Evicted"}
    versions = [(pod, None), (pod, {}), (pod, pending), (bound, pending), (bound, failed), (deleted, failed)]
    versions += [(bound, evicted), (deleted, evicted)]

    found = list(stored_from_one_watch([pod, *(each | {"status": status} for each, status in versions)]))

    rows = [dict(zip(TABLES["pods"], row, strict=True)) for _, row, _ in found]
    assert [row["pinned"] for row in rows[3:5]] == [False, True]
    assert [row["finished_at"].minute for row in rows[5:]] == [5, 5, 5, 9]
    assert "hunter2" not in repr(found)


def test_watched_pods_of_one_template_are_stored_as_if_each_were_decoded_alone():
    pod = manifests.pod("a", requests={"cpu": "1"})
    pod["spec"]["containers"][0]["args"] = ["hunter2"]
    entry = {"manager": "ci", "fieldsV1": {"f:spec": {"f:containers": {}, "f:hunter2": {}}}}
    pod["metadata"] |= {"uid": "u", "resourceVersion": "1", "managedFields": [entry]}
    one, other = ({"name": f"kube-api-access-{letters}"} for letters in ("b2c4d", "x5z6w"))
    term = {"labelSelector": {"matchLabels": one | {"nodeName": "n1"}}, "topologyKey": "zone"}
    specs = [
        {},
        {"volumes": [one], "nodeName": "n1"},
        {"volumes": [other], "nodeName": "n2"},
        {"volumes": [one, other]},
        {
            "volumes": [one],
            "serviceAccountName": "100%(node)s",
            "containers": [{"image": "a-b2c4d", "args": ["-b2c4d"]}],
        },
        {"nodeSelector": {"nodeName": "n1"}},
        {"nodeSelector": {"nodeName": "n1"}, "nodeName": "n2"},
        {"nodeSelector": {"pool": "a"}},
        {"nodeSelector": {"pool": "a", "nodeName": "n1"}},
        {"nodeName": "n2", "nodeSelector": {"pool": "a", "nodeName": "n1"}},
        {"nodeName": "N_1"},
        {"containers": None, "restartPolicy": None, "priority": 1},
        {"containers": None, "restartPolicy": None, "priority": 1, "nodeName": "n1"},
        {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
    ]
    specs.append(specs[-1] | {"nodeName": "n1"})
    for frame, *stored in stored_from_one_watch([pod | {"spec": pod["spec"] | spec} for spec in specs]):
        assert frame.provenance.managers[0].paths == ("spec.containers",)
        assert "hunter2" not in repr(stored)


def test_a_path_holds_no_value_that_redaction_removes():
    obj = deployment(1, "p")
    containers = {'k:{"name":"main"}': {"f:args": {'v:"hunter2"': {}}, "f:env": {'k:{"value":"hunter2"}': {}}}}
    obj["metadata"]["managedFields"][0]["fieldsV1"] = {
        "f:metadata": {"f:annotations": {"f:hunter2": {}}, "f:labels": {"f:app": {}}},
        "f:spec": {"f:hunter2": {}, "f:template": {"f:spec": {"f:containers": containers}}},
    }

    assert watched(obj).provenance.managers[0].paths == ("metadata.labels[app]", f"{MAIN}.args", f"{MAIN}.env")


def test_malformed_managed_fields_cost_neither_the_object_nor_its_fingerprints():
    obj = deployment(1, "p")
    obj["metadata"]["managedFields"][0]["fieldsV1"] = ["nonsense"]
    found = watched(obj).provenance

    assert (found.managers, len(found.fingerprints.values)) == (None, 2)


def test_a_controllers_pod_has_provenance_once_someone_else_writes_to_it():
    pod = manifests.pod("p", owner=deployment(1, "p"))
    entries = [{"manager": name, "fieldsV1": {"f:metadata": {"f:labels": {"f:a": {}}}}} for name in ("kcm", "kubectl")]
    pod["metadata"]["managedFields"] = [entries[0], {"manager": "kubelet", "subresource": "status"}]
    assert watched(pod).provenance is None

    pod["metadata"]["managedFields"].append(entries[1])
    assert [each.manager for each in watched(pod).provenance.managers] == ["kcm", "kubectl"]


def test_only_the_changed_value_gets_another_fingerprint():
    first, second = (watched(deployment(1, value)).provenance.fingerprints.values for value in "ab")

    assert {path: first[path] == second[path] for path in first} == {f"{MAIN}.args": True, f"{ENV}.value": False}


def test_a_version_that_is_stored_with_two_keys_is_one_version_and_keeps_both(store, use_key):
    for key in ("a" * 16, "b" * 16, "a" * 16):
        use_key(key)
        write(store, [watched(deployment(1, "p"))])
    run_upkeep(store, Retention(), everything=True, grace=timedelta(0))
    lake = kubewake.open(store.root)
    first, second = map(json.loads, lake.sql("select fingerprints from _raw_workloads")["fingerprints"])

    assert len(lake.sql("from workload_versions")) == 1
    assert first["keyId"] != second["keyId"]
    assert set(first["values"].values()).isdisjoint(second["values"].values())


def test_the_default_key_is_private_and_outlasts_a_restart_and_a_short_one_is_refused(tmp_path, monkeypatch, use_key):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    use_key("")
    first = fingerprint_key()
    use_key("")

    assert fingerprint_key() == first
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "kubewake").iterdir()] == [0o600]
    use_key("short")
    with pytest.raises(InputError, match=KEY_VARIABLE):
        fingerprint_key()


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("kubectl set env deploy/shop PASSWORD=hunter2 --record", "kubectl set env deploy/shop ..."),
        ("kubectl --token hunter2 apply", "kubectl ..."),
        ("kubectl patch deploy shop -p hunter2", "kubectl patch deploy shop ..."),
        ("Release 2.1 - faster start-up", "Release 2.1 - faster start-up"),
    ],
)
def test_a_change_cause_loses_a_command_lines_arguments(written, kept):
    obj = deployment(1, "p")
    obj["metadata"]["annotations"] = {"kubernetes.io/change-cause": written}
    stored = json.loads(wire.encode(wire.decode(wire.encode(watched(obj)))))["observation"]["object"]

    assert stored["metadata"]["annotations"] == {"kubernetes.io/change-cause": kept}


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ('{"proxyMetadata": {"TOKEN": "hunter2"}, "statusPort": 8080}', ["statusPort: 8080"]),
        ("concurrency: 2\nstatusPort: 8080\n", ["statusPort: 8080"]),
        ("proxyMetadata:\n  TOKEN: hunter2\n", []),
    ],
)
def test_a_sidecars_settings_keep_only_the_status_port(written, kept):
    obj = deployment(1, "p")
    obj["metadata"]["annotations"] = {"proxy.istio.io/config": written}
    stored = json.loads(wire.encode(wire.decode(wire.encode(watched(obj)))))["observation"]["object"]

    assert list(stored["metadata"].get("annotations", {}).values()) == kept


def test_an_audit_log_gives_each_version_and_the_removal_its_own_user(store, tmp_path):
    def entry(t, verb, user, **fields):
        target = {"resource": "deployments", "apiGroup": "apps", "namespace": "a", "name": "shop"}
        common = {"kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": user, "stage": "ResponseComplete"}
        own = {"stageTimestamp": stamp(t), "verb": verb, "user": {"username": user}, "objectRef": target}
        return json.dumps(common | own | fields) + "\n"

    (tmp_path / "audit.log").write_text(
        entry(1, "patch", "editor", responseStatus={"code": 200}, responseObject=deployment(1, "p"))
        + entry(2, "delete", "remover", responseStatus={"code": 200, "details": {"uid": "shop"}})
    )
    import_paths([tmp_path / "audit.log"], store)
    query = "select deleted, audit_user, managers ->> '$[0].manager' from _raw_workloads order by all"

    assert kubewake.open(store.root).sql(query).rows() == [(False, "editor", "helm"), (True, "remover", "helm")]
