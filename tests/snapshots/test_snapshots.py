"""What the reading commands print, kept as text. To accept a change, run with UPDATE_SNAPSHOTS=1 and read the diff."""

import os
from pathlib import Path

import pytest

from kubewake.cli.app import build_app
from tests.snapshots import stories

HERE = Path(__file__).parent


@pytest.fixture
def transcript(capsys, monkeypatch):
    """Runs commands on a lake, and compares all that they print with the file of that name."""
    monkeypatch.setenv("COLUMNS", "120")
    app = build_app()

    def check(name, lake, commands):
        text = ""
        for command in commands:
            app([*command.split(), "--lake", lake.path], standalone_mode=False)
            text += f"$ kubewake {command}\n{capsys.readouterr().out}\n"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            (HERE / f"{name}.txt").write_text(text)
        assert text == (HERE / f"{name}.txt").read_text()

    return check


def questions_about(findings):
    """`explain` for one finding of each cause, and `timeline` for one of each detector."""
    ordered = sorted(findings, key=lambda each: each.key)
    pods = {each.cause: f"{each.namespace}/{each.evidence['pod']}" for each in ordered if "pod" in each.evidence}
    subjects = {each.detector: each.title for each in ordered if each.subject.kind != "Namespace"}
    return [*(f"explain {pod}" for pod in pods.values()), *(f"timeline {title}" for title in subjects.values())]


def test_the_demo(demo, demo_findings, transcript):
    transcript("demo", demo, ["detect", *questions_about(demo_findings)])


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    return stories.bad_day().watched(tmp_path_factory.mktemp("watched"), stories.END)


def test_the_stories_as_watched(watched, transcript):
    transcript("stories-watched", watched, ["detect", *questions_about(watched.detect())])


def test_the_stories_as_listed(tmp_path, transcript):
    transcript("stories-listed", stories.bad_day().listed(tmp_path, stories.END), ["detect"])


def test_the_json_of_findings(watched, transcript):
    transcript("stories-json", watched, ["detect --format json"])
