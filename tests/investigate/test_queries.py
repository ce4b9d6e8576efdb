"""The answers are those of the staging that the bundled recording shows."""

import pytest

from kubewake import KubewakeError
from kubewake.api.queries import queries
from kubewake.api.session import ABOUT_THE_SCHEMA

# For each query: its parameters, some of its columns, and the rows that it must begin with.
ANSWERS = {
    "changed_before": (
        {"time": "2026-12-25T09:14:30Z", "minutes": 1},
        ["object", "change"],
        [
            (
                "Node/edge-3",
                "spec.taints[maintenance:NoExecute]: (none) → "
                '{"key":"maintenance","value":"true","effect":"NoExecute"}, by lab',
            ),
            ("Namespace/telemetry", "created, by lab"),
            ("telemetry/Deployment/collector", "created, by lab"),
        ],
    ),
    "disruptions": (
        {},
        ["namespace", "how", "pods"],
        [("media", "OutOfcpu", 169), ("gitlab", "DeletionByTaintManager", 162)],
    ),
    "node_load": (
        {"time": "2026-12-25T09:10:00Z"},
        ["node", "cpu_request_millis", "cpu_allocatable"],
        [("build-2", 7550, "8")],
    ),
    "node_outages": (
        {},
        ["node", "ended_at", "down_seconds"],
        [("edge-1", None, 421), ("edge-2", None, 421), ("edge-3", None, 130)],
    ),
    "noisiest_workloads": (
        {},
        ["namespace", "created"],
        [("media", 169), ("gitlab", 164), ("telemetry", 123), ("shop", 120)],
    ),
    "unavailable_minutes": ({}, ["workload", "unavailable_minutes"], [("Deployment/cruncher", 8.0)]),
    "oom_kills": ({}, ["workload", "kills"], [("Deployment/billing", 18), ("Deployment/exporter", 6)]),
    "incidents_by_team": (
        {},
        ["team", "unavailable_minutes", "unavailable_minutes_before"],
        [("analytics", 8.0, None)],
    ),
    "restarts": ({"namespace": "reports"}, ["restarts", "oom_kills", "memory_limit"], [(5, 6, "128Mi")]),
    "single_points_of_failure": ({}, ["subject", "risk", "detail"], [("StatefulSet/redis", "one_node", "general-2")]),
    "time_to_ready": ({}, ["workload", "max_seconds"], [("Job/finetune", 446)]),
    "pipeline_waits": ({"namespace": "functions"}, ["task", "still_waiting", "max_seconds"], [("scaffold", 1, 468)]),
    "queue_times": (
        {},
        ["namespace", "scheduled", "max_seconds"],
        [("training", 4, 445), ("warehouse", 3, 445), ("simulation", 2, 125)],
    ),
    "rollouts_before_incidents": ({}, ["manager", "followed_by_incident"], [("helm", 0), ("lab", 0)]),
    "ran_on_node": (
        {"node": "build-2"},
        ["pod", "cpu_request_millis"],
        [("resident", 7500), ("affinity-assistant-4b51670530-0", 50)],
    ),
    "refused_creates": (
        {},
        ["namespace"],
        [("tasks",), ("team-a",), ("team-b",), ("team-c",), ("team-d",), ("team-e",)],
    ),
    "restarts_by_image": (
        {},
        ["image", "restarts_in_all", "usual_exit_code"],
        [("registry.example/billing:2.4.0", 18, 137), ("registry.example/exporter:1.4.2", 5, 137)],
    ),
    "scheduler_refusals": ({"namespace": "database"}, ["cause", "pods"], [("volume_unbound", 1)]),
    "single_node_workloads": ({}, ["workload", "only_node", "replicas"], [("Deployment/frontend", "web-4", 12)]),
    "slowest_to_schedule": ({"namespace": "simulation"}, ["waited_seconds", "node"], [(125, "compute-1")]),
    "stuck_terminating": ({"minutes": 0}, ["node", "pods"], [("edge-1", 162), ("edge-3", 123), ("edge-2", 1)]),
    "warnings": ({"rows": "2"}, ["reason", "objects"], [("OutOfcpu", 169), ("SysctlForbidden", 97)]),
}


@pytest.mark.parametrize("name", queries())
def test_each_ready_made_query_gives_the_staged_answer(demo, name):
    parameters, columns, expected = ANSWERS[name]
    assert demo.query(name, **parameters).select(columns).rows()[: len(expected)] == expected


def test_a_comment_does_not_make_a_query_wait_for_every_view():
    assert not ABOUT_THE_SCHEMA.search("-- rows: how many to show\nfrom pods")
    assert ABOUT_THE_SCHEMA.search("-- the columns\n  DESCRIBE pods")


def test_a_query_about_the_past_ignores_what_came_later(demo):
    [row] = demo.query("slowest_to_schedule", namespace="simulation", until="2026-12-25T09:10:28Z", rows=1).to_dicts()
    assert (row["waited_seconds"], row["node"]) == (60, None)


@pytest.mark.parametrize(
    ("name", "parameters", "complaint"),
    [
        ("oom_kill", {}, "did you mean oom_kills"),
        ("ran_on_node", {}, "needs the parameter node"),
        ("warnings", {"nmespace": "a"}, "no parameter nmespace; it has namespace, rows"),
        ("warnings", {"rows": "many"}, "rows must be a whole number"),
        ("warnings", {"since": "1m", "until": "2m"}, "is after until"),
        ("node_load", {"time": "noon"}, "neither a duration"),
    ],
)
def test_a_mistake_in_a_query_is_named(demo, name, parameters, complaint):
    with pytest.raises(KubewakeError, match=complaint):
        demo.query(name, **parameters)
