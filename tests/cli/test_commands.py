import csv
import io
import json
import shlex
import subprocess
import sys

import pytest

from kubewake.cli.failures import exit_status_of
from kubewake.lake.create import create_lake
from tests.harness import in_process, manifests
from tests.story import HOUR, Story, pinned_storm

HOSTILE = "=cmd|\x1b[2J[bold red]'; rm -rf ~ #\u202e"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    story = Story()
    pinned_storm(story, 0, HOUR, name=HOSTILE)
    story.add_pod(0, manifests.pod("huge", requests={"cpu": "64"}))
    return story.watched(tmp_path_factory.mktemp("lake"), HOUR - 1).path


def test_detect_prints_one_json_document_and_fails_only_when_asked(lake):
    printed = in_process("detect", "--lake", lake, "--format", "json", "--fail-on", "critical", status=1).stdout

    document = json.loads(printed)
    findings, [coverage] = document["findings"], document["coverage"]
    assert list(document) == ["findings", "watching", "coverage"]
    assert sorted(finding["detector"] for finding in findings) == ["node_failure", "pending", "storm"]
    assert coverage["findings"] == {"critical": 3, "warning": 0, "info": 0}
    in_process("detect", "--lake", lake, "--at", "2025-03-10T11:59:00Z", "--fail-on", "info", status=0)


def test_a_name_stays_text_in_the_terminal_and_one_with_escape_codes_gets_no_command(lake):
    printed = in_process("detect", "--lake", lake).stdout

    assert "\\x1b[2J[bold red]" in printed
    assert not {"\x1b", "\u202e"} & set(printed)
    assert "Stop it (no command is given" in printed
    assert "--replicas=0" not in printed


def test_a_name_is_no_formula_in_csv_and_whole_in_json(lake):
    query = ["sql", "select distinct workload_name, -1 as n from pods where pinned", "--lake", lake, "--format"]

    [_, [cell, number]] = csv.reader(io.StringIO(in_process(*query, "csv").stdout))

    assert (cell[:5], number) == ("'=cmd", "-1")
    assert json.loads(in_process(*query, "json").stdout) == [{"workload_name": HOSTILE, "n": -1}]


def test_explain_lists_the_nodes_by_their_reason(lake):
    printed = in_process("explain", "shop/huge", "--lake", lake).stdout

    assert printed.startswith("BLOCKED never_fits  shop/huge")
    assert "n1 and n2" in printed.partition("Nodes that refuse it")[2]


def test_one_pods_yaml_is_enough_for_an_explanation(tmp_path):
    (tmp_path / "pod.yaml").write_text("""
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, creationTimestamp: "2025-03-10T12:00:00Z"}
spec: {nodeSelector: {disk: ssd}, containers: [{name: main}]}
status:
  phase: Pending
  conditions:
  - {type: PodScheduled, status: "False", lastTransitionTime: "2025-03-10T12:00:01Z",
     message: "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."}
""")

    answer = json.loads(in_process("explain", "shop/web", tmp_path / "pod.yaml", "--format", "json").stdout)

    assert (answer["state"], answer["cause"]) == ("waiting", "selector_matches_no_node")
    assert "disk=ssd" in answer["summary"]
    assert "--captured-at" in in_process("detect", tmp_path / "pod.yaml").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("detect --lake nowhere", 2, "there is no lake at"),
        ("detect --lake empty", 2, "holds no data yet"),
        ("detect --lake empty --fail-on warning", 4, "holds no data yet"),
        ("detect empty", 2, "is a lake"),
        ("detect missing.json", 2, "missing.json"),
        ("detect --lake {lake} --since yesterday", 2, "'yesterday' is neither a duration"),
        ("detect --lake {lake} --cluster prod", 2, "no cluster named prod; it has default"),
        ("explain hgue --lake {lake}", 2, "there is no hgue in the data; did you mean shop/huge?"),
        ("sql 'from podz' --lake {lake}", 2, "podz does not exist"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(lake, tmp_path, arguments, status, cause):
    create_lake(tmp_path / "empty")

    [line] = in_process(*shlex.split(arguments.format(lake=lake)), status=status, cwd=tmp_path).stderr.splitlines()

    assert cause in line


@pytest.mark.parametrize("output", ["table", "csv"])
def test_a_closed_pipe_is_not_taken_for_a_finding(lake, output):
    command = [sys.executable, "-c", "from kubewake.cli import main; main()", "sql", "from range(3000), pods limit 300"]
    with subprocess.Popen([*command, "--lake", lake, "--format", output], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_namespace_is_shown_with_the_node_failure_behind_its_findings(lake):
    def shown(namespace):
        printed = in_process("detect", "--lake", lake, "-n", namespace, "--format", "json").stdout
        return len(json.loads(printed)["findings"])

    assert (shown("shop"), shown("other")) == (3, 0)


def test_a_bug_of_ours_has_a_status_of_its_own(capsys):
    assert exit_status_of(lambda: 1 / 0) == 70
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_damaged_file_is_named_and_once_set_aside_is_a_gap(tmp_path):
    story = Story()
    pinned_storm(story, 0, HOUR)
    story.watched(tmp_path, HOUR - 1)
    [damaged] = tmp_path.glob("pods/cluster=default/*/12-*.parquet")
    damaged.write_bytes(damaged.read_bytes()[:500])

    assert "status --verify" in in_process("detect", "--lake", tmp_path, status=4).stderr
    assert damaged.name in in_process("status", "--lake", tmp_path, status=4).stdout
    in_process("compact", "--set-aside", "--lake", tmp_path)

    assert [path.name for path in (tmp_path / "damaged").rglob("*.parquet")] == [damaged.name]
    assert "a damaged pods file was set aside" in " ".join(in_process("detect", "--lake", tmp_path).stdout.split())
