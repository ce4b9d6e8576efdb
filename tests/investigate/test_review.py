"""Two weeks are too slow to script, so the periods here are two days long, and each spans two midnights."""

import shutil
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest

import kubewake
from kubewake.analytics.findings.impact import Impact
from kubewake.analytics.investigate.review.page import render_review
from kubewake.lake.retention import Retention
from kubewake.lake.store import open_store
from kubewake.lake.upkeep import run_upkeep
from kubewake.model.marks import Mark
from kubewake.testing.manifests import manifest
from tests.alerts.helpers import finding, node_failure
from tests.harness import in_process, manifests
from tests.story import DAY, HOUR, MIDNIGHT, MINUTE, Story, at, write

SINCE, END = 2 * DAY, 4 * DAY
NIGHT = SINCE + MIDNIGHT
LABEL, ZONE = "example.com/team", "topology.kubernetes.io/zone"
STARTS = [(SINCE + HOUR, 1, 10), (NIGHT - 10, 5, 20), (NIGHT + HOUR, 30, 45)]  # created, and seconds to node and Ready
KINDS = ["Pod", "Node", "Namespace", "Deployment", "StatefulSet", "ReplicaSet", "PodDisruptionBudget", "Event"]


def deployment(story, t, name, replicas, namespace="shop", labels=None, ready=None):
    status = {"observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas if ready is None else ready}
    fields = {"spec": manifests.deployment(name, replicas)["spec"], "status": status}
    return story.create(t, manifest("apps/v1", "Deployment", name, labels=labels, **fields), namespace)


def outage(story, workload, start, minutes):
    for t, ready in ((start, 0), (start + minutes * MINUTE, workload["spec"]["replicas"])):
        workload["status"]["readyReplicas"] = ready
        story.put(t, workload)


def restart(story, t, pod, count, reason="Error", code=1):
    last = {"reason": reason, "exitCode": code, "finishedAt": story.stamp(t - 1)}
    story.container(t, pod, {"running": {"startedAt": story.stamp(t)}}, restarts=count, last=last)


def start(story, t, owner, queued, ready):
    pod = story.pod(t, owner)
    story.schedule(t + queued, pod, "a1")
    story.container(t + ready, pod, {"running": {"startedAt": story.stamp(t + ready)}})
    return pod


@pytest.fixture(scope="module")
def story():
    story = Story()
    for name in ("a1", "a2", "b1"):
        story.node(name, labels={ZONE: name[0]})
    shop = story.create(-HOUR, manifest("v1", "Namespace", "shop", status={"phase": "Active"}))
    shop["metadata"]["labels"] = {LABEL: "retail"}
    story.put(END - HOUR, shop)  # labelled only just before the review
    story.create(-HOUR, manifest("v1", "Namespace", "tools"))

    workloads, pods = {}, {}
    for name, places in {"web": "a1 b1", "api": "a1 a1", "cart": "a1 a2", "pay": "b1"}.items():
        labels = {LABEL: "money"} if name == "pay" else None
        workloads[name] = deployment(story, -HOUR, name, len(places.split()), labels=labels)
        owner = story.replica_set(-HOUR, name, limits={"memory": "256Mi"})
        pods[name] = [story.pod(-HOUR, owner, node) for node in places.split()]
    outage(story, workloads["web"], DAY, 30)
    outage(story, workloads["web"], NIGHT - 4 * MINUTE, 10)
    outage(story, workloads["pay"], SINCE - 2 * MINUTE, 5)
    outage(story, deployment(story, SINCE + HOUR, "new", 2, ready=0), SINCE + HOUR, 1)

    for count, t in enumerate([HOUR, 5 * HOUR, DAY, NIGHT - HOUR, NIGHT + DAY], start=1):
        restart(story, t, pods["web"][0], count)
    for count, t in enumerate([DAY, NIGHT - 2 * HOUR, NIGHT + 2 * HOUR], start=1):
        restart(story, t, pods["pay"][0], count, "OOMKilled", 137)

    builder = story.replica_set(SINCE, "builder", namespace="tools")
    started = [start(story, t, builder, queued, ready) for t, queued, ready in STARTS]
    running = started[0]["status"]["containerStatuses"][0]["state"]
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": story.stamp(NIGHT - 5)}
    started[0]["status"]["conditions"][-1] = unready
    story.put(NIGHT - 5, started[0])  # it is not ready over midnight, and its recovery is no start
    story.container(NIGHT + 5, started[0], running)
    for pod in started:
        story.delete(END - HOUR, pod)
    story.pod(END - 5, builder)

    for name, healthy, needed in (("strict", 2, 2), ("ailing", 1, 1)):
        status = {"expectedPods": 2, "currentHealthy": healthy, "desiredHealthy": needed, "disruptionsAllowed": 0}
        story.create(END - 10, manifests.budget(name, minAvailable=needed) | {"status": status})
    return story


@pytest.fixture(scope="module")
def lake(story, tmp_path_factory):
    return story.watched(tmp_path_factory.mktemp("review") / "lake", END, KINDS)


@pytest.fixture(scope="module")
def review(lake):
    impact = Impact(summary="", ready=0, wanted=2, none_ready_seconds=60, workloads=["shop/Deployment/pay"])
    current = [
        node_failure(impact=impact),
        finding("web", caused_by="n1"),
        finding("api"),
        finding("cart", severity="info", peak_severity="info"),
    ]
    return reviewed(lake, current, [finding("pay")], team_label=LABEL)


def figures(review, name):
    [cluster] = review.clusters
    return {
        team.name: (str(getattr(team.current, name)), str(getattr(team.before, name)))
        for team in [cluster.whole, *cluster.teams]
    }


def reviewed(lake, current=(), before=(), **options):
    """A review with these findings, which spends no time on the detectors."""
    with patch.object(lake, "detect", return_value=kubewake.Findings(list(before), [])):
        return lake.review(since="2d", findings=kubewake.Findings(list(current), []), **options)


def test_incidents_and_outages_go_to_the_workloads_team_or_else_the_namespaces(review):
    assert figures(review, "incidents") == {
        "(all)": ("2", "1"),
        "retail": ("2", "0"),
        "money": ("1", "1"),
        "(nodes and cluster)": ("1", "0"),
        "(no team)": ("0", "0"),
    }
    minutes = figures(review, "unavailable_minutes")
    assert [minutes[team] for team in ("(all)", "retail", "money")] == [("13", "32"), ("10", "30"), ("3", "2")]
    assert review.clusters[0].notes == [
        "Of 4 findings, 1 is part of another's incident and 1 never rose above info, which leaves 2 incidents."
    ]


def test_restarts_and_kills_are_those_of_the_period_and_count_once_across_midnight(review, lake):
    found = [
        (each.workload, each.restarts, each.restarts_before.seen, each.oom_kills, each.memory_limit)
        for each in review.clusters[0].restarts
    ]
    assert found == [("shop/Deployment/pay", 2, 1, 2, "256Mi"), ("shop/Deployment/web", 2, 3, 0, None)]
    assert lake.query("restarts", since="2d").select("workload", "restarts", "oom_kills", "memory_limit").rows() == [
        ("Deployment/pay", 2, 2, "256Mi"),
        ("Deployment/web", 2, 0, None),
    ]


def test_each_start_counts_once_and_a_recovery_is_none(review, lake):
    [team] = [each for each in review.clusters[0].teams if each.name == "(no team)"]
    queue, ready = team.current.in_queue, team.current.to_ready
    assert (queue.pods, queue.median.seconds, queue.p95.seconds, team.still_waiting) == (3, 5, 30, 1)
    assert (ready.pods, ready.median.seconds, ready.longest.seconds) == (3, 20, 45)
    assert lake.query("time_to_ready", since="2d").drop("cluster").rows() == [
        ("tools", "Deployment/builder", 3, 20, 45, 45)
    ]


def test_single_points_of_failure_leave_out_what_is_spread_or_only_unhealthy(review):
    assert [(each.subject, each.team, each.risk, each.detail) for each in review.clusters[0].single_points] == [
        ("shop/PodDisruptionBudget/strict", "retail", "no_disruption_allowed", "minAvailable: 2"),
        ("shop/Deployment/api", "retail", "one_node", "a1"),
        ("shop/Deployment/cart", "retail", "one_zone", "a"),
        ("shop/Deployment/pay", "money", "one_replica", "b1"),
    ]


def test_the_query_by_team_agrees_and_knows_that_no_findings_were_stored(lake):
    by_team = lake.query("incidents_by_team", since="2d", label=LABEL).drop("cluster")
    assert by_team.rows() == [("retail", None, None, 10, 30, 100, 100), ("money", None, None, 3, 2, 100, 100)]
    assert lake.query("incidents_by_team", since="2d").select("team", "unavailable_minutes").rows() == [("shop", 13)]


def test_the_view_of_namespaces_has_the_latest_labels(lake):
    query = "select name, phase, labels ->> $label from namespaces order by name"
    assert lake.sql(query, {"label": LABEL}).rows() == [("shop", "Active", "retail"), ("tools", None, None)]


def test_a_gap_is_neither_an_outage_nor_a_zero(lake, tmp_path):
    gap = Mark("default", "gap", at(DAY + 10 * MINUTE), at(DAY + 6 * HOUR), namespace="shop", detail="kafka")
    write(open_store(shutil.copytree(lake.path, tmp_path / "lake")), [gap])

    review = reviewed(kubewake.open(tmp_path / "lake"))

    assert figures(review, "unavailable_minutes")["shop"] == ("13", "≥ 12")
    assert figures(review, "incidents") | {"(all)": None} == {
        "(all)": None,
        "shop": ("0", "none seen"),
        "tools": ("0", "0"),
    }
    assert review.clusters[0].notes == ["The period before was not recorded in full: the data covers 1d18h of 2d."]


def test_days_that_retention_has_dropped_were_not_recorded(lake, tmp_path):
    lake = kubewake.open(shutil.copytree(lake.path, tmp_path, dirs_exist_ok=True))
    assert run_upkeep(open_store(tmp_path), Retention(timedelta(days=1)), now=at(END), grace=timedelta(0)).files_expired

    review = reviewed(lake, namespace="shop")

    assert set(figures(review, "restarts").items()) == {(name, ("≥ 2", "not recorded")) for name in ("(all)", "shop")}
    assert "The period before was not recorded." in review.clusters[0].notes


def test_a_snapshot_shows_no_restarts_of_an_older_pod(story, tmp_path):
    review = reviewed(story.listed(tmp_path, END), team_label="owner")

    assert figures(review, "restarts")["(all)"] == ("not recorded", "not recorded")
    assert len(review.clusters[0].single_points) == 4
    assert review.clusters[0].notes[-1] == "No namespace or workload has the label owner."


def test_markdown_compares_the_periods(review):
    text = review.to_markdown()

    assert "| money | 1 (before: 1) | 3 (before: 2) | 2 (before: 1) | 2 (before: 1) |" in text
    assert "| shop/Deployment/pay | money | 2 (before: 1) | 2 | 256Mi on main | OOMKilled (137) |" in text


def test_the_page_shows_trends_and_keeps_a_teams_name_as_text(review):
    [cluster] = review.clusters
    renamed = [replace(team, name="<b id=injected>|") for team in cluster.teams]
    review = replace(review, clusters=[replace(cluster, teams=renamed)])

    page = render_review(review)

    assert '<span class="calm trend">▼ 13</span>\n<small>before: 32</small>' in page
    assert "<b id" not in page
    assert "style=" not in page
    assert "| \\<b id=injected\\>\\| |" in review.to_markdown()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--team-label", "team=a"], "is not the key of a label"),
        (["--team-label", "team", "--no-review"], "--team-label is for the review"),
        (["--review", "0123abcd"], "a review is about a period"),
    ],
)
def test_a_mistake_is_named(lake, tmp_path, arguments, complaint):
    assert complaint in in_process("report", "--lake", lake.path, *arguments, status=2, cwd=tmp_path).stderr


def test_the_command_detects_in_both_periods(tmp_path):
    story = Story()
    node = story.node("n1", -3 * HOUR)
    story.node("n2")
    for t in (-30 * MINUTE, 10 * MINUTE, 40 * MINUTE):
        story.node_down(t, node)
        story.node_up(t + 5 * MINUTE, node)
    story.watched(tmp_path / "lake", HOUR)

    text = in_process("report", "--review", "--since=1h", "--format=markdown", cwd=tmp_path).stdout
    in_process("report", "--since=7d", cwd=tmp_path)

    assert "- Incidents: 2 (before: 1)" in text
    assert "The period before was not recorded." in (tmp_path / "kubewake-report.html").read_text()
