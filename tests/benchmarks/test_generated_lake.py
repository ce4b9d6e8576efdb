"""The benchmarks' lake, at a small scale: its figures mean something only while these hold."""

import json
from unittest.mock import patch

import pytest

import kubewake
from benchmarks.generator.changes import HOUR, START
from benchmarks.generator.cluster import Cluster
from benchmarks.generator.lakes import CLUSTER, write_lake
from benchmarks.measuring import WrongAnswer
from benchmarks.questions import check_findings
from kubewake.lake.parquet import to_frame
from kubewake.model.kinds import KINDS
from kubewake.model.rows import observation_row
from kubewake.model.tables import OBSERVATION_TABLES, TABLES

NODES = 12


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    with patch("benchmarks.generator.lakes._FLUSH_SECONDS", HOUR // 3):  # or 300 files are written only to be merged
        return write_lake(tmp_path_factory.mktemp("generated") / "lake", hours=3, nodes=NODES)


def test_every_planted_incident_is_found_and_nothing_else(generated):
    output = json.dumps({"findings": [finding.to_dict() for finding in kubewake.open(generated.path).detect()]})
    check_findings(output, generated.planted)
    assert len({each.detector for each in generated.planted}) == 9
    with pytest.raises(WrongAnswer, match=r"not planted .*storm"):
        check_findings(output, generated.planted[1:])
    with pytest.raises(WrongAnswer, match="is by helm, not flux"):
        check_findings(output, [each._replace(trigger_by=each.trigger_by and "flux") for each in generated.planted])


def test_each_hour_has_an_edit_of_every_rolling_deployment_with_its_manager(generated):
    edits = kubewake.open(generated.path).sql(
        "select changed_by, fields from changes where action = 'changed' and namespace <> 'trouble'"
    )
    assert len(edits) == 3 * (NODES // 5)
    assert set(edits["changed_by"]) <= {"helm", "argocd-controller", "kubectl-set"}
    assert {each["field"] for fields in edits["fields"] for each in fields} == {
        "spec.template.spec.containers[main].image"
    }


@pytest.mark.parametrize("table", OBSERVATION_TABLES)
def test_a_copied_hour_holds_what_storing_its_frames_would(generated, table):
    cluster = Cluster(NODES)
    changes = [each for each in cluster.hour(2) if KINDS[each.kind].table == table]
    rows = [observation_row(each.observed(CLUSTER)) for each in changes]
    stored = kubewake.open(generated.path).sql(
        f"from _raw_{table} where coalesce(namespace, name) not similar to ? and epoch(observed_at) >= ?",
        ["trouble|reserved-.*", START + 2 * HOUR],
    )
    assert set(stored.select(*TABLES[table]).rows()) == set(to_frame(table, rows).rows())
