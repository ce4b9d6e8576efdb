from datetime import timedelta

import pytest

import kubewake
from kubewake import KubewakeError
from kubewake.analytics.findings.display.figure import Bar, Figure
from kubewake.analytics.history.window import Window, open_window
from kubewake.analytics.investigate.figures.bins import thinned
from kubewake.analytics.investigate.timeline import trace
from kubewake.analytics.investigate.timeline.target import parse_target
from kubewake.analytics.investigate.timeline.trace import Request, read_traces
from kubewake.lake import compaction, hourly_checkpoints
from kubewake.lake.upkeep import Retention, run_upkeep
from tests.pages.stories import END, bad_release
from tests.story import DAY, HOUR, MIDNIGHT, Story, at, stamp


def test_a_pods_lane_follows_its_readiness(release):
    lanes = release.history("shop/deploy/web").lanes()
    crashing = lanes.filter(pod=lanes["pod"][-1]).select("state", "since", "until").rows()
    assert crashing == [("Ready", at(601), at(610)), ("Failing", at(610), at(END))]


def test_a_pod_that_was_first_seen_crashing_is_not_said_to_have_been_starting_until_then(tmp_path):
    story = Story()
    owner = story.replica_set(0, "web")
    earlier = len(story.frames)
    last = {"exitCode": 1, "startedAt": stamp(495), "finishedAt": stamp(500)}
    pod = story.pod(0, owner, "n1")
    story.container(500, pod, {"waiting": {"reason": "CrashLoopBackOff"}}, restarts=5, last=last)
    del story.frames[earlier:-1]

    assert story.watched(tmp_path, END).history("shop/deploy/web").lanes()["state"].to_list() == ["Started", "Failing"]


def test_a_pod_that_was_printed_without_its_node_is_not_said_to_wait_for_one(tmp_path):
    (tmp_path / "pods.txt").write_text(
        "NAME                    READY   STATUS             RESTARTS      AGE\n"
        "cart-7f9c6d5b84-b2k4p   0/1     CrashLoopBackOff   9 (40s ago)   25m\n"
        "cart-7f9c6d5b84-c2k4p   0/1     ImagePullBackOff   0             24m\n"
        "cart-7f9c6d5b84-d2k4p   1/1     Running            0             23m\n"
        "cart-7f9c6d5b84-f2k4p   0/1     Pending            0             22m\n"
        "cart-7f9c6d5b84-g2k4p   0/1     Completed          0             21m\n"
    )
    with kubewake.open_files(tmp_path / "pods.txt", namespace="shop") as (lake, _):
        lanes = lake.history("shop/deploy/cart").lanes().unique("pod", keep="last", maintain_order=True)

    assert lanes["state"].to_list() == ["Failing", "Failing", "Ready", "Waiting for a node", "Succeeded"]


def test_a_history_that_begins_at_an_hourly_checkpoint_is_the_same(tmp_path, monkeypatch):
    story = bad_release()
    for hour in range(1, 5):
        story.finish(hour * HOUR + 60, story.pod(hour * HOUR, story.replica_set(hour * HOUR, f"app{hour}"), "n2"))
    lake = story.watched(tmp_path, 5 * HOUR)
    whole = lake.history("node/n2", since=stamp(3 * HOUR + 30))
    monkeypatch.setattr(hourly_checkpoints, "BYTES_BETWEEN", 1)
    monkeypatch.setattr(compaction, "_SMALL_DAY_BYTES", 0)
    assert not run_upkeep(lake._store, Retention(), everything=True, grace=timedelta(0)).problems
    opened = []
    monkeypatch.setattr(trace, "open_window", lambda shard: opened.append(shard.after) or open_window(shard))

    narrow = lake.history("node/n2", since=stamp(3 * HOUR + 30))
    assert opened == [at(3 * HOUR)]
    assert narrow.lanes().equals(whole.lanes())
    assert narrow.timeline.equals(whole.timeline)


def test_the_history_of_a_deleted_pod_ends_soon_after_it(release):
    name = release.search("shop/pod/web-6b5")["name"][-1]
    assert at(602) < release.history(f"shop/{name}").until < at(700)


def test_search_puts_the_exact_name_first_and_narrows_by_kind_and_namespace(release):
    assert release.search("WEB")["kind"].to_list() == ["Deployment", "Pod", "Pod", "Pod", "ReplicaSet", "ReplicaSet"]
    assert release.search("no/")["name"].to_list() == ["n1", "n2"]
    assert release.search("research/web").is_empty()


def test_two_moments_differ_by_their_fields(release):
    before, after = (release.object_at("shop/deploy/web", stamp(t)) for t in (599, 700))
    assert (before.next_at, after.previous_at, after.since, after.next_at) == (at(600), at(600), at(602), None)
    assert before.diff(after) == [
        ("spec.template.spec.containers[main].image", "images.example/main:1", "images.example/web:2"),
        ("status.readyReplicas", "2", "1"),
    ]
    assert release.object_at("shop/deploy/web", stamp(-700)).object is None
    with pytest.raises(KubewakeError, match="no version of shop/Deployment/absent"):
        release.object_at("shop/deploy/absent")


def test_a_name_that_was_used_again_has_each_object_at_its_own_time(tmp_path):
    story = Story()
    story.remove(100, story.node("n1", 0, cpu="4"))
    story.node("n1", MIDNIGHT + 100, cpu="16")
    lake = story.watched(tmp_path, DAY)

    states = [lake.object_at("node/n1", stamp(t)).object for t in (50, 150, DAY)]
    assert [each and each["status"]["allocatable"]["cpu"] for each in states] == ["4", None, "16"]


def test_many_traces_take_no_more_queries_than_one(release, monkeypatch):
    queries, run = [], Window.run
    monkeypatch.setattr(Window, "run", lambda *given, **named: queries.append(given[1]) or run(*given, **named))
    [extent] = release._extents()
    subjects = ("shop/deploy/web", "node/n1", "node/n2", "research/deploy/trainer")
    requests = [Request(parse_target(each), at(0), at(END)) for each in subjects]

    together = read_traces(release._store, extent, requests)
    assert len(queries) == len(set(queries))
    assert [len(each.pods) for each in together] == [3, 2, 1, 1]


def test_thinning_keeps_a_short_failure():
    bars = [Bar(at(t), at(t + 1), "Failing" if t == 777 else "Ready") for t in range(2000)]
    kept = thinned(bars, lambda bar: bar.state == "Failing")

    assert len(kept) <= 120
    assert sum((bar.until - bar.since for bar in kept), timedelta()) == timedelta(seconds=2000)
    assert [bar.since <= at(777) < bar.until for bar in kept if bar.state == "Failing"] == [True]


@pytest.mark.parametrize("hours", [25, 48, 49, 96, 7 * 24, 8 * 24, 90 * 24])
def test_dated_labels_of_an_axis_are_a_quarter_of_its_width_apart(hours):
    figure = Figure("", at(0), at(hours * 3600), [])
    first, second, *_ = figure.ticks()

    assert (second - first) / figure.length >= 0.25
