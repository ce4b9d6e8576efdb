"""kubectl's flags and names, on a lake."""

import json
import shlex

import pytest
import yaml

import kubewake
from kubewake.cli.invocation import PLUGIN, program_name
from kubewake.model.kinds import DUMP_COMMAND
from kubewake.model.nearest import did_you_mean, is_slip
from tests.harness import in_process, manifests
from tests.story import DAY, HOUR, Story


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    story = Story()
    story.nodes(1)
    story.delete(HOUR, story.add_pod(0, manifests.pod("yesterday"), "n1"))
    for namespace in ("shop", "staging"):
        story.create(0, manifests.deployment("web"), namespace)
    story.create(0, manifests.service("web", selector={"application": "db"}))
    story.create(0, manifests.service("gateway"))
    story.add_pod(
        0, manifests.pod("db-0", labels={"app": "db"}, owner=story.create(0, manifests.stateful_set("db"))), "n1"
    )
    story.create(0, manifests.autoscaler("api"))
    story.create(0, manifests.job("report"))
    story.create(0, manifests.pod("report"), "jobs")
    return story.watched(tmp_path_factory.mktemp("lake"), DAY + HOUR)


def run(lake, arguments, status=0):
    return in_process(*shlex.split(arguments), status=status, env={"KUBEWAKE_LAKE": lake.path})


@pytest.mark.parametrize(
    ("typed", "namespace", "meant"),
    [
        ("deploy/web", "shop", "shop/Deployment/web"),
        ("deployments.apps/web", "staging", "staging/Deployment/web"),
        ("svc/web", None, "shop/Service/web"),
        ("no/n1", "shop", "Node/n1"),
        ("n1", None, "Node/n1"),
        ("web", "shop", "shop/web"),
        ("db", None, "shop/StatefulSet/db"),  # it also looks like the start of a finding's id
        ("api", None, "shop/HorizontalPodAutoscaler/api"),
        ("jobs/report", None, "jobs/Pod/report"),
        ("jobs/report", "shop", "shop/Job/report"),
        ("po/yesterday", None, "shop/Pod/yesterday"),
        ("0123abcd", None, "0123abcd"),
    ],
)
def test_a_name_is_taken_as_kubectl_takes_it(lake, typed, namespace, meant):
    assert lake.resolve(typed, namespace=namespace) == meant


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("explain deploy/web", "may mean shop/Deployment/web, staging/Deployment/web"),
        ("explain deploy/wbe -n shop", "did you mean shop/deployment/web?"),
        ("timeline sts/db -n shpo", "did you mean shop/statefulset/db?"),
        ("changes deploi/web -n staging", "did you mean staging/deployment/web"),
        ("timeline deploymnet web", "there is no kind deploymnet; did you mean deployment?"),
        ("timeline shop/deploy/web -n staging", "name different namespaces"),
        ("detect -n shop -A", "either -n NAME or -A"),
        ("detect --context prod --lake lake", "either --lake or a live cluster"),
        ("detect --context prod dump.json", "either files (dump.json) or a live cluster"),
        ("detect --context ''", "--context needs a name"),
        ("detect --follow --live", "--follow does not take --live"),
        ("detcet", "Did you mean 'detect'?"),
    ],
)
def test_a_mistake_gets_the_nearest_names(lake, arguments, complaint):
    assert complaint in run(lake, arguments, status=2).stderr


def test_the_nearest_names_come_before_earlier_days_are_searched(lake):
    said = []

    with pytest.raises(kubewake.KubewakeError, match="there is no gatewy in the data"):
        lake.resolve("gatewy", notify=said.append)

    assert said == [
        "There is no gatewy on the last day; did you mean shop/service/gateway? Searching the earlier days."
    ]


def test_a_kind_and_a_name_may_be_two_words_and_a_workload_that_runs_is_explained_as_a_whole(lake):
    answer = json.loads(run(lake, "explain sts db -o json").stdout)

    assert (answer["pod"], answer["workload"], answer["state"]) == ("db-0", "StatefulSet/db", "running")
    assert answer["summary"].startswith("StatefulSet db has 1 of 1 pod ready, on 1 node. None has restarted.")


def test_an_object_without_pods_is_explained_by_its_finding(lake):
    assert "selector" in lake.explain("shop/svc/web").cause


@pytest.mark.parametrize("flags", ["sql -o json", "sql -ojson", "sql -o=json", "-o json sql", "sql --output=yaml -A"])
def test_each_spelling_of_the_output_format(lake, flags):
    printed = run(lake, f"{flags} \"select '-o=x' as text\"").stdout

    assert (yaml.safe_load if "yaml" in flags else json.loads)(printed) == [{"text": "-o=x"}]


def test_a_namespace_narrows_what_sql_sees_and_a_mistyped_one_is_named(lake):
    query = "sql 'select namespace from workloads union select name from nodes order by all' -o csv"

    assert run(lake, f"{query} -n=staging").stdout.split() == ["namespace", "n1", "staging"]
    assert "no namespace stagin in the data; did you mean staging?" in run(lake, f"{query} -n stagin").stderr


def test_only_the_plugin_reads_the_current_cluster_unasked(lake, tmp_path):
    def changes(*arguments, status=2):
        return in_process("changes", *arguments, status=status, cwd=tmp_path, env={"KUBECONFIG": tmp_path / "absent"})

    assert "there is no lake at" in changes().stderr
    token = program_name.set(PLUGIN)
    try:
        assert "there is no kubeconfig at" in changes().stderr
        assert "shop/Deployment/web" in changes("--lake", lake.path, status=0).stdout
        assert "Example: kubectl wake changes" in changes("--help", status=0).stdout
        assert "`kubectl wake snapshot`" in changes("--live", "--lake", lake.path).stderr
    finally:
        program_name.reset(token)


def test_a_suggested_command_is_never_wrapped():
    pods = "NAME   READY   STATUS             RESTARTS   AGE\nweb    0/1     ImagePullBackOff   0          9m\n"

    printed = in_process("detect", "-", stdin=pods, env={"COLUMNS": "50"}).stdout

    assert f"  {DUMP_COMMAND}" in printed.splitlines()
    assert "`kubewake detect --context NAME`" in printed


def test_import_keeps_the_kinds_that_the_configuration_names(tmp_path):
    def custom(kind, version):
        metadata = {"name": "web", "namespace": "shop", "uid": kind, "creationTimestamp": "2025-03-10T12:00:00Z"}
        return json.dumps({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": {"password": "hunter2"}})

    objects = [("Certificate", "cert-manager.io/v1"), ("Issuer", "cert-manager.io/v1"), ("Secret", "v1")]
    (tmp_path / "dump.json").write_text("".join(f"{custom(*each)}\n" for each in objects))
    (tmp_path / "kubewake.toml").write_text('kinds = ["certificates.cert-manager.io"]')

    in_process("import", "dump.json", "--config", "kubewake.toml", cwd=tmp_path)

    [row] = kubewake.open(tmp_path / "lake").sql("select kind, namespace, object from object_versions").rows()
    assert row[:2] == ("Certificate.cert-manager.io", "shop")
    assert "hunter2" not in row[2]
    assert "never reads Secrets" in in_process("import", "dump.json", "--kind=secrets", status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("typed", "name", "slipped"),
    [
        ("wbe", "web", True),
        ("runer-1", "runner-1", True),
        ("ci-buils-pod", "ci-build-pod", True),
        ("build-41", "build-42", False),
        ("runner-7xk2p", "runner-7xk2q", False),
        ("test-a", "test-b", False),
        ("ci-lint-pod", "ci-init-pod", False),
    ],
)
def test_a_slip_of_the_hand_is_told_from_a_sibling(typed, name, slipped):
    assert is_slip(typed, name) is slipped


def test_several_names_are_offered_as_a_list():
    assert did_you_mean("web", ["web-a", "web-b", "web-c"]) == "; did you mean web-c, web-b or web-a?"
