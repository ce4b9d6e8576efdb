import pytest

import kubewake
from kubewake.api.answers import Answers
from tests.detectors.test_triggers import Workload
from tests.harness import manifests
from tests.serve.clients import client_for
from tests.story import HOUR, Story, pinned_storm


@pytest.fixture(scope="session")
def lake(once_per_run):
    """A dead node with its storm, a pod that fits nowhere, and a rollout whose image cannot be pulled."""

    def fill(folder):
        story = Story()
        pinned_storm(story, 0, HOUR)
        story.add_pod(0, manifests.pod("huge", requests={"cpu": "64"}))
        web = Workload(story, "web")
        web.edit(600, "helm", image="web:typo")
        story.schedule(601, web.pod, "n2")
        story.container(605, web.pod, {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}})
        story.watched(folder / "lake", HOUR - 1)

    return kubewake.open(once_per_run("serve", fill) / "lake")


@pytest.fixture(scope="session")
def answers(lake):
    """Shared, so that the lake is judged once."""
    return Answers(lake)


@pytest.fixture(scope="session")
def client(answers):
    return client_for(answers)
