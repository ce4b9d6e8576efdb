"""Looks after the lake from inside a service."""

import asyncio

import structlog
from prometheus_client import Gauge

from kubewake.lake.store import StorageError, Store
from kubewake.lake.upkeep import Retention, upkeep
from kubewake.service.memory import release_freed_memory, share_arenas
from kubewake.service.process import Service

_EVERY_SECONDS = 30
_FIRST_AFTER_SECONDS = 5  # the lists of a start have arrived by then, and their deletes can be inferred
_LAST_UPKEEP = Gauge(
    "kubewake_last_upkeep_timestamp_seconds",
    "When the lake's upkeep last passed without fault, or the process started.",
)

log = structlog.get_logger()


async def keep_up(service: Service, store: Store, retention: Retention) -> None:
    """It goes on while the disk is full, since retention is what makes room."""
    share_arenas()
    _LAST_UPKEEP.set_to_current_time()
    known: list[str] = []
    service.checks["upkeep"] = lambda: next(iter(known), None)
    await asyncio.sleep(_FIRST_AFTER_SECONDS)
    while True:
        try:
            problems = (await asyncio.to_thread(upkeep, store, retention)).problems
        except StorageError as error:
            problems = [str(error)]
        for problem in problems:
            if problem not in known:
                log.error("upkeep of the lake failed, and will be tried again", cause=problem)
        if not (known := problems):
            _LAST_UPKEEP.set_to_current_time()
        release_freed_memory()
        await asyncio.sleep(_EVERY_SECONDS)
