"""`kubewake import` as a user meets it."""

import json

import pytest

from kubewake.model.errors import InputError
from tests.harness import in_process
from tests.importers.samples import FORMATS, frame, lines, pod, pretty, secret

ONE_BAD_LINE = lines(frame("ADDED", pod("a"))) + '{"type":"ADDED","obj\n' + lines(frame("ADDED", pod("b")), secret())


def test_the_summary_says_what_was_read_skipped_and_already_there(tmp_path):
    first = in_process("import", "-", "--lake", tmp_path, stdin=ONE_BAD_LINE)
    assert first.stderr == "kubewake: stdin:2: the JSON is broken or cut off\n"
    assert first.stdout.splitlines() == [
        "Read 2 records from 1 file: Pod 2.",
        "They show cluster default at 2025-03-01T09:00:00Z.",
        "Skipped 1 record of other sorts: Secret 1.",
        "Could not read 1 record.",
    ]
    again = in_process("import", "-", "--lake", tmp_path, "--format", "json", stdin=pretty(pod("a"), pod("c")))
    summary = json.loads(again.stdout)
    assert (summary["read"], summary["already_there"], summary["until"]) == ({"Pod": 2}, 1, "2025-03-01T09:00:00Z")


def test_a_missing_file_is_one_line_and_makes_no_lake(tmp_path):
    done = in_process("import", "nowhere.json", cwd=tmp_path, status=2)
    assert done.stderr == "kubewake: cannot read nowhere.json: No such file or directory\n"
    assert not list(tmp_path.iterdir())


def test_strict_stops_at_a_bad_record_and_stores_nothing_of_any_path(lake):
    with pytest.raises(InputError, match=r"input-2:2: the JSON is broken"):
        lake.load(FORMATS["watch"], ONE_BAD_LINE, strict=True)
    assert not lake.store.files("")


def test_any_number_of_bad_records_is_counted_and_the_first_are_named(lake):
    summary = lake.load('{"type":"ADDED","obj\n' * 1500 + FORMATS["watch"])
    assert (summary.read.total(), summary.bad_records, len(summary.problems)) == (3, 1500, 20)


def test_every_format_is_already_there_the_second_time(lake):
    lake.load(*FORMATS.values())
    again = lake.load(*FORMATS.values())
    assert again.already_there == again.read.total() > len(FORMATS)


def test_progress_runs_up_to_the_size_of_the_input(lake):
    calls = []
    lake.load(FORMATS["watch"], FORMATS["audit"], progress=lambda done, total: calls.append((done, total)))
    size = len((FORMATS["watch"] + FORMATS["audit"]).encode())
    assert calls == sorted(calls)
    assert calls[-1] == (size, size)
