import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from prometheus_client import REGISTRY

from kubewake.analytics.alerts.incidents import Policy
from kubewake.analytics.alerts.sinks import parse_sinks
from kubewake.analytics.engine.settings import Settings
from kubewake.lake.create import create_lake
from kubewake.lake.store import open_store
from kubewake.model.times import now
from kubewake.service.follow import Following, follow
from kubewake.service.process import Service
from tests import story
from tests.alerts.helpers import Feed, Receiver
from tests.harness import wait_for


@asynccontextmanager
async def following(path, hook, cluster=None, *, interval=timedelta(seconds=0.02), is_recording=False):
    """Yields a function that waits until readiness has that complaint, or with None, until it has none."""
    service = Service()
    settings = Following(Settings(), parse_sinks({"webhook": [hook.url]}), Policy(), interval)
    task = asyncio.create_task(follow(service, open_store(path), settings, cluster, is_recording=is_recording))

    def says(text):
        problem = service.checks.get("detect", lambda: "starting")()
        return problem is None if text is None else text in (problem or "")

    try:
        yield lambda text: until(lambda: says(text), f"the complaint {text}")
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def until(condition, what):
    await asyncio.to_thread(wait_for, condition, what, interval=0.01)


def dead_node(path, start):
    history = story.Story("prod", start=start)
    history.node_down(0, history.nodes(2)[0])
    return Feed(path, history)


async def test_a_lake_and_a_cluster_that_are_not_there_yet_are_waited_for(tmp_path):
    start = now() - timedelta(seconds=300)
    with Receiver() as hook:
        async with following(tmp_path / "lake", hook, "prod") as complaint:
            await complaint("there is no lake")
            create_lake(tmp_path / "lake")
            await complaint("no cluster named prod")
            dead_node(tmp_path / "lake", start).until(300)
            await until(lambda: hook.told, "the alert")
            await complaint(None)
    assert hook.told == [("firing", "n1")]


async def test_a_new_recorder_is_ready_with_its_first_data_and_not_an_interval_later(tmp_path):
    create_lake(tmp_path)
    with Receiver() as hook:
        async with following(tmp_path, hook, "prod", interval=timedelta(hours=1), is_recording=True) as complaint:
            await complaint("the first data of prod")
            dead_node(tmp_path, now() - timedelta(seconds=300)).until(300)
            await complaint(None)


async def test_alerts_that_are_held_back_as_a_backlog_show_in_readiness_and_a_metric(tmp_path):
    def metric(name):
        return REGISTRY.get_sample_value(f"kubewake_{name}", {"cluster": "prod"})

    feed = dead_node(tmp_path, now().replace(microsecond=0) - timedelta(hours=1))
    feed.until(300)
    with Receiver() as hook:
        async with following(tmp_path, hook) as complaint:
            await until(
                lambda: metric("evaluated_until_timestamp_seconds") == feed.story.at(300).timestamp(), "a check"
            )
            await complaint(None)
            feed.until(400)
            await complaint("held back")
            await until(lambda: metric("cluster_unjudged") == 1, "the metric")
            assert hook.told == []
            feed.until(3600)
            await until(lambda: hook.told and metric("cluster_unjudged") == 0, "the alert")
