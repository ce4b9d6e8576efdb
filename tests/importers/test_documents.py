"""JSON and YAML in the shapes that kubectl, the API server and jq give them."""

import json

import pytest

from kubewake.ingest.importers.items import Skipped
from tests.importers import samples
from tests.importers.samples import (
    OBJECTS,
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
    typed_list,
)

FRAMES = [frame("ADDED", each) for each in OBJECTS]
SHAPES = {
    "pretty objects": pretty(*OBJECTS),
    "objects with nothing between": lines(*OBJECTS).replace("\n", ""),
    "List": pretty(kubectl_list(*OBJECTS)),
    "List on one line": lines(kubectl_list(*OBJECTS)),
    "List without indentation": json.dumps(kubectl_list(*OBJECTS), indent=0),
    "array": pretty(list(OBJECTS)),
    "frames": lines(*FRAMES),
    "pretty frames": pretty(*FRAMES),
    "typed lists": pretty(*(typed_list(each["kind"], each) for each in OBJECTS)),
    "typed lists that name their kind last": "".join(
        json.dumps(typed_list(each["kind"], each), sort_keys=True) for each in OBJECTS
    ),
    "YAML List": as_yaml(kubectl_list(*OBJECTS)),
    "YAML List in flow style": f"apiVersion: v1\nkind: List\nitems: {json.dumps(OBJECTS)}\n",
    "YAML sequence": as_yaml(list(OBJECTS)),
    "YAML documents": as_yaml(*OBJECTS),
    "YAML documents with no separator": "".join(map(as_yaml, OBJECTS)),
    "YAML frames": as_yaml(*FRAMES),
    "YAML typed lists": as_yaml(*(typed_list(each["kind"], each) for each in OBJECTS)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_objects(shape):
    found = objects_in(SHAPES[shape])
    assert [(each["kind"], each["metadata"]["name"]) for each in found] == [
        ("Pod", "web"),
        ("Node", "edge-1"),
        ("Event", "web.1"),
    ]
    assert found == objects_in(lines(*OBJECTS))


def test_both_event_apis_give_the_same_event():
    renamed = {"involvedObject": "regarding", "message": "note", "count": "deprecatedCount"}
    renamed["lastTimestamp"] = "deprecatedLastTimestamp"
    newer = {renamed.get(key, key): value for key, value in event("e").items()} | {"apiVersion": "events.k8s.io/v1"}
    assert objects_in(pretty(newer)) == objects_in(pretty(event("e")))


def test_other_kinds_are_skipped_even_under_a_name_that_we_know():
    volcano = samples.obj("Job", "train", api_version="batch.volcano.sh/v1alpha1")
    bookmark = frame("BOOKMARK", {"kind": "Pod", "metadata": {"resourceVersion": "9"}})
    assert items_in(lines(volcano, samples.secret(), bookmark)) == [
        Skipped("Job (batch.volcano.sh/v1alpha1)"),
        Skipped("Secret"),
        Skipped("BOOKMARK frame"),
    ]


def test_yaml_anchors_reach_from_one_item_to_the_next():
    text = """\
kind: PodList
items:
  - metadata: {name: a, labels: &shared {tier: "web", debug: no}}
  - metadata:
      name: b
      labels: {<<: *shared, tier: db}
"""
    labels = [each["metadata"]["labels"] for each in objects_in(text)]
    assert labels == [{"tier": "web", "debug": "no"}, {"tier": "db", "debug": "no"}]


def test_a_yaml_tag_runs_nothing(tmp_path):
    text = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nx: !!python/object/apply:os.mkdir [{tmp_path}/ran]\n"
    assert names_and_faults(text) == (["a"], [])
    assert not (tmp_path / "ran").exists()


PODS = [pod("a"), pod("b"), pod("c")]


@pytest.mark.parametrize(
    ("text", "sound", "broken"),
    [
        (lines(*PODS), '"name":"b"', '"name":b'),
        (lines(*PODS), '"name":"b"', '"name":7'),
        (pretty(*PODS), '"name": "b"', '"name": "b'),
        (pretty(kubectl_list(*PODS)), '"name": "b"', '"name": "b'),
        (pretty(kubectl_list(*PODS)), '"name": "b"', '"name": {"b"'),
        (as_yaml(*PODS), "name: b", "name: [b"),
        (as_yaml(kubectl_list(*PODS)), "name: b", "name: [b"),
    ],
    ids=["line", "type", "document", "quote in item", "brace in item", "YAML document", "YAML item"],
)
def test_a_broken_record_costs_only_itself_and_is_placed_by_line(text, sound, broken):
    names, (fault,) = names_and_faults(text.replace(sound, broken))
    assert names == ["a", "c"]
    assert text[: text.index("uid-a")].count("\n") + 1 < fault.line <= text[: text.index(sound)].count("\n") + 1


@pytest.mark.parametrize("write", [lines, pretty, as_yaml])
def test_a_list_that_is_cut_off_keeps_its_whole_items(write):
    text = write(kubectl_list(*PODS))
    names, (fault,) = names_and_faults(text[: text.index("uid-c") + 2])
    assert names == ["a", "b"]
    assert "cut off" in fault.cause


def test_a_line_that_lost_its_start_is_reported():
    assert names_and_faults(lines(*PODS)[20:]) == (["b", "c"], [(1, "the start of this record is missing")])


def test_an_item_whose_kind_nothing_names_is_not_guessed():
    names, (fault,) = names_and_faults(pretty([samples.untyped(pod("a"))]))
    assert not names
    assert "what kind" in fault.cause
