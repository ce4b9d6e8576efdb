"""The cluster that a command was pointed at."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import structlog

from kubewake.ingest.kube.client import connect
from kubewake.ingest.kube.scope import Cluster, check_names, identify_cluster
from kubewake.model.errors import InputError
from kubewake.model.observation import DEFAULT_CLUSTER
from kubewake.model.times import parse_duration

log = structlog.get_logger()


@dataclass(frozen=True)
class Target:
    name: str
    kubeconfig: Path | None
    context: str | None
    namespaces: list[str]
    kinds: Sequence[str] = ()  # to record beside the built-in ones

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Cluster]:
        check_names(self.name, self.namespaces, self.kinds)
        if self.context and self.name == DEFAULT_CLUSTER:  # lakes of release 1 have this name, whatever the context
            log.warning("the cluster is stored as `default`; give it a name with --cluster", context=self.context)
        async with connect(self.kubeconfig, self.context) as api:
            yield await identify_cluster(api, self.name, self.namespaces, self.kinds)


def parse_heartbeat(text: str) -> timedelta:
    heartbeat = parse_duration(text)
    if not timedelta(seconds=1) <= heartbeat <= timedelta(minutes=1):  # a longer watch gets bookmarks that prove less
        raise InputError(f"--heartbeat must lie between 1s and 1m, not at {text}")
    return heartbeat
