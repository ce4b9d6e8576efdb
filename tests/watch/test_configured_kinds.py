"""Kinds that are named in the configuration."""

import pytest

from kubewake.model.errors import InputError
from kubewake.model.kinds import check_kind_name, is_kind
from kubewake.service.configured_kinds import configured_kinds
from tests.harness import manifests, wait_for
from tests.services.helpers import column, rows
from tests.watch.watching import Watching


def define(control_plane, kind, plural, group, scope="Namespaced"):
    definition = manifests.tekton_definition(kind)
    definition["metadata"]["name"] = f"{plural}.{group}"
    definition["spec"] |= {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}}
    control_plane.api.create(definition)
    wait_for(lambda: control_plane._serves(f"/apis/{group}/v1/{plural}"), plural)


def create(control_plane, kind, group, name, *flags):
    text = f"""
    apiVersion: {group}/v1
    kind: {kind}
    metadata: {{name: {name}, annotations: {{note: SECRET}}}}
    spec: {{password: SECRET}}
    status: {{url: SECRET, observedGeneration: 1, conditions: [{{type: Ready, status: "False", detail: SECRET}}]}}
    """
    control_plane.kubectl("create", "--validate=false", "-f-", *flags, stdin=text)


def test_a_configured_kind_reaches_an_unconfigured_consumer_and_its_deletes_are_inferred(
    control_plane, namespace, broker, service, tmp_path
):
    group, lake = "serving.example", tmp_path / "lake"
    define(control_plane, "Service", "services", group)
    for name in ("kept", "removed"):
        create(control_plane, "Service", group, name, "-n", namespace)
    (tmp_path / "config.toml").write_text(f'kinds = ["services.{group}"]')
    kafka = ("--kafka", broker.addresses["PLAINTEXT"], "--topic", namespace)
    source = ("--kubeconfig", control_plane.kubeconfig, "-n", namespace, "--heartbeat", "1s", *kafka)
    query = f"select name, object, origin from object_versions where kind = 'Service.{group}'"

    first = service("watch", *source, "--state", tmp_path / "first", "--config", tmp_path / "config.toml")
    consume = service("consume", *kafka, "--group", namespace, "--lake", lake)
    wait_for(lambda: len(rows(lake, query)) == 2, "both objects", 120, interval=1, alive=[first, consume])
    assert first.stop() == 0
    for stored in rows(lake, query):
        assert "SECRET" not in stored["object"]
        assert '"conditions":[{"type":"Ready","status":"False"}]' in stored["object"]

    control_plane.kubectl("delete", f"services.{group}", "removed", "-n", namespace)
    second = service("watch", *source, "--state", tmp_path / "second", "--kind", f"Service.{group}")
    assert consume.stop() == 0
    consume.start()  # its first upkeep comes after 5 s, and the next only 30 s later
    inferred = f"{query} and deleted and origin = 'inferred'"
    assert wait_for(lambda: column(lake, inferred), "a delete", 120, interval=1, alive=[second, consume]) == ["removed"]


def test_a_kind_that_is_installed_later_is_found_with_its_plural_and_scope(control_plane, namespace, tmp_path):
    with Watching(control_plane.kubeconfig, tmp_path, namespace, kinds=["Mouse.zoo.example", "deploy"]) as watching:
        define(control_plane, "Mouse", "mice", "zoo.example", "Cluster")
        create(control_plane, "Mouse", "zoo.example", "first")
        [seen] = watching.wait_to_see("Mouse.zoo.example", "first")
        assert (seen.object.api_version, seen.object.metadata.namespace) == ("zoo.example/v1", None)
        assert len(watching.marks("listed", "Deployment")) == 1


@pytest.mark.parametrize("name", ["secrets", "Secret", "secrets.v1", "cm", "ConfigMap"])
def test_secrets_and_config_maps_are_refused(name):
    with pytest.raises(InputError, match="never reads"):
        check_kind_name(name)
    assert not any(map(is_kind, [name.partition(".")[0], "Secret.core", "ConfigMap.core"]))


def test_a_bad_name_or_list_of_kinds_is_an_error_that_names_it(tmp_path):
    with pytest.raises(InputError, match="'a,b' cannot name a kind"):
        check_kind_name("a,b")
    (tmp_path / "config.toml").write_text('kinds = "one.example"')
    with pytest.raises(InputError, match=r"config\.toml: in kinds"):
        configured_kinds(None, tmp_path / "config.toml")
