"""Objects are looked up by name, and Events are matched to them by uid."""

import pytest

from kubewake.analytics.history import window
from kubewake.model.errors import InputError
from tests.harness import manifests
from tests.story import DAY, HOUR, Story, at


def event_with_uid(story, t, about, reason, message, uid=None, **fields):
    event = story.event(t, about, reason, message)
    story.frames.pop()
    event["involvedObject"]["uid"] = uid or about["metadata"]["uid"]
    story.put(t, event | fields)


def test_a_nodes_timeline_has_no_events_of_a_pod_of_the_same_name_elsewhere(tmp_path):
    story = Story()
    story.nodes(2)
    owner = story.create(0, manifests.stateful_set("db"))
    for t, node in ((0, "n1"), (600, "n2")):
        pod = story.add_pod(t, manifests.pod("db-0", owner=owner), node)
        event_with_uid(story, t + 60, pod, "FailedMount", f"with a uid on {node}")
        story.event(t + 70, pod, "FailedMount", f"without one on {node}")
        event_with_uid(story, t + 80, pod, "FailedMount", f"by host on {node}", "unrecorded", source={"host": node})
        story.delete(t + 500, pod)
    lake = story.watched(tmp_path, 1200)

    def told(subject):
        return lake.timeline(subject, fold=False).filter(what="FailedMount")["detail"].to_list()

    for node in ("n1", "n2"):
        assert told(f"node/{node}") == [f"with a uid on {node}", f"without one on {node}", f"by host on {node}"]
    assert told("shop/sts/db") == told("shop/db-0") == told("node/n1") + told("node/n2")


def test_a_refusal_ends_with_its_owner_although_another_takes_the_name(tmp_path):
    story = Story()
    story.nodes(1)
    first = story.create(0, manifests.stateful_set("db"))
    for t in (0, 120):
        event_with_uid(story, t, first, "FailedCreate", 'pods "db-0" is forbidden: exceeded quota: q')
    story.remove(150, first)
    story.create(200, manifests.stateful_set("db"))

    [finding] = story.watched(tmp_path, 201).detect()

    assert finding.ended_at == at(150)


def test_a_look_up_opens_only_the_days_that_have_the_name(tmp_path, monkeypatch):
    story = Story()
    story.nodes(1)
    for day in range(4):
        pod = story.add_pod(day * DAY, manifests.pod(f"job{day}"), "n1")
        story.delete(day * DAY + HOUR, pod)
    lake = story.watched(tmp_path, 3 * DAY + 2 * HOUR)
    opened, connect = [], window.connect
    monkeypatch.setattr(window, "connect", lambda *args, **options: opened.append(1) or connect(*args, **options))

    for look_up, name in [(lake.explain, "shop/job"), (lake.timeline, "shop/job"), (lake.timeline, "shop/sts/job1")]:
        opened.clear()
        with pytest.raises(InputError, match="there is no"):
            look_up(name)
        assert len(opened) == 1  # the last day

    assert lake.explain("shop/job1").at == at(DAY + HOUR)
    assert set(lake.timeline("shop/job1")["object"]) >= {"Pod/job1"}
