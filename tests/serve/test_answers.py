import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from kubewake import Findings, Lake
from kubewake.analytics.alerts.follower import Follower
from kubewake.analytics.engine.settings import Settings
from kubewake.api.answers import Answers
from kubewake.api.results import Coverage
from kubewake.api.shared_results import SharedResults
from kubewake.model.errors import InputError, NotFound
from tests.alerts.helpers import Feed, finding
from tests.story import Story, at


@pytest.fixture
def feed(tmp_path):
    """n1 is down from 0 to 900. The lake reaches 300."""
    story = Story()
    node, _ = story.nodes(2)
    story.node_down(0, node)
    story.node_up(900, node)
    feed = Feed(tmp_path / "lake", story)
    feed.until(300)
    return feed


@pytest.fixture
def detections(monkeypatch):
    """Counts the detections, and holds each back while `allowed` is clear."""
    detect, allowed = Lake.detect, threading.Event()

    def counted(lake, **arguments):
        counted.count += 1
        assert allowed.wait(60)
        return detect(lake, **arguments)

    counted.count, counted.allowed = 0, allowed
    allowed.set()
    monkeypatch.setattr(Lake, "detect", counted)
    yield counted
    allowed.set()


def test_readers_share_one_detection_until_the_lake_grows_and_an_old_answer_says_so(feed, detections):
    answers = Answers(feed.store.root)
    with ThreadPoolExecutor(20) as readers:
        [first] = {each.findings[0].id for each in readers.map(lambda _: answers.findings(), range(20))}
    assert (answers.finding(first).finding.ended_at, detections.count) == (None, 1)

    detections.allowed.clear()
    feed.until(1500)
    old = answers.findings(patience=0)
    assert (old.outdated, old.findings.coverage[0].until) == (True, at(300))
    assert answers.finding(first, patience=0).outdated
    detections.allowed.set()
    found = answers.finding(first)
    assert (found.outdated, found.finding.id, found.finding.ended_at, detections.count) == (False, first, at(900), 2)


def test_the_link_of_an_alert_opens_at_once_on_a_cold_server_and_after_its_end(feed, detections):
    follower = Follower(feed.store, "default", Settings(), timedelta(0))
    follower.evaluate()
    [sent] = follower.standing.findings
    answers = Answers(feed.store.root)

    detections.allowed.clear()
    stored = answers.finding(sent, patience=0)
    assert (stored.finding.subject.name, stored.outdated) == ("n1", True)
    detections.allowed.set()
    assert not answers.finding(sent).outdated

    feed.until(1500)
    follower.evaluate()
    ended = Answers(feed.store.root).finding(sent)
    assert (ended.finding.ended_at, ended.outdated, detections.count) == (at(900), False, 1)
    assert ended.incident.coverage[0].until == at(1500)


def test_an_id_that_was_never_stored_follows_its_problem_and_not_a_later_one(feed, monkeypatch):
    answers, first = Answers(feed.store.root), replace(finding(), id="aaaaaaaaaaaaaaaa")

    def judge(until, *found):
        feed.until(until)
        result = Findings(list(found), [Coverage("default", at(0), at(until), [], [])])
        monkeypatch.setattr(Lake, "detect", lambda *_, **__: result)

    judge(400, first)
    answers.findings(since="1h")
    judge(500, replace(first, id="bbbbbbbbbbbbbbbb", started_at=at(60)))
    assert answers.finding(first.id).finding.started_at == at(60)
    judge(2000, replace(first, id="cccccccccccccccc", started_at=at(1900)))
    gone = answers.finding(first.id).finding
    assert (gone.id, gone.ended_at) == (first.id, at(400))
    assert gone.summary.startswith("It is no longer found.")
    with pytest.raises(NotFound):
        answers.finding("dddddddddddddddd")


def test_a_link_from_before_a_restart_is_looked_for_in_the_last_day_first(feed, monkeypatch):
    asked, recent = [], replace(finding(), id="aaaaaaaaaaaaaaaa")
    found = Findings([recent], [Coverage("default", at(0), at(300), [], [])])
    monkeypatch.setattr(Lake, "detect", lambda _, since, **__: asked.append(since) or found)

    assert Answers(feed.store.root).finding(recent.id).finding == recent
    assert asked == ["24h"]


def test_the_settings_are_checked_at_the_start_and_read_again_when_they_change(feed, tmp_path):
    config = tmp_path / "kubewake.toml"
    with pytest.raises(InputError, match="cannot read"):
        Answers(feed.store.root, config=config)
    config.write_text('[[mute]]\ndetector = "node_failure"\n')
    answers = Answers(feed.store.root, config=config)

    assert not answers.findings().findings
    config.write_text("")
    assert answers.findings().findings


def test_a_server_for_one_cluster_shows_no_other(feed):
    other = Story("other")
    other.nodes(1)
    Feed(feed.store.root, other).until(300)
    answers = Answers(feed.store.root, cluster="other")

    assert [each.cluster for each in answers.findings().findings.coverage] == ["other"]
    assert answers.sql("select distinct cluster from nodes").frame.rows() == [("other",)]
    with pytest.raises(NotFound, match="only the cluster other"):
        answers.findings(cluster="default")


def test_a_failure_is_not_kept_and_hides_the_result_before_it():
    results = SharedResults(at_once=1, kept=2)
    results.get("key", 1, lambda: "old")

    with pytest.raises(ZeroDivisionError):
        results.get("key", 2, lambda: 1 / 0)
    with pytest.raises(KeyError):
        results.get_within(0, "key", 2, lambda: {}["absent"])
    assert results.get_within(0, "key", 2, lambda: "new").value == "new"


def test_nobody_waits_for_what_took_too_long_the_last_time():
    results, release = SharedResults(at_once=1, kept=2), threading.Event()
    assert results.get_within(0, "key", 1, release.wait) is None
    release.set()
    results.get("key", 1, lambda: "unused")
    results._entries["key"].seconds = 7200

    release.clear()
    old = results.get_within(3600, "key", 2, lambda: release.wait(60) and "new")
    release.set()
    assert (old.value, old.outdated, old.is_behind) == (True, True, False)
    assert old._replace(computed_at=old.computed_at - timedelta(minutes=2)).is_behind
