"""The `serve` service, whose server does all the work."""

import asyncio

import structlog

from kubewake.api.answers import Answers
from kubewake.service.memory import limit_malloc_arenas, release_freed_memory
from kubewake.service.process import Service

_RELEASE_MEMORY_SECONDS = 60

log = structlog.get_logger()


async def answer_until_stopped(answers: Answers, service: Service) -> None:
    """Judges the data at once, so that the first reader need not wait for that.

    It is ready even without a lake, so that readers reach the page that says so.
    """
    limit_malloc_arenas()
    await service.run(_warm_up_and_release_memory(answers))


async def _warm_up_and_release_memory(answers: Answers) -> None:
    try:
        await asyncio.to_thread(answers.findings, since=answers.usual_since)
    except Exception as error:  # each reader who meets the same failure is told of it
        log.warning("there are no findings to show yet", cause=str(error))
    while True:
        await asyncio.sleep(_RELEASE_MEMORY_SECONDS)
        release_freed_memory()
