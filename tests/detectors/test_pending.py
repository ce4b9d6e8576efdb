import pytest

from kubewake.model.errors import InputError
from tests.detectors.verdicts import alarms, by_name
from tests.harness import manifests
from tests.story import DAY, HOUR, MINUTE, at, lake_of

SHORTAGE = "0/2 nodes are available: 2 Insufficient cpu."


def waiting(story, name, t=0, cpu="1", message=SHORTAGE, **options):
    pod = story.pod(t, story.replica_set(t, name, requests={"cpu": cpu}, **options))
    story.refuse(t, pod, message)
    return pod


def fill(story, t=-60):
    return [story.add_pod(t, manifests.pod(f"hog-{node}", requests={"cpu": "8"}), node) for node in ("n1", "n2")]


def test_one_message_is_a_dead_end_at_once_or_a_queue_for_an_hour(tmp_path, story):
    story.nodes(2)
    fill(story)
    waiting(story, "huge", cpu="64")
    waiting(story, "queued")
    lake = story.watched(tmp_path, 2 * HOUR)

    def verdicts(t):
        found = by_name(lake.detect(at=at(t)), "pending")
        return {name: (each.cause, each.outlook, each.severity) for name, each in found.items()}

    assert verdicts(59) == {}
    assert verdicts(60) == {
        "huge": ("never_fits", "blocked", "critical"),
        "queued": ("insufficient_resources", "transient", "info"),
    }
    assert verdicts(HOUR)["queued"] == ("insufficient_resources", "transient", "warning")


def test_a_wait_that_ended_is_judged_by_the_cluster_as_it_was(tmp_path, story):
    story.nodes(2)
    hogs = fill(story)
    brief, long = waiting(story, "brief", t=500), waiting(story, "long")
    story.finish(598, hogs[0])
    for pod in (brief, long):
        story.schedule(600, pod, "n1")

    for lake in (story.watched(tmp_path / "watched", HOUR), story.listed(tmp_path / "listed", HOUR)):
        [found] = lake.detect()
        assert (found.subject.name, found.cause, found.ended_at) == ("long", "insufficient_resources", at(600))
    assert list(story.listed(tmp_path / "too late to tell", DAY).detect()) == []


def test_a_wait_of_days_is_one_finding_and_the_pod_is_explained_after_it_has_gone(tmp_path, story):
    story.nodes(2, labels={"pool": "general"})
    message = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
    pod = waiting(story, "typo", nodeSelector={"pool": "genral"}, message=message)
    story.delete(DAY + HOUR, pod)
    lake = story.watched(tmp_path, 3 * DAY)
    name = f"shop/{pod['metadata']['name']}"

    [found] = lake.detect()
    explained, back_then = lake.explain(name), lake.explain(name, at=at(10 * MINUTE))

    assert (found.cause, found.started_at, found.ended_at) == ("selector_matches_no_node", at(0), at(DAY + HOUR))
    assert list(lake.detect(since="1d")) == []
    assert (explained.state, explained.cause, explained.nodes[0].nodes) == ("waited", found.cause, ["n1", "n2"])
    assert (back_then.state, back_then.outlook) == ("waiting", "blocked")
    assert "pool=general" in explained.fix[0]
    assert lake.explain(found.title) == explained
    with pytest.raises(InputError, match="no pod shop/other"):
        lake.explain("shop/other")


def test_a_pod_that_vanished_while_nobody_watched_is_not_stuck(tmp_path, story):
    story.nodes(2)
    story.delete(30, waiting(story, "gone", cpu="64"))

    assert list(lake_of(tmp_path, [*story.observations(10), *story.listing(HOUR)]).detect()) == []


def test_a_pod_is_not_taken_to_wait_on_after_its_stream_has_stopped(tmp_path, story):
    story.nodes(2)
    waiting(story, "unseen", cpu="64")
    records = [*story.observations(), *story.heartbeats(10, ["Pod"]), *story.heartbeats(HOUR, ["Node", "Event"])]

    assert list(lake_of(tmp_path, records).detect()) == []


def test_warnings_alone_prove_a_wait_only_up_to_its_last_refusal(tmp_path, story):
    story.event(0, ("Pod", "brief"), "FailedScheduling", SHORTAGE, until=20, count=2)
    story.event(0, ("Pod", "stuck"), "FailedScheduling", SHORTAGE, until=500, count=3)

    [found] = story.watched(tmp_path, 600, kinds=["Event"]).detect()

    assert (found.subject.name, found.evidence["waited_seconds"]) == ("stuck", 500)
    assert "may have one by now" in found.summary


def test_a_wait_behind_a_dead_node_names_the_failure(tmp_path, story):
    node, _ = story.nodes(2)
    story.node_down(-30, node)
    message = "0/2 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }."
    waiting(story, "local", nodeSelector={manifests.HOSTNAME: "n1"}, message=message)

    findings = story.watched(tmp_path, 600).detect()

    assert alarms(findings) == [("node_failure", "n1", "unreachable"), ("pending", "local", "nodes_not_ready")]
    assert findings[1].caused_by == findings[0].id


def test_explain_says_what_became_of_pods_that_had_a_node_or_never_existed(tmp_path, story):
    story.nodes(2)
    pods = {name: story.add_pod(0, manifests.pod(name), "n1") for name in ("running", "ended", "lost", "failing")}
    story.finish(50, pods["ended"])
    story.delete(50, pods["lost"], "PreemptionByScheduler")
    story.container(50, pods["failing"], {"waiting": {"reason": "ImagePullBackOff"}})
    story.event(5, ("Job", "job"), "FailedCreate", 'Error creating: pods "refused" is forbidden: exceeded quota: q')
    story.event(5, ("Pod", "waiting"), "FailedScheduling", SHORTAGE)
    lake = story.watched(tmp_path, 100)

    states = [*pods, "refused", "waiting"]
    assert [lake.explain(f"shop/{name}").state for name in states] == states
