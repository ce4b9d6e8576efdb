"""Many busy clusters in one lake on SeaweedFS, behind the counting proxy, which delays each request.

Time is simulated, and flushes and upkeep run one after the other as fast as they can. A consumer, which runs them at
the same time, keeps up if they take less than the time that they stand for.
"""

import gc
import os
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

import kubewake
from benchmarks.generator.changes import HOUR, START, moment
from benchmarks.generator.cluster import Cluster
from benchmarks.measuring import Figure, Setup, WrongAnswer
from kubewake.ingest.delivery.lake import S3_FLUSH_SECONDS
from kubewake.lake.compaction import sweep
from kubewake.lake.create import create_lake
from kubewake.lake.layout import data_files
from kubewake.lake.retention import Retention
from kubewake.lake.s3 import S3Store
from kubewake.lake.store import Entry
from kubewake.lake.upkeep_schedule import BUSY_EVERY, Upkeep
from kubewake.lake.writer import Batch
from kubewake.model import wire
from kubewake.model.kinds import KINDS
from kubewake.model.marks import Mark
from kubewake.model.tables import OBSERVATION_TABLES
from kubewake.service.memory import collect_garbage_rarely
from tests.fleet.gateway import Gateway, by_verb
from tests.harness import ObjectStore

_MUST, _AIM = 100, 300
_NODES = 100  # of each cluster, which makes a million observations a day
_DELAY_SECONDS = 0.03
_PERIOD = BUSY_EVERY.total_seconds()
_HEARTBEAT_SECONDS = 10
_CLUSTERS_FOR_AN_HOUR = 4


class _Cost(NamedTuple):
    """For each second of one cluster's data."""

    seconds: float
    cpu_seconds: float  # of kubewake, and of the proxy in the same process
    requests: dict[str, float]


def s3(setup: Setup) -> Iterator[Figure]:
    """How many clusters of a million observations a day one `consume` carries on S3, at 30 ms a request."""
    changes = Cluster(_NODES, setup.seed).hour()
    messages = _Messages([each.at for each in changes], [wire.encode(each.observed("bench")) for each in changes])
    with (
        ObjectStore() as server,
        Gateway(server.port) as gateway,
        patch.dict(os.environ, server.env, AWS_ENDPOINT_URL=gateway.url),
        _collecting_as_a_service(),
    ):
        gateway.delay_seconds, bucket = _DELAY_SECONDS, server.bucket()
        closing = _end_of_an_hour(_Fleet(f"s3://{bucket}/hour", _CLUSTERS_FOR_AN_HOUR, messages), gateway)
        for size in map(setup.scaled, (_MUST, _AIM)):
            running = _one_period(_Fleet(f"s3://{bucket}/{size}", size, messages), gateway)
            share = size * (running.seconds + closing.seconds)
            if share * _AIM / _MUST > 1:  # three times as many would not fit
                break
    daily = {verb: 86400 * (each + closing.requests.get(verb, 0)) for verb, each in running.requests.items()}
    requests = ", ".join(f"{number:,.0f} {verb}" for verb, number in daily.items())
    detail = (
        f"{size} keep a consumer busy {share:.0%} of the time ({size * closing.seconds:.0%} at the hours' ends)"
        f" and take {size * (running.cpu_seconds + closing.cpu_seconds):.2f} cores; each cluster a day: {requests}"
    )
    yield Figure("busy clusters in one S3 lake", min(size, int(size / share)), "clusters", detail, _MUST, _AIM)


@contextmanager
def _collecting_as_a_service() -> Iterator[None]:
    """Otherwise the collector would also search the generator's objects, which a consumer does not have."""
    thresholds = gc.get_threshold()
    collect_garbage_rarely()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)


class _Messages(NamedTuple):
    times: list[float]
    values: list[bytes]

    def between(self, since: float, until: float) -> list[bytes]:
        return self.values[bisect_left(self.times, since) : bisect_left(self.times, until)]


class _DatedStore(S3Store):
    """Lists each file with the simulated time at which it was written."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.now, self._written_at = START, dict[str, float]()

    def publish(self, staged: Path, key: str) -> None:
        self._written_at[key] = self.now
        super().publish(staged, key)

    def files(self, prefix: str) -> list[Entry]:
        return [each._replace(modified=self._written_at.get(each.key, START)) for each in super().files(prefix)]


class _Fleet:
    """Every cluster has the same changes, under its own name."""

    def __init__(self, url: str, size: int, messages: _Messages) -> None:
        create_lake(url)
        self.store, self.names = _DatedStore(url), [f"cluster-{number}" for number in range(size)]
        self._messages, self._upkeep = messages, Upkeep(self.store, Retention())

    def run_upkeep(self) -> None:
        if problems := self._upkeep.run(moment(self.store.now)).problems:
            raise WrongAnswer(f"upkeep failed: {problems[0]}")

    def flush(self, seconds: float) -> None:
        """Decodes and writes the messages of that time, as a consumer does."""
        since, until, batch = self.store.now, self.store.now + seconds, Batch()
        for name in self.names:
            for message in self._messages.between(since, until):
                batch.add(replace(wire.decode(message), cluster=name))
            for beat in range(int(since), int(until), _HEARTBEAT_SECONDS):
                for kind in KINDS:
                    batch.add(Mark(name, "heartbeat", moment(START), moment(beat), kind, source="bench"))
        self.store.now = until
        batch.write(self.store)

    def check(self) -> None:
        """Every observation of the last cluster is there, once."""
        rows = " union all ".join(f"select uid from _raw_{table}" for table in OBSERVATION_TABLES)
        stored = kubewake.open(self.store.root, cluster=self.names[-1]).sql(f"select count(*) from ({rows})").item()
        if stored != (sent := len(self._messages.between(START, self.store.now))):
            raise WrongAnswer(f"{self.names[-1]} has {stored} of {sent} observations")


def _one_period(fleet: _Fleet, gateway: Gateway) -> _Cost:
    """The flushes of five minutes, the visit that each cluster gets in that time, and the deletes that follow."""
    steps = range(int(_PERIOD // S3_FLUSH_SECONDS))

    def work() -> None:
        for _ in steps:
            fleet.flush(S3_FLUSH_SECONDS)
        fleet.run_upkeep()  # a first pass visits every cluster
        sweep(fleet.store, moment(fleet.store.now), grace=timedelta(0))

    cost = _measured(work, gateway, len(fleet.names) * _PERIOD)
    fleet.check()
    if max(Counter((file.table, file.cluster) for file in data_files(fleet.store)).values()) >= len(steps):
        raise WrongAnswer("upkeep has left a cluster's small files unmerged")
    return cost


def _end_of_an_hour(fleet: _Fleet, gateway: Gateway) -> _Cost:
    """The pass in which an hour that has ended is merged for good, and the derived data is made."""
    for _ in range(int(HOUR // _PERIOD)):
        fleet.flush(_PERIOD)
    fleet.store.now += _PERIOD
    cost = _measured(fleet.run_upkeep, gateway, len(fleet.names) * HOUR)
    fleet.check()
    if not all(file.final for file in data_files(fleet.store)):
        raise WrongAnswer("upkeep has not merged the hour that ended")
    return cost


def _measured(work: Callable[[], None], gateway: Gateway, cluster_seconds: float) -> _Cost:
    started, cpu = time.perf_counter(), time.process_time()
    requests = by_verb(gateway.during(work))
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu
    each = {verb: number / cluster_seconds for verb, number in requests.items()}
    return _Cost(seconds / cluster_seconds, cpu_seconds / cluster_seconds, each)
