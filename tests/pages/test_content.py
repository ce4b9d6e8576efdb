import csv
import io
import re

import pytest

from kubewake.api.answers import Answers
from kubewake.api.confined import SqlLimits
from kubewake.web.access import Access
from tests.pages.reading import Site
from tests.story import Story, pinned_storm, stamp

WEB, TRAINER = "shop/Deployment/web", "research/Deployment/trainer"
MARKUP = "<img src=x onerror=alert(1)>'\"<b id=injected>{{7*7}}"


def test_the_list_leads_to_a_finding_with_its_trigger_impact_chart_and_steps(site):
    incidents = site.open("/")
    assert incidents.heading == "2 ongoing incidents"

    finding = incidents.follow(WEB)
    assert finding.heading == WEB
    assert "helm changed shop/Deployment/web at 2025-03-10 12:10:00Z" in finding.text
    assert "spec.template.spec.containers[main].image images.example/main:1 images.example/web:2" in finding.text
    assert re.search("Ready: 2 of 2, 12:00:.. to 12:10:02 UTC", finding.text)
    assert "Missing: 1 of 2, 12:10:02 to 12:25:00 UTC" in finding.text
    assert "Failing: CrashLoopBackOff, 12:10:10 to 12:25:00 UTC" in finding.text
    assert finding.having("line", "trigger")
    assert "kubectl -n shop logs" in finding.text
    assert "from+pod" in finding.link("Run the SQL")
    assert "# Post-mortem draft: shop/Deployment/web" in finding.follow("Post-mortem draft").text


def test_the_trigger_leads_to_the_object_as_the_change_left_it(site):
    changed = site.open("/").follow(WEB).follow(WEB)
    assert "image: images.example/web:2" in changed.text
    assert "spec.template.spec.containers[main].image images.example/main:1 images.example/web:2" in changed.text
    assert "image: images.example/main:1" in changed.follow("Previous version").text


@pytest.mark.parametrize(
    ("query", "listed"),
    [
        ({"namespace": "research"}, [TRAINER]),
        ({"state": "ended"}, []),
        ({"until": stamp(590)}, [TRAINER]),
        ({"severity": "critical"}, [TRAINER]),
    ],
)
def test_the_lists_filters_are_in_its_address(site, query, listed):
    page = site.open("/", **query)
    assert page.listed == listed
    assert not page.is_calm


def test_a_deleted_pod_is_found_and_shown_as_it_last_was(site):
    found = site.open("/objects", q="shop/pod/web-6b5")
    assert len(found.listed) == 2
    assert found.text.count("deleted Mar 10 12:10") == 1

    pod = found.follow(found.listed[-1])
    assert "deletionTimestamp" in pod.text
    assert "It had been deleted at 2025-03-10 12:10:02Z" in pod.follow("Next version").text


def test_every_pod_of_a_workload_leads_to_its_finding(site):
    healthy = site.open("/objects", q="shop/pod/web-6b5").follow("web-6b5")
    assert healthy.listed == [WEB]


def test_a_waiting_pod_says_why_each_node_refused_it(site):
    pod = site.open("/objects", q="research/pod/").follow("trainer")
    assert "2 less than 64 cpu in all n1, n2" in pod.text


def test_zooming_narrows_the_period_in_the_address(site):
    address = "/objects/default/shop/Deployment/web"
    page = site.open(address, since=stamp(0), until=stamp(1200))
    assert page.link("Zoom in") == f"{address}?since={stamp(300)}&until={stamp(900)}#lanes"
    assert page.link("Later") == f"{address}?since={stamp(300)}&until={stamp(1500)}#lanes"
    assert "Failing" not in site.open(address, since=stamp(0), until=stamp(500)).text.partition("Pods ready")[2]


def test_changes_are_filtered_by_manager_namespace_and_time(site):
    assert site.open("/changes", by="HELM", action="changed").listed == [WEB]
    assert site.open("/changes", by="helm", since=stamp(700)).heading == "No changes"
    assert site.open("/changes", by="helm", namespace="research").heading == "No changes"


def test_sql_shows_rows_and_downloads_them_as_text(release):
    site = Site(Answers(release, sql_limits=SqlLimits(rows=1)))
    page = site.open("/sql", query="select '=' || name as formula, -1 as number from nodes order by name")
    assert "formula number =n1 -1" in page.text
    assert "The result was cut at the limit on rows" in page.text
    assert "One row per pod's whole life" in page.text

    file = site.client.get(page.link("Download CSV"))
    assert list(csv.reader(io.StringIO(file.content.decode("utf-8-sig")))) == [["formula", "number"], ["'=n1", "-1"]]
    assert "kubewake-first-1-rows.csv" in file.headers["content-disposition"]


def test_a_ready_made_query_asks_for_its_parameter_before_it_runs(site):
    assert "Node (required)" in site.open("/sql").follow("Ran on node").text
    assert "1 row" in site.open("/sql", name="ran_on_node", **{"p.node": "n2"}).text


def test_every_address_has_the_prefix(answers):
    site = Site(answers, Access(external_url="http://127.0.0.1/ops/kubewake"))
    incidents = site.open("/ops/kubewake/", severity="warning")
    finding = incidents.follow(WEB)
    for page in (incidents, finding, finding.follow("History of this"), *map(incidents.follow, ("Changes", "SQL"))):
        addresses = [each[name] for _, each in page.elements for name in each.keys() & {"href", "src", "action"}]
        assert [each for each in addresses if not each.startswith(("/ops/kubewake/", "#"))] == []
        assert not any("kubewake/ops" in each for each in addresses)


def test_text_from_a_cluster_or_an_address_stays_text(tmp_path):
    story = Story()
    node = story.node(MARKUP)
    story.cordon(1, node, by=MARKUP)
    waiting = story.pod(0, story.replica_set(0, "web", nodeSelector={"pool": MARKUP}), runs=False)
    story.refuse(1, waiting, MARKUP)
    failing = story.pod(0, story.replica_set(0, MARKUP), MARKUP, runs=False)
    story.container(5, failing, {"waiting": {"reason": "CreateContainerConfigError", "message": MARKUP}})
    story.event(6, failing, MARKUP, MARKUP)
    site = Site(story.watched(tmp_path, 1500))

    incidents = site.open("/")
    finding = incidents.follow(MARKUP)
    pages = [incidents, finding, incidents.follow("web"), finding.follow(failing["metadata"]["name"])]
    pages += [site.open("/changes"), site.open("/objects", q="node/"), site.open("/objects", q=MARKUP)]
    for page in pages:
        assert MARKUP in page.text
        assert [tag for tag, _ in page.elements if tag in ("img", "script", "style")] == ["script", "img"]
        assert not any(each.get("id") == "injected" or each.keys() & {"style", "onerror"} for _, each in page.elements)


def test_many_pods_and_findings_are_paged_and_counted(tmp_path):
    story = Story()
    pinned_storm(story, 0, 1500, period=25)
    for number in range(55):
        pod = story.pod(0, story.replica_set(0, f"app{number}"), "n2", runs=False)
        story.container(5, pod, {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}})
    site = Site(story.watched(tmp_path, 1500))

    first = site.open("/")
    assert "1 to 50 of 56 incidents" in first.text
    assert len({*first.listed, *first.follow("Next").listed}) == 57  # the storm is under the node's failure
    assert "51 to 56 of 56 incidents" in site.open("/", page=99).text

    node = site.open("/objects/default/-/Node/n1")
    assert "40 of 60 pods" in node.text
    assert "Pods created and ended" in node.text
    assert all(address.startswith(("/", "#")) for _, address in node.links)
    assert "41 to 60 of 60 pods" in node.follow("Next").text
    assert "1 finding under it" in node.follow("Node/n1").text
