import importlib
import json
import re
import subprocess

import pytest
from prometheus_client import REGISTRY

from tests.alerts.helpers import debian_program
from tests.deploy.containers import CHART, rendered

NOW = "0+60x60"  # a timestamp that keeps up with the clock, sampled each minute
STUCK = "1x60"

# For each alert, series that must raise it, and look-alikes that must not.
CASES = {
    "KubewakeDown": ({"up": "1x30 0x30"}, {"up": "1x57 0x3"}),
    "KubewakeNotReady": ({"kubewake_ready": "0x60"}, {"kubewake_ready": "1x57 0x3"}),
    "KubewakeNotFlushing": (
        {"kubewake_last_flush_timestamp_seconds": STUCK, "kubewake_buffered_records": "9x60"},
        {"kubewake_last_flush_timestamp_seconds": STUCK, "kubewake_buffered_records": "0x60"},
    ),
    "KubewakeWatchLagging": ({"kubewake_watch_lag_seconds": NOW}, {"kubewake_watch_lag_seconds": "300x60"}),
    "KubewakeConsumerLagging": (
        {"kubewake_consumer_lag_messages": "50000x60"},
        {"kubewake_consumer_lag_messages": "0x55 50000x5"},
    ),
    "KubewakeGap": ({"kubewake_gaps_total": "0x55 1x5"}, {"kubewake_gaps_total": "0x5 1x55"}),
    "KubewakeQuarantine": ({"kubewake_quarantined_total": "0x55 1x5"}, {"kubewake_quarantined_total": "7x60"}),
    "KubewakeUpkeepFailing": (
        {"kubewake_last_upkeep_timestamp_seconds": STUCK},
        {"kubewake_last_upkeep_timestamp_seconds": "0x60"},
    ),
    "KubewakeNotEvaluating": (
        {"kubewake_last_evaluation_timestamp_seconds": STUCK},
        {"kubewake_last_evaluation_timestamp_seconds": NOW},
    ),
    "KubewakeClusterSilent": (
        {"kubewake_evaluated_until_timestamp_seconds": STUCK},
        {"kubewake_evaluated_until_timestamp_seconds": NOW},
    ),
    "KubewakeAlertsNotDelivered": ({"kubewake_sink_failing": "1x60"}, {"kubewake_sink_failing": "0x57 1x3"}),
    "KubewakeDetectorFailing": ({"kubewake_detector_failing": "1x60"}, {"kubewake_detector_failing": "0x57 1x3"}),
}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    objects = rendered(tmp_path_factory.mktemp("helm"), "monitoring.rules=true", "monitoring.podMonitor=true")
    [spec] = [each["spec"] for each in objects if each["kind"] == "PrometheusRule"]
    return spec


def test_each_rule_fires_on_its_fault_and_not_on_a_look_alike(rules, tmp_path):
    assert [rule["alert"] for rule in rules["groups"][0]["rules"]] == list(CASES)

    def case(alert, series, firing):
        check = {"expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})', "eval_time": "60m"}
        return {
            "interval": "1m",
            "input_series": [
                {"series": f'{name}{{job="ops/kubewake"}}', "values": each} for name, each in series.items()
            ],
            "promql_expr_test": [check | {"exp_samples": [{"labels": "{}", "value": 1}] if firing else []}],
        }

    tests = [case(alert, series, series is pair[0]) for alert, pair in CASES.items() for series in pair]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": tests}))
    command = [debian_program("promtool", "prometheus"), "test", "rules", "tests.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_name_only_metrics_that_the_services_export():
    importlib.import_module("kubewake.service.run")
    exported = {each.name + ("_total" if each.type == "counter" else "") for each in REGISTRY.collect()}
    used = set(re.findall(r"kubewake_\w+", (CHART / "files" / "rules.yaml").read_text()))
    assert used
    assert used <= exported
