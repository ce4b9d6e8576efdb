import pytest

from tests.scheduling.differential import compare

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def outcomes():
    return list(compare(cases=100, seed=1))


def test_the_replay_agrees_on_whether_each_pod_fits_and_on_the_count_for_each_reason(outcomes):
    assert len(outcomes) == 100
    assert [each for each in outcomes if not each.agrees] == []


def test_no_pod_called_blocked_is_placed_even_once_the_cluster_is_idle(outcomes):
    blocked = [each for each in outcomes if each.outlook == "blocked"]
    assert len(blocked) >= 10
    assert [each for each in blocked if each.placed_on or each.placed_once_idle] == []


def test_every_pod_that_the_scheduler_refuses_gets_a_cause(outcomes):
    assert [each for each in outcomes if not each.placed_on and each.cause == "unknown"] == []


def test_the_cases_place_some_pods_and_make_every_filter_refuse_others(outcomes):
    assert sum(bool(each.placed_on) for each in outcomes) >= 10
    assert {reason for each in outcomes for reason in each.reported} == {
        *("node_unschedulable", "taint", "node_selector", "host_port", "insufficient_resource", "too_many_pods"),
        *("volume_unbound", "volume_node_conflict", "topology_spread", "pod_affinity", "pod_anti_affinity"),
    }
