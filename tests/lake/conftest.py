import shutil

import pytest

import kubewake
from kubewake.lake.create import create_lake
from tests.story import DAY, HOUR, Story


@pytest.fixture
def store(tmp_path):
    return create_lake(tmp_path / "lake")


def _four_days():
    """One pod that never changes, and one that is replaced every five hours."""
    story = Story()
    [node] = story.nodes(1)
    story.pod(0, story.replica_set(0, "steady"), "n1")
    owner = story.replica_set(0, "busy")
    for t in range(0, 4 * DAY, 5 * HOUR):
        pod = story.pod(t, owner, "n1")
        story.event(t, pod, "Started")
        story.delete(t + 5 * HOUR - 10, pod)
        story.cordon(t + 1, node, on=t % (10 * HOUR) == 0)
    return story


@pytest.fixture
def four_days():
    return _four_days()


@pytest.fixture
def four_day_lake(store, once_per_run):
    """Fills `store` with a copy of that story's lake, watched until 100 s before the fourth day is over."""
    original = once_per_run("four-days", lambda folder: _four_days().watched(folder, 4 * DAY - 100))
    return kubewake.open(shutil.copytree(original, store.root, dirs_exist_ok=True))
