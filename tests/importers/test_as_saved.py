"""Every format gives the same result however it was saved, and nothing crashes a reader."""

import contextlib
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewake.ingest.importers.items import Found
from kubewake.ingest.importers.limits import Unreadable
from tests.importers.samples import (
    FORMATS,
    as_yaml,
    event,
    frame,
    items_in,
    kubectl_list,
    lines,
    names_and_faults,
    objects_in,
    pod,
    pretty,
)

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

HABITS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "prompts": lambda text: f"ada@laptop:~$ kubectl get all\n{text}ada@laptop:~$ \n",
    "warnings": lambda text: f"Warning: v1 is deprecated\nE0301 09:00:00 memcache.go:287] couldn't get: x\n{text}",
    "ticket": lambda text: f"Hi,\n\nthis is what I see: odd.\n\n```console\n{text}```\n\nThanks!\n",
    "indented": lambda text: textwrap.indent(text, "    "),
    "web indentation": lambda text: re.sub("(?m)^ +", lambda indent: "\xa0" * len(indent[0]), text),
    "colours": lambda text: re.sub(r"\w+", lambda word: f"\x1b[1;34m{word[0]}\x1b[0m", text),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": lambda text: text.rstrip("\n"),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_of_saving_changes_nothing(habit):
    for name, text in FORMATS.items():
        assert objects_in(text), name
        assert objects_in(HABITS[habit](text)) == objects_in(text), name


def test_one_paste_may_hold_every_format():
    paste = "".join(f"$ kubectl {name}\n{text}" for name, text in FORMATS.items())
    assert objects_in(paste) == [each for text in FORMATS.values() for each in objects_in(text)]


@seeded
@given(st.sampled_from(sorted(FORMATS)), st.sampled_from(sorted(HABITS)), st.integers(1, 50))
def test_where_reads_split_the_bytes_changes_nothing(name, habit, chunk_size):
    assert objects_in(HABITS[habit](FORMATS[name]), chunk_size=chunk_size) == objects_in(FORMATS[name])


AWKWARD = st.lists(st.sampled_from([*'{}[]",:\\\n -#&*|é😀', '"items": [', "\n- ", "\n---\n", "null", "007"]))
WRITERS = [lines, pretty, as_yaml]


@seeded
@given(st.lists(AWKWARD.map("".join), min_size=1, max_size=4), st.sampled_from(WRITERS), st.booleans())
def test_any_message_comes_back_as_it_was_written(messages, write, as_list):
    events = [event(f"e{number}", message=message) for number, message in enumerate(messages)]
    text = write(kubectl_list(*events)) if as_list else write(*events)
    assert [each["message"] for each in objects_in(text)] == messages


@seeded
@given(st.data())
def test_a_line_cut_anywhere_is_reported_and_costs_no_other(data):
    first, second, third = (lines(frame("ADDED", pod(name))) for name in "abc")
    cut = data.draw(st.integers(2, len(second) - 2))
    names, faults = names_and_faults(f"{first}{second[:cut]}\n{third}{first}")
    assert names == ["a", "c", "a"]
    assert [fault.line for fault in faults] == [2]


@seeded
@given(st.sampled_from(["watch", "pretty watch", "JSON List"]), st.data())
def test_json_cut_anywhere_gives_a_prefix_of_its_objects(name, data):
    def found(text):
        return [item.object for item in items_in(text) if isinstance(item, Found)]

    text = FORMATS[name]
    kept = found(text[: data.draw(st.integers(0, len(text)))])
    assert kept == found(text)[: len(kept)]


@seeded
@given(st.sampled_from(sorted(FORMATS)), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4), st.integers(0, 9))))
def test_damage_gives_faults_with_real_line_numbers_and_never_a_crash(name, edits):
    content = FORMATS[name].encode()
    for share, inserted, removed in edits:
        place = int(share * len(content))
        content = content[:place] + inserted + content[place + removed :]
    with contextlib.suppress(Unreadable):
        last_line = content.count(b"\n") + content.count(b"\r") + 1
        assert all(1 <= getattr(item, "line", 1) <= last_line for item in items_in(content))
