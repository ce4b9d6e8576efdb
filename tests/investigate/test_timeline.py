import pytest

import kubewake
from kubewake.analytics.investigate.timeline.target import parse_target
from kubewake.model.marks import Mark
from tests.story import DAY, HOUR, MIDNIGHT, Story, at, lake_of, pinned_storm


def told(story):
    return story.select("object", "what", "detail").rows()


def test_a_storm_of_a_thousand_pods_folds_into_a_few_lines_behind_the_nodes_failure(tmp_path):
    history = Story()
    pinned_storm(history, 0, 5005, period=5)
    lake = history.watched(tmp_path, 5005)
    story = lake.timeline("shop/deploy/runner")
    lines = told(story)
    assert len(lines) <= 10
    assert lines.index(("Node/n1", "Down", "Ready is Unknown")) < lines.index(("1,000 pods", "Pinned", "n1"))
    assert story.filter(what="Delete requested").select("first_at", "last_at", "occurrences").rows() == [
        (at(5), at(5000), 1000)
    ]
    assert len(lake.timeline("shop/deploy/runner", fold=False).filter(what="Pinned")) == 1001


def test_a_rollout_shows_the_field_that_changed_and_each_revisions_pods_apart(demo):
    story = demo.timeline("shop/shop")
    [edit] = story.filter(what="Changed")["detail"]
    assert edit.startswith("spec.template.spec.containers[shop].image: registry.example/shop:")
    assert story.filter(what="Scheduled")["object"].to_list() == ["60 pods", "60 pods"]
    assert story.filter(what="Replicas ready")["detail"][-1] == "last: 60 of 60"


def test_a_crash_loops_growing_pauses_do_not_break_its_line(demo):
    exits = demo.timeline("notify/deploy/mailer").filter(what="Container exited")
    assert exits.select("detail", "occurrences").rows() == [("Error, exit code 1", 6)]


def test_a_pipeline_run_includes_its_task_runs_and_its_assistant(demo):
    objects = set(demo.timeline("functions/pr/myfunc-pack-upload-pipeline-run-r5r69")["object"])
    assert {"TaskRun/myfunc-pack-upload-pipeline-run-r5r69-scaffold", "Pod/affinity-assistant-86575f3583-0"} < objects


def test_a_cron_job_includes_the_pods_of_its_jobs(demo):
    assert demo.timeline("backups/cj/backup").filter(what="Succeeded")["occurrences"].sum() == 8


def test_a_pod_is_told_only_what_befell_its_node_while_it_was_there(tmp_path):
    history = Story()
    node, other = history.nodes(2, taints=[{"key": "dedicated", "effect": "NoSchedule"}])
    history.cordon(-900, node)
    history.cordon(-800, node, on=False)
    pod = history.pod(0, history.replica_set(0, "web"), "n1")
    history.node_down(100, node)
    history.node_down(100, other)
    history.node_up(200, node)
    history.delete(300, pod)
    history.cordon(400, node)
    lake = history.watched(tmp_path, 500)
    underneath = lake.timeline(f"shop/{pod['metadata']['name']}").filter(source="node")
    assert underneath.select("first_at", "object", "what").rows() == [
        (at(100), "Node/n1", "Down"),
        (at(100), "Node/n1", "Tainted"),
        (at(200), "Node/n1", "Ready again"),
        (at(200), "Node/n1", "Taint removed"),
    ]
    own = lake.timeline("node/n1").filter(source="node")["what"].to_list()
    assert (own.count("Cordoned"), own.count("Uncordoned"), own.count("Already tainted")) == (2, 1, 1)


def test_a_story_covers_the_objects_last_day_unless_asked_for_more(tmp_path):
    history = Story()
    history.nodes(1)
    owner = history.replica_set(0, "web")
    old, gone = history.pod(0, owner, "n1"), history.pod(60, owner, "n1")
    history.delete(120, gone)
    history.scale(MIDNIGHT - 60, owner, 2)
    history.scale(MIDNIGHT + DAY + HOUR, owner, 3)
    lake = history.watched(tmp_path, MIDNIGHT + DAY + 2 * HOUR)
    name = f"shop/rs/{owner['metadata']['name']}"

    assert lake.timeline(name)["what"].to_list() == ["Start of day", "Changed"]
    whole = lake.timeline(name, since="7d", fold=False)
    assert whole.filter(what="Changed")["detail"].to_list() == ["spec.replicas: 1 → 2", "spec.replicas: 2 → 3"]
    assert len(whole.filter(what="Scheduled")) == 2
    assert lake.timeline(f"shop/{gone['metadata']['name']}")["what"][-1] == "Removed"
    assert lake.timeline(f"shop/{old['metadata']['name']}")["first_at"][0] == at(0)
    assert lake.timeline(name, until=at(100))["last_at"].max() == at(60)


def test_a_gap_is_told_and_shaded(tmp_path):
    history = Story()
    pinned_storm(history, 0, 1000)
    gap = Mark("default", "gap", at(400), at(500), "Pod", source="w", detail="expired")
    lake = lake_of(tmp_path, [*history.observations(), *history.heartbeats(1000), gap])
    assert lake.timeline("shop/deploy/runner").filter(what="Gap").select("first_at", "last_at").rows() == [
        (at(400), at(500))
    ]
    charts = [lake.chart("shop/deploy/runner", kind) for kind in ("churn", "placement", "lifelines", "timeline")]
    assert all("No data" in chart.to_json() for chart in [*charts, lake.detect().chart()])


def test_with_events_alone_a_deployments_pods_are_found_by_name(tmp_path):
    history = Story()
    history.event(0, ("Deployment", "web"), "ScalingReplicaSet")
    for pod in ("web-7c9d8f6b5-abcde", "web-7c9d8f6b5-fghjk", "web-admin-7c9d8f6b5-abcde"):
        history.event(5, ("Pod", pod), "BackOff", "Back-off restarting failed container")
    story = history.watched(tmp_path, 60, kinds=["Event"]).timeline("shop/web")
    assert story.select("object", "what").rows() == [("Deployment/web", "ScalingReplicaSet"), ("2 pods", "BackOff")]


def test_a_name_in_two_clusters_needs_a_cluster(tmp_path):
    for cluster in ("east", "west"):
        history = Story(cluster)
        history.nodes(1)
        lake = history.watched(tmp_path, 60)
    with pytest.raises(kubewake.KubewakeError, match="in the clusters east, west"):
        lake.timeline("node/n1")
    assert told(kubewake.open(tmp_path, cluster="east").timeline("node/n1")) == [("Node/n1", "Created", "")]


@pytest.mark.parametrize(
    ("name", "complaint"), [("shop", "name the object as"), ("shop/deploy/shpo", "there is no shop/deploy/shpo")]
)
def test_a_wrong_name_is_refused(demo, name, complaint):
    with pytest.raises(kubewake.KubewakeError, match=complaint):
        demo.timeline(name)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("ci/deployments.apps/web", ("ci", "Deployment", "web")),
        ("ci/Rollout/web", ("ci", "Rollout", "web")),
        ("Node/n1", (None, "Node", "n1")),
        ("node/pod/n1", ("node", "Pod", "n1")),
        ("ci/Namespace/ci", ("ci", "Namespace", "ci")),
    ],
)
def test_objects_are_named_as_for_kubectl_or_as_in_a_finding(text, target):
    assert parse_target(text) == target


def test_a_findings_id_names_its_subject(tmp_path):
    history = Story()
    for node in history.nodes(3)[:2]:
        history.node_down(0, node)
    lake = history.watched(tmp_path, 600)
    [finding] = lake.detect().where(node="n2")
    assert lake.timeline(finding.id[:8]).equals(lake.timeline(finding))
    assert lake.explain(finding.id).summary == finding.summary
