"""A watch that stops while others go on, beside kinds that are silent for a good reason."""

import pytest

from kubewake.lake.extent import read_extent
from kubewake.lake.store import open_store
from kubewake.model.marks import Mark
from tests.story import Story, at, lake_of

END, STOP = 3600, 600
CUSTOM = "Certificate.cert-manager.io"


def beat(kind, until, source="w", namespace=None):
    return "heartbeat", 0, until, {"kind": kind, "source": source, "namespace": namespace}


def mark(type_, kind, since, until, **fields):
    return type_, since, until, {"kind": kind, **fields}


GOES_ON = beat("Service", END)
# By cluster: its marks, and the streams that are stalled.
CASES = {
    "stalled": (
        [GOES_ON, *(beat(kind, STOP) for kind in ("Node", "Event", "Deployment", CUSTOM))],
        [(CUSTOM, None), ("Deployment", None), ("Event", None), ("Node", None)],
    ),
    "one-namespace": ([beat("Pod", END, namespace="a"), beat("Pod", STOP, namespace="b")], [("Pod", "b")]),
    "not-resumed": ([GOES_ON, beat("Node", STOP, "old")], [("Node", None)]),
    "only-the-exporter-is-left": ([beat("Node", STOP), beat("Event", STOP)], [("Node", None)]),
    "quiet": ([GOES_ON, beat("Node", END)], []),
    "a-little-late": ([GOES_ON, beat("Node", END - 120)], []),
    "all-stopped": ([beat("Pod", STOP), beat("Node", STOP)], []),
    "second-watcher": ([GOES_ON, beat("Pod", STOP, namespace="a"), beat("Pod", END, "other")], []),
    "forbidden": ([GOES_ON, beat("Node", STOP), mark("gap", "Node", STOP, END, source="w", detail="forbidden")], []),
    "imported-once": ([GOES_ON, mark("imported", "Pod", STOP, STOP, source="list")], []),
    "imported-later": ([beat("Node", STOP), mark("imported", "Pod", END, END, source="list")], []),
    "narrowed": (
        [
            *(beat(kind, STOP, "old") for kind in ("Pod", CUSTOM)),
            beat("Lease", STOP, "old", "kube-system"),
            beat("Pod", END, namespace="a"),
        ],
        [],
    ),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    records = []
    for cluster, (marks, _) in CASES.items():
        story = Story(cluster)
        story.event(END if "exporter" in cluster else 0, ("Pod", "web"), "Pulled")
        records += story.observations()
        records += [Mark(cluster, type_, at(since), at(until), **fields) for type_, since, until, fields in marks]
    return open_store(lake_of(tmp_path_factory.mktemp("stalls"), records).path)


@pytest.mark.parametrize("cluster", CASES)
def test_only_a_watch_that_should_go_on_is_stalled(store, cluster):
    gaps = [gap for gap in read_extent(store, cluster).gaps if gap.reason.startswith("stalled")]

    assert [(gap.kind, gap.namespace) for gap in gaps] == CASES[cluster][1]
    assert all((gap.since, gap.until) == (at(STOP), at(END)) for gap in gaps)


def test_the_time_before_a_stall_has_no_gap(store):
    assert read_extent(store, "stalled", at(STOP - 1)).gaps == []
