"""Only complete and recent data without a finding may look calm."""

import threading
from dataclasses import replace

import pytest

from kubewake import Findings, Lake
from kubewake.analytics.detectors import DETECTORS
from kubewake.api.answers import Answers
from kubewake.mcp.summaries import staleness_summary
from kubewake.model.kinds import KINDS
from kubewake.model.marks import Mark
from tests.harness.cli import in_process
from tests.pages.reading import Site
from tests.pages.stories import END
from tests.story import DAY, Story, at, lake_of


def healthy(cluster="default"):
    story = Story(cluster)
    story.nodes(1)
    story.pod(0, story.replica_set(0, "web"), "n1")
    return story


@pytest.fixture(scope="module")
def calm_lake(tmp_path_factory):
    return healthy().watched(tmp_path_factory.mktemp("calm"), END)


def test_a_healthy_cluster_is_calm_until_its_data_is_stale(calm_lake, monkeypatch):
    site = Site(calm_lake)
    page = site.open("/")
    assert (page.heading, page.is_calm) == ("No ongoing incidents", True)
    assert "up to date" in site.open("/status").text

    monkeypatch.setattr("kubewake.api.freshness.now", lambda: at(END + 3600))
    assert not site.open("/").is_calm
    for address in ("/", "/changes", "/status", "/objects/default/-/Node/n1"):
        assert "The data of default is stale. It ends at 2025-03-10 12:25:00Z, 1h ago" in site.open(address).text


def test_a_cluster_that_fell_silent_before_the_period_is_still_named(tmp_path, monkeypatch):
    healthy("silent").watched(tmp_path, END)
    healthy("alive").watched(tmp_path, 2 * DAY)
    monkeypatch.setattr("kubewake.api.freshness.now", lambda: at(2 * DAY))
    site = Site(tmp_path)

    page = site.open("/")
    assert not page.is_calm
    assert "The data of silent is stale" in page.text
    assert site.open("/", cluster="alive").is_calm


def test_a_stalled_watch_is_named_everywhere_though_other_kinds_go_on(tmp_path):
    healthy().watched(tmp_path, END - 600)
    site = Site(lake := healthy().watched(tmp_path, END, kinds=set(KINDS) - {"Node", "Deployment"}))
    stalled = "watch of Deployment and Node has stalled, from 2025-03-10 12:15:00Z"

    assert not site.open("/").is_calm
    for address in ("/", "/status"):
        assert f"Part of the data of default is stale. The {stalled}" in site.open(address).text
    assert staleness_summary(Answers(lake).freshness()) == [f"default: the {stalled}"]
    for command in ("detect", "status"):
        assert "Node, 10m from 2025-03-10 12:15:00Z: stalled" in in_process(command, "--lake", tmp_path).stdout


def test_a_gap_is_shown_on_the_list_the_changes_and_the_chart(tmp_path):
    healthy().watched(tmp_path, END)
    site = Site(lake_of(tmp_path, [Mark("default", "gap", at(400), at(500), "Pod", source="w", detail="expired")]))

    assert not site.open("/").is_calm
    for address in ("/", "/changes", "/status", "/objects/default/-/Node/n1"):
        page = site.open(address)
        assert "Pod, 1m40s from 2025-03-10 12:06:40Z: expired" in page.text
    assert page.having("rect", "gap")


@pytest.mark.detector_fails
def test_a_failed_detector_is_named_on_the_list_and_in_the_report(calm_lake, monkeypatch, tmp_path):
    def broken(*_):
        raise ZeroDivisionError("planted")

    monkeypatch.setitem(DETECTORS, "storm", replace(DETECTORS["storm"], find=broken))

    page = Site(calm_lake).open("/")
    assert not page.is_calm
    assert "The detector storm failed, so its findings are missing" in page.text
    assert "the detector storm failed" in calm_lake.report(tmp_path / "report.html").read_text()


def test_what_is_too_young_to_judge_is_listed_and_has_a_page(tmp_path):
    story = healthy()
    pod = story.pod(END - 20, story.replica_set(END - 20, "new"), "n1", runs=False)
    story.container(END - 15, pod, {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}})

    page = Site(story.watched(tmp_path, END)).open("/")
    assert (page.heading, page.is_calm) == ("No incident yet, 1 being watched", False)
    assert "This is too young to judge" in page.follow("shop/Deployment/new").text


def test_changes_and_findings_that_are_not_read_yet_are_not_shown_as_none(release, monkeypatch):
    answers, allowed = Answers(release), threading.Event()
    site = Site(answers)
    monkeypatch.setattr("kubewake.web.pages.page.PATIENCE_SECONDS", 0)
    monkeypatch.setattr(Lake, "changes", lambda *_, **__: allowed.wait(60))
    monkeypatch.setattr(Lake, "detect", lambda *_, **__: allowed.wait(60) and Findings([], []))

    changes, node = site.open("/changes"), site.open("/objects/default/-/Node/n1")
    allowed.set()
    assert changes.heading == "Changes"
    assert "The changes are being read" in changes.text
    assert "Its findings are still being looked for" in node.text


def test_a_lake_that_does_not_exist_yet_says_how_to_fill_it(tmp_path):
    site = Site(tmp_path / "lake")
    page = site.open("/")
    assert (page.heading, page.is_calm) == ("No data", False)
    assert "kubewake run --cluster NAME" in page.text
    for address in ("/changes", "/sql", "/status", "/objects?q=web"):
        assert "kubewake import FILE" in site.open(address, 503).text


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/?since=yesterday", 400, "'yesterday' is neither a duration like 2h nor a time"),
        ("/?severity=bad", 400, "severity must be one of critical, warning, info"),
        ("/?cluster=other", 404, "has no cluster named other; it has default"),
        ("/?namespace=shpo", 404, "did you mean namespace/shop?"),
        ("/findings/0123456789ab", 404, "there is no finding whose id starts with '0123456789ab'"),
        ("/objects/default/shop/Pod/absent", 404, "there is no shop/Pod/absent in the data"),
        ("/objects/default/shop/Deployment/web?since=1m&until=2m", 400, "is after until"),
        ("/objects?q=absent", 200, "No object has “absent” in its name"),
        ("/sql?name=oom_kill", 400, "did you mean oom_kills?"),
    ],
)
def test_a_mistake_in_the_address_is_named_on_a_page(site, address, status, words):
    page = site.open(address, status)
    assert words in page.text
    assert not page.is_calm
