"""Incidents that a checkpoint cuts in two are found as if it were not there. Here it is the one at midnight."""

import pytest

from kubewake.analytics.history import shards
from kubewake.lake import compaction
from kubewake.model.marks import Mark
from kubewake.testing.manifests import manifest
from tests.detectors.serving import edit, running, service
from tests.detectors.test_admission import NO_ANSWER
from tests.detectors.test_pending import fill, waiting
from tests.detectors.test_skew import drained
from tests.story import HOUR, MIDNIGHT, Story, at, lake_of

END = MIDNIGHT + 10
EVENING = MIDNIGHT - 3 * HOUR
QUOTA = "is forbidden: exceeded quota: {}, requested: pods=1, used: pods=1, limited: pods=1"


def add_refusals(story):
    """Neither is refused again, and each is given up after midnight."""
    for name, length in (("blip", 15), ("refused", 100)):
        owner = story.replica_set(MIDNIGHT - 200, name, 2)
        story.pod(MIDNIGHT - 200, owner, "n1")
        message = f'Error creating: pods "{name}-x" {QUOTA.format("team")}'
        story.event(MIDNIGHT - 200, owner, "FailedCreate", message, until=MIDNIGHT - 200 + length)
        story.scale(MIDNIGHT + 5, owner, 1)


def add_webhook(story):
    """Its refusals fall silent, and its Service is still missing, which is only watched."""
    webhooks = [{"name": "pods.example.com", "clientConfig": {"service": {"namespace": "policy", "name": "gate"}}}]
    story.create(
        0, manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "gate", webhooks=webhooks)
    )
    story.event(MIDNIGHT - 1500, story.replica_set(0, "api"), "FailedCreate", NO_ANSWER, until=MIDNIGHT - 1195)


def add_waits(story):
    fill(story)
    story.schedule(MIDNIGHT + 1, waiting(story, "brief", MIDNIGHT - 100, cpu="8"), "n1")
    story.delete(MIDNIGHT - 3, waiting(story, "huge", MIDNIGHT - 300, cpu="64"))
    waiting(story, "huge", MIDNIGHT - 3, cpu="64", revision="5d8f6b7c9")


def add_quotas(story):
    for name, fills_at, frees_at in (("full", EVENING, END + 1), ("freed", 100, 1000), ("touched", 100, 160)):
        quota = story.create(0, manifest("v1", "ResourceQuota", name, status={"hard": {"secrets": "2"}}))
        for t, used in ((fills_at, "2"), (frees_at, "1")):
            edit(story, t, quota, "status", used={"secrets": used})
    story.event(EVENING + 60, ("Certificate", "tls"), "Failed", f"secrets {QUOTA.format('full')}", warning=True)


def incidents():
    story = Story()
    story.nodes(2)
    for add in (add_refusals, add_webhook, add_waits, add_quotas):
        add(story)
    running(story, "web")
    edit(story, EVENING, service(story, "web"), selector={"app": "other"})
    drained(story, "two", 2)
    return story


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The findings by the name of their subject, from two windows and from one."""
    story = incidents()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compaction, "_SMALL_DAY_BYTES", 0)  # or the last hour's file would hold the whole day
        lake = story.watched(tmp_path_factory.mktemp("cuts"), END)
        cut = lake.detect()
        patch.setattr(shards, "checkpoint_days", lambda *_: [])
        return [{each.subject.name: each for each in findings} for findings in (cut, lake.detect())]


def test_two_windows_give_the_findings_of_one(found):
    fields = ("id", "cause", "severity", "peak_severity", "started_at", "ended_at", "caused_by", "trigger")
    cut, whole = ({name: [getattr(each, field) for field in fields] for name, each in one.items()} for one in found)
    assert cut == whole


def test_what_is_reported_only_while_it_lasts_leaves_nothing(found):
    assert found[0].keys().isdisjoint({"blip", "brief", "touched"})


@pytest.mark.parametrize(
    ("name", "severity", "started", "ended"),
    [
        ("refused", "warning", MIDNIGHT - 200, MIDNIGHT - 100),
        ("gate", "warning", MIDNIGHT - 1500, MIDNIGHT - 1195),
        ("huge", "critical", MIDNIGHT - 300, None),
        ("full", "warning", EVENING, None),
        ("freed", "info", 100, 1000),
        ("web", "critical", EVENING, None),
        ("two", "info", 1, None),
    ],
)
def test_each_incident_keeps_its_severity_and_times(found, name, severity, started, ended):
    finding = found[0][name]
    assert (finding.severity, finding.started_at, finding.ended_at) == (severity, at(started), ended and at(ended))


def test_what_ended_in_a_gap_before_midnight_is_found_by_the_list_after_it(tmp_path, story):
    story.nodes(1)
    pod = story.pod(0, story.replica_set(0, "video"), "n1")
    before = story.observations()
    story.fail(MIDNIGHT - 1800, pod, "Evicted", "The node was low on resource: memory.")
    gap = Mark("default", "gap", at(MIDNIGHT - HOUR), at(END), "Pod")
    heartbeats = story.heartbeats(MIDNIGHT - HOUR)

    [found] = lake_of(tmp_path, [*before, *heartbeats, gap, *story.listing(END)]).detect()

    assert (found.cause, found.ended_at) == ("evicted", at(MIDNIGHT - 1800))
