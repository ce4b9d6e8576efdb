"""Three clusters whose objects have the same names and even the same uids, and whose incidents cross midnight."""

from tests.harness import manifests
from tests.story import DAY, HOUR, MIDNIGHT, Story, lake_of, pinned_storm

END = MIDNIGHT + DAY + 2 * HOUR
NO_MATCH = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector."
SHORTAGE = "0/2 nodes are available: 2 Insufficient cpu."

# As (cluster, detector, start, end).
INCIDENTS = {
    ("east", "node_failure", MIDNIGHT - HOUR, None),
    ("east", "storm", MIDNIGHT - HOUR + 300, None),
    ("west", "pending", HOUR, MIDNIGHT + DAY + HOUR),
    ("north", "pending", MIDNIGHT - 30, MIDNIGHT + 600),
}


def stories():
    east, west, north = Story("east"), Story("west"), Story("north")
    pinned_storm(east, MIDNIGHT - HOUR, END, period=300)

    # Here `runner` is pinned to n1 as well, but this n1 is healthy.
    west.nodes(2)
    west.pod(-600, west.replica_set(-600, "runner", nodeName="n1"))
    picky = west.pod(HOUR, west.replica_set(HOUR, "web", nodeSelector={"pool": "gpu"}))
    west.refuse(HOUR, picky, NO_MATCH)
    west.delete(MIDNIGHT + DAY + HOUR, picky)

    # Here are the nodes that west's `web` asks for. This wait crosses its threshold only after midnight.
    north.nodes(2, labels={"pool": "gpu"})
    for node in ("n1", "n2"):
        north.add_pod(-60, manifests.pod(f"hog-{node}", requests={"cpu": "8"}), node)
    queued = north.pod(MIDNIGHT - 30, north.replica_set(MIDNIGHT - 30, "web", requests={"cpu": "1"}))
    north.refuse(MIDNIGHT - 30, queued, SHORTAGE)
    north.schedule(MIDNIGHT + 600, queued, "n1")
    return east, west, north


def records(story):
    return [*story.observations(END), *story.heartbeats(END)]


def fleet_lake(path):
    return lake_of(path, [record for story in stories() for record in records(story)])
