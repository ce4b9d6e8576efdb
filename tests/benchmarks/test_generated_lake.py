"""The benchmarks' lake, at a small scale: its figures mean something only while these hold."""

import json

import polars as pl
import pytest

import kubewake
from benchmarks.generator.changes import HOUR, START
from benchmarks.generator.cluster import Cluster
from benchmarks.generator.lakes import CLUSTER, write_lake
from benchmarks.measuring import WrongAnswer
from benchmarks.queries import check_findings
from kubewake.lake.parquet import to_arrow
from kubewake.model.rows import observation_row
from kubewake.model.tables import TABLES

NODES = 12


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return write_lake(tmp_path_factory.mktemp("generated") / "lake", hours=3, nodes=NODES)


def test_every_planted_incident_is_found_and_nothing_else(generated):
    output = json.dumps({"findings": [finding.to_dict() for finding in kubewake.open(generated.path).detect()]})
    check_findings(output, generated.planted)
    assert len({each.detector for each in generated.planted}) == 6
    with pytest.raises(WrongAnswer, match=r"not planted .*storm"):
        check_findings(output, generated.planted[1:])


def test_a_copied_hour_holds_what_storing_its_frames_would(generated):
    typed = [name for name in TABLES["pods"] if name != "object"]
    rows = [observation_row(each.observed(CLUSTER)) for each in Cluster(NODES).hour(2) if each.kind == "Pod"]
    stored = kubewake.open(generated.path).sql(
        "from _raw_pods where namespace <> 'trouble' and epoch(observed_at) >= ?", [START + 2 * HOUR]
    )
    assert set(stored.select(typed).rows()) == set(pl.DataFrame(to_arrow("pods", rows)).select(typed).rows())
