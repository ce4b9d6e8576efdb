import io
import json
import re
import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from kubewake import KubewakeError
from kubewake.cli.app import COMMANDS, build_app
from tests.harness import ROOT, in_process, kubewake
from tests.harness.cli import KUBEWAKE
from tests.story import Story

HEAVY = {"aiohttp", "aiokafka", "altair", "duckdb", "jinja2", "kubernetes", "polars", "pyarrow", "vl_convert"}


def run(*arguments, stdin=None, **env):
    """In this process, which saves a second for each command."""
    return CliRunner().invoke(build_app(), arguments, input=stdin, env=env, catch_exceptions=False).stdout


def test_help_imports_no_heavy_library():
    log = kubewake("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert imported & HEAVY == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example_of_it(command):
    assert re.search(rf"Example: .*kubewake {command}\b", " ".join(run(command, "--help").split()))


def test_bash_completes_commands_options_and_query_names():
    script = f"""
        PATH={shlex.quote(str(KUBEWAKE.parent))}:$PATH
        eval "$(_KUBEWAKE_COMPLETE=source_bash kubewake)"
        complete_after() {{
            COMP_WORDS=(kubewake "$@"); COMP_CWORD=$#; _kubewake_completion kubewake; echo "${{COMPREPLY[@]}}"
        }}
        complete_after tim; complete_after report --ou; complete_after sql oom
    """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["timeline", "--output", "oom_kills"]


def test_the_manuals_commands_run(demo):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/investigating.md").read_text(encoding="utf-8"), re.DOTALL)
    commands = [shlex.split(line) for block in blocks for line in block.splitlines() if "kubewake report" not in line]
    assert commands
    for words in commands:
        stdin = words[1] if words[0] == "echo" else None
        assert len(run(*words[words.index("kubewake") + 1 :], stdin=stdin, KUBEWAKE_LAKE=demo.path).splitlines()) > 3


@pytest.mark.parametrize("columns", [80, 160])
def test_a_timeline_fits_the_terminal(demo, columns):
    output = run("timeline", "gitlab/gitlab-runner", "--lake", demo.path, COLUMNS=str(columns))
    assert max(map(len, output.splitlines())) <= columns
    assert re.search(r"09:10:26 +Delete requested +162 pods +DeletionByTaintManager \(over 6m52s\)", output)


def test_a_timeline_spells_out_escape_codes(tmp_path):
    history = Story()
    history.event(0, ("Pod", "a"), "Odd\x1b[2J", "\x1b]0;title\x07")
    output = run("timeline", "shop/a", "--lake", history.watched(tmp_path, 60).path)
    assert "Odd\\x1b[2J" in output
    assert "\x1b" not in output


def test_a_script_keeps_its_tables_and_splits_only_at_real_semicolons(demo):
    script = "create temp table t as select 'é;\n' as s; -- one;\n.schema pods\nselect s, 1 as n\nfrom t"
    assert json.loads(run("sql", "--lake", demo.path, "--format", "json", stdin=script)) == [{"s": "é;\n", "n": 1}]


def test_a_script_stops_at_its_first_mistake(demo):
    done = in_process("sql", "--lake", demo.path, stdin="select 41 + 1;\nfrom podz;\nselect 98 + 1;\n", status=2)
    assert ("42" in done.stdout, "99" in done.stdout) == (True, False)
    assert re.fullmatch(r"kubewake: .*podz.*\n", done.stderr)


def test_sql_without_its_quotes_is_explained(demo):
    with pytest.raises(KubewakeError, match="SQL needs quotes"):
        run("sql", "from", "pods", "--lake", demo.path)


def test_the_shell_survives_a_mistake_shows_comments_and_follows_the_lake(tmp_path, monkeypatch, capsys):
    def stored(cluster):
        history = Story(cluster)
        history.nodes(1)
        return history.watched(tmp_path, 60)

    def typing():
        yield from ("from podz;", ".schema nodes", ".run node_load", "select count(*) + 40 as nodes", "from nodes;")
        stored("west")
        yield from ("select count(*) + 40 as nodes from nodes;", ".quit", "select 99;")

    lines, terminal = typing(), io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    build_app()(["sql", "--lake", stored("east").path], standalone_mode=False)
    output, complaints = capsys.readouterr()
    assert "podz" in complaints
    assert "Whether the node is cordoned." in output
    assert "cpu_allocatable" in output
    assert re.findall(r"^ +(\d\d) *$", output, re.MULTILINE) == ["41", "42"]
