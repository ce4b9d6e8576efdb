from datetime import timedelta

import msgspec
import pytest

from kubewake.analytics.alerts.follower import ClusterFindings
from kubewake.analytics.alerts.incidents import Ledger, Policy, alerts_due
from kubewake.analytics.alerts.sinks import PROTOCOLS
from kubewake.analytics.alerts.tracking import Evaluation, advance
from kubewake.analytics.alerts.visibility import Visibility
from kubewake.analytics.engine.settings import Mute
from kubewake.analytics.findings.finding import Subject
from kubewake.lake.extent import Extent
from kubewake.lake.streams import Gap
from tests.alerts.helpers import finding, node_failure
from tests.story import DAY, HOUR, at


class Listener:
    """Takes what the detectors report at each moment, and says what a sink would hear. It restarts every time."""

    def __init__(self, first_start=0, **policy):
        self.ledger, self.policy, self.known, self.previous = Ledger(at(first_start)), Policy(**policy), {}, -HOUR

    def __call__(self, t, *seen, mutes=(), gaps=(), down=False):
        recorded = {kind: frozenset([None]) for kind in ("Pod", "Node", "Event")}
        visibility = Visibility(Extent("default", at(-DAY), at(t), at(t), at(-DAY), recorded, list(gaps), False), None)
        self.known = advance(self.known, seen, Evaluation(at(self.previous), visibility, mutes, timedelta(minutes=5)))
        self.previous = t
        self.ledger.forget_old(at(t))
        due = [] if down else alerts_due(ClusterFindings(at(t), self.known), self.ledger, self.policy)
        self.alerts = [alert for alert in due if alert.status != "repeated"]
        for alert in self.alerts:
            self.ledger.record(alert)
        self.ledger = msgspec.json.decode(msgspec.json.encode(self.ledger), type=Ledger)
        return [f"{alert.status} {alert.severity} {alert.finding.id}" for alert in self.alerts]


@pytest.fixture
def hears():
    return Listener()


def test_an_incident_is_told_once_and_resolved_once_it_has_stayed_over(hears):
    assert hears(10, finding()) == ["firing critical web"]
    assert hears(20, finding(summary="It churns more.")) == []
    ended = finding(ended=100, severity="warning")
    assert [hears(t, ended) for t in (399, 400, 401)] == [[], ["resolved critical web"], []]


def test_only_a_rise_in_severity_is_told(hears):
    steps = enumerate(["info", "warning", "critical", "warning", "critical"])
    told = [hears(t, finding(severity=severity)) for t, severity in steps]
    assert told == [[], ["firing warning web"], ["escalated critical web"], [], []]


def test_the_minimum_severity_can_be_raised_and_lowered():
    assert Listener(min_severity="critical")(1, finding(severity="warning")) == []
    assert Listener(min_severity="info")(1, finding(severity="info")) == ["firing info web"]


def test_a_finding_that_comes_and_goes_does_not_flap(hears):
    told = [message for t in range(0, HOUR, 120) for message in hears(t, *([finding()] if t % 240 else []))]
    assert told == ["firing critical web"]


def test_what_returns_after_its_resolve_fires_again_and_must_then_stay_away_longer(hears):
    hears(10, finding())
    hears(400, finding(ended=100))
    assert hears(500, finding()) == ["firing critical web"]
    assert [hears(t, finding(ended=600)) for t in (900, 1800)] == [[], ["resolved critical web"]]


def test_effects_fold_under_their_node_failure_and_the_first_critical_one_is_an_escalation(hears):
    assert hears(60, node_failure()) == ["firing critical n1"]
    queue, storm = finding("api", caused_by="n1", severity="warning"), finding(caused_by="n1")
    assert hears(70, node_failure(), queue) == []
    assert hears(300, node_failure(), queue, storm) == ["escalated critical n1"]
    assert [each.id for each in hears.alerts[0].folded] == ["web", "api"]
    assert hears(310, node_failure(), queue, storm, finding("db", caused_by="n1")) == []


def test_a_storm_that_ends_just_after_its_node_returns_is_no_new_incident(hears):
    hears(60, node_failure(), finding(caused_by="n1"))
    assert hears(110, node_failure(ended=100), finding()) == []
    assert hears(500, node_failure(ended=100), finding(ended=105)) == ["resolved critical n1"]


def test_a_storm_that_outlives_its_node_failure_gets_an_alert_of_its_own(hears):
    hears(60, node_failure(), finding(caused_by="n1"))
    assert hears(500, node_failure(ended=100), finding()) == ["firing critical web", "resolved critical n1"]


def test_an_alert_sent_before_its_cause_was_known_is_not_sent_again_nor_resolved_while_that_lasts(hears):
    hears(10, finding(severity="warning"))
    assert hears(60, node_failure(), finding(caused_by="n1")) == ["firing critical n1"]
    assert hears(500, node_failure(), finding(caused_by="n1", ended=100)) == []
    over = node_failure(ended=600), finding(caused_by="n1", ended=100)
    assert hears(900, *over) == ["resolved critical n1", "resolved warning web"]


def test_an_alert_is_not_resolved_because_a_fuller_diagnosis_replaced_its_finding(hears):
    hears(10, finding(id="evictions", detector="container_failure"))
    assert hears(60, finding()) == ["firing critical web"]
    assert hears(HOUR, finding()) == []
    assert sorted(hears(2 * HOUR, finding(ended=HOUR))) == ["resolved critical evictions", "resolved critical web"]


def test_a_chain_of_three_is_one_alert_that_lasts_as_long_as_any_of_them(hears):
    middle, last = finding(caused_by="n1"), finding("api", caused_by="web")
    assert hears(60, node_failure(), middle, last) == ["firing critical n1"]
    assert {(each.id, each.incident) for each in hears.alerts[0].folded} == {("web", "n1"), ("api", "n1")}
    assert hears(500, node_failure(), finding(caused_by="n1", ended=100), finding("api", ended=100)) == []


def test_stored_findings_that_name_each_other_are_still_sent(hears):
    assert hears(60, finding(caused_by="api"), finding("api", caused_by="web")) == ["firing critical api"]


def test_the_alert_for_a_quota_outlasts_the_first_workload_that_it_refused(hears):
    quota = {"evidence": {"shared_cause": "shop/ResourceQuota/team"}}
    assert hears(60, finding(**quota), finding("api", caused_by="web", **quota)) == ["firing critical web"]
    assert hears(HOUR, finding(ended=100, **quota), finding("api", **quota)) == []


def failed_node(number, **fields):
    about = {"detector": "node_failure", "namespace": None, "subject": Subject("Node", f"n{number}")}
    return finding(f"n{number}", **about | fields)


def test_a_zone_of_1000_nodes_that_fail_over_minutes_is_one_small_page_after_that_for_its_first_node(hears):
    zone = failed_node(0, id="zone", subject=Subject("Zone", "b"))
    told = []
    for t in range(30, 211, 30):
        starts = [start for number in range(1000) if (start := number * 0.18) <= t]
        cause = "zone" if len(starts) >= 550 else None
        nodes = [
            failed_node(number, started=start, caused_by=cause, severity="critical" if t - start >= 60 else "info")
            for number, start in enumerate(starts)
        ]
        told += hears(t, *nodes, *([zone] if cause else []))
    assert told == ["firing critical n0", "firing critical zone"]

    waits = [finding(f"app{number}", namespace=f"team{number % 40}", caused_by="n7") for number in range(1100)]
    assert hears(540, zone, *nodes, *waits) == []
    added_later = Listener()
    assert added_later(540, zone, *nodes, *waits) == ["firing critical zone"]
    for protocol in PROTOCOLS.values():
        body = msgspec.json.encode(protocol.render(added_later.alerts, at(540))).decode()
        assert "1,000 Nodes and 1,100 Deployments in 40 namespaces" in body
        assert len(body) < 50_000


def test_nodes_that_fail_together_and_share_no_zone_are_each_sent_once_no_more_fail(hears):
    nodes = [failed_node(number, started=10 * number) for number in range(3)]
    assert hears(70, *nodes) == ["firing critical n0"]
    assert hears(100, *nodes) == ["firing critical n1", "firing critical n2"]


def test_a_mute_resolves_at_once_and_does_not_silence_what_the_muted_finding_caused(hears):
    both, mutes = (node_failure(), finding(caused_by="n1")), [Mute(detector="node_failure")]
    hears(60, *both)
    assert hears(70, *both, mutes=mutes) == ["firing critical web", "resolved critical n1"]


def test_a_first_start_tells_what_is_open_and_no_history():
    hears = Listener(first_start=5 * HOUR)
    assert hears(HOUR, finding("backlog")) == []
    assert hears(5 * HOUR - 20, finding("backlog", ended=2 * HOUR), finding()) == ["firing critical web"]


def test_an_incident_that_came_and_went_while_the_sink_was_down_is_told_once_as_past():
    hears, ended = Listener(min_severity="critical"), finding(ended=100, severity="warning")
    hears(10, finding(), down=True)
    assert [hears(t, ended) for t in (HOUR, 2 * HOUR, 3 * DAY)] == [["past warning web"], [], []]
    assert hears.ledger.told == {}


def test_an_alert_whose_finding_has_left_the_lake_is_resolved(hears):
    hears(10, finding())
    hears.known = {}
    assert hears(20) == ["resolved critical web"]
    assert "uncertain" in hears.alerts[0].finding.summary


@pytest.mark.parametrize(
    ("kind", "namespace", "holds"),
    [("Pod", None, True), ("Pod", "shop", True), (None, None, True), ("Pod", "other", False), ("Event", None, False)],
)
@pytest.mark.parametrize("afterwards", [[finding(ended=90)], []], ids=["ended", "vanished"])
def test_only_a_gap_in_what_a_finding_rests_on_holds_it_open(hears, kind, namespace, holds, afterwards):
    hears(100, finding())
    gaps = [Gap(kind, namespace, at(100), at(1000), "expired")]
    hears(1001, *afterwards, gaps=gaps)
    assert (hears.known["web"].ended_at is None) == holds
    hears(1300, *afterwards, gaps=gaps)
    assert hears.known["web"].ended_at
    assert hears.known["web"].evidence.get("end_uncertain", False) == holds
