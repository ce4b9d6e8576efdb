from kubewake.analytics.history.shards import shards
from kubewake.analytics.history.window import open_window
from kubewake.lake.extent import read_extent
from kubewake.lake.store import open_store
from kubewake.model.kinds import KINDS
from tests.harness import manifests


def test_a_window_holds_the_kinds_that_it_has_rows_of_and_not_all_that_are_watched(story, tmp_path):
    story.node("n1")
    story.event(10, story.pod(0, story.replica_set(0, "web"), "n1"), "Pulled")
    story.create(20, manifests.service("web"))
    story.create(90, manifests.claim("later"))
    store = open_store(story.watched(tmp_path, 100).path)
    [shard] = shards(store, read_extent(store, "default"), at=story.at(50))

    with open_window(shard) as window:
        assert set(filter(window.holds, KINDS)) == {"Node", "Pod", "Event", "ReplicaSet", "Service"}
