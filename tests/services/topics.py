"""A publisher and consumers inside the test's own process, on the real broker."""

import asyncio
import json
import time
import uuid
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic

from kubewake.ingest.delivery.lake import LakeOutbox
from kubewake.ingest.kafka.brokers import Brokers
from kubewake.ingest.kafka.consumer import Consumer
from kubewake.ingest.kafka.login import Login
from kubewake.ingest.kafka.publisher import Publisher
from kubewake.ingest.tasks import until_one_ends
from kubewake.lake.create import create_lake
from kubewake.model.kinds import KINDS
from kubewake.model.observation import decode_object, observe
from kubewake.model.times import now
from tests.services.helpers import column


def new_topic(broker, protocol="PLAINTEXT", *, tls=False, ca=None, **login):
    return Brokers(broker.addresses[protocol], f"topic-{uuid.uuid4().hex[:8]}", tls, ca, login=Login(**login))


def observation(name, kind="Pod", cluster="test", **fields):
    metadata = {"name": name, "namespace": "a", "uid": name, "resourceVersion": "1"}
    obj = decode_object(KINDS[kind], json.dumps({"metadata": metadata, **fields}).encode())
    return observe(KINDS[kind], obj, cluster=cluster, origin="watch", observed_at=now())


def pods(prefix, number):
    return [observation(f"{prefix}-{index}") for index in range(number)]


async def eventually(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := await asyncio.to_thread(condition)):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        await asyncio.sleep(0.2)
    return value


async def stored(lake, *records):
    wanted = {record.object.metadata.name for record in records}
    await eventually(lambda: wanted <= set(column(lake, "select name from pods")), "the pods to be stored")


async def create_topic(brokers, partitions=1, **settings):
    """Returns once the broker serves the new topic.

    The controller answers before that. Until then the broker hides the topic, or writes to a deleted one of its name.
    """
    async with brokers.admin() as admin:
        while (await admin.create_topics([NewTopic(brokers.topic, partitions, 1, None, settings)])).topic_errors[0][1]:  # noqa: ASYNC110
            await asyncio.sleep(0.05)  # the last topic of this name is still being deleted
    every_partition = [TopicPartition(brokers.topic, each) for each in range(partitions)]
    async with asyncio.timeout(30), AIOKafkaConsumer(**brokers.options()) as client:
        while any((await client.end_offsets(every_partition)).values()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def create_anew(brokers):
    async with brokers.admin() as admin:
        await admin.delete_topics([brokers.topic])
    await create_topic(brokers)


async def committed(brokers):
    """The group's offsets in all. Each test's group is named as its topic is."""
    async with brokers.admin() as admin:
        offsets = await admin.list_consumer_group_offsets(brokers.topic)
    return sum(max(each.offset, 0) for each in offsets.values())


async def move_offset(brokers, offset):
    partition = TopicPartition(brokers.topic, 0)
    async with AIOKafkaConsumer(**brokers.options(), group_id=brokers.topic, enable_auto_commit=False) as client:
        client.assign([partition])
        await client.commit({partition: offset})


async def send_raw(brokers, *values):
    async with AIOKafkaProducer(**brokers.options()) as producer:
        for value in values:
            await producer.send_and_wait(brokers.topic, value, key=b"key", partition=0)


async def read_raw(brokers):
    async with AIOKafkaConsumer(brokers.topic, **brokers.options(), auto_offset_reset="earliest") as client:
        partitions = [TopicPartition(brokers.topic, each) for each in client.partitions_for_topic(brokers.topic)]
        total, messages = sum((await client.end_offsets(partitions)).values()), []
        while len(messages) < total:
            messages += [each for batch in (await client.getmany(timeout_ms=500)).values() for each in batch]
    return messages


@asynccontextmanager
async def _running(*work):
    task = asyncio.create_task(until_one_ends(*work))
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def publishing(brokers, cluster_uid=None, compression="zstd"):
    publisher = Publisher(brokers, cluster_uid, compression)
    try:
        await publisher.connect()
        async with _running(publisher.run()):
            yield publisher
    finally:
        await publisher.disconnect()


async def send(publisher, records):
    await publisher.put(records)
    await asyncio.wait_for(publisher.wait_delivered(hurry=True), 30)
    return records


async def publish(brokers, records, cluster_uid=None):
    async with publishing(brokers, cluster_uid) as publisher:
        return await send(publisher, records)


@asynccontextmanager
async def consuming(brokers, lake, *, store=None, clean_stop=True):
    outbox = LakeOutbox(store or create_lake(lake))
    consumer = Consumer(brokers, brokers.topic, outbox, "exported")
    try:
        async with _running(outbox.run()):
            async with _running(consumer.run()) as consumer.task:
                yield consumer
            if clean_stop:
                await consumer.finish()
    finally:
        await consumer.leave()
