"""A lake's states share their look-ups from one moment to the next. Each must answer as if it were built afresh."""

import random
from dataclasses import replace

from kubewake.analytics.diagnosis.scheduling.diagnose import diagnose
from kubewake.analytics.history.moments import states_at
from kubewake.analytics.history.shards import shards
from kubewake.analytics.history.window import open_window
from kubewake.lake.extent import read_extent
from kubewake.lake.store import open_store
from kubewake.testing import Story
from tests.harness.manifests import HOSTNAME, apart_from, container
from tests.scheduling.builders import pod

PORT = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
SPREAD = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule"}
WAITING = [
    pod(requests={"cpu": "3"}),
    pod(containers=PORT),
    pod(labels={"app": "apart"}),
    pod(nodeSelector={"pool": "b"}, requests={"cpu": "2"}),
    pod(topologySpreadConstraints=[SPREAD | {"labelSelector": {"matchLabels": {"app": "plain"}}}]),
]


def churning_cluster(rng):
    story = Story(namespace="shop")
    nodes = [story.node(f"n{number}", rng.choice([-3600, 200]), cpu="4", labels={"pool": "a"}) for number in range(5)]
    story.cordon(100, story.node("cordoned", cpu="4"))
    story.node_down(300, nodes[0])
    story.node_up(400, nodes[0])
    nodes[1]["metadata"]["labels"]["pool"] = "b"
    story.put(350, nodes[1])
    story.remove(450, nodes[2])
    owners = [
        story.replica_set(0, "plain", requests={"cpu": "1"}),
        story.replica_set(0, "ported", containers=PORT),
        story.replica_set(0, "apart", affinity=apart_from({"app": "apart"})),
    ]
    for _ in range(40):
        born = rng.randrange(500)
        resident = story.pod(born, rng.choice([*owners, owners[0], owners[0]]))
        story.schedule(placed := born + rng.randrange(40), resident, f"n{rng.randrange(5)}")
        story.delete(placed + rng.randrange(1, 200), resident, confirmed=rng.random() < 0.8)
    return story


def test_each_of_many_moments_gets_the_diagnoses_of_a_state_that_is_built_afresh(tmp_path):
    story = churning_cluster(random.Random(1))
    store = open_store(story.watched(tmp_path, 800).path)
    moments, summaries = [story.at(t) for t in range(0, 600, 25)], set()
    with open_window(shards(store, read_extent(store, story.cluster))[-1]) as window:
        states = list(states_at(window, moments))
        for state in [*states, states[3]]:
            afresh = replace(state, nodes=[node.object for node in window.nodes.at(state.at)], pods=list(state.pods))
            assert len(state.pods) == len(afresh.pods)
            diagnoses = [diagnose(each, state) for each in WAITING]
            assert diagnoses == [diagnose(each, afresh) for each in WAITING]
            summaries |= {each.summary for each in diagnoses}
    assert len(summaries) > 15
