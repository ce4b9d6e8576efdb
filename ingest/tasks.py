"""Tasks that end together."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Work = Coroutine[Any, Any, None]


async def until_one_ends(*work: Work) -> None:
    """Then cancels the rest. Unlike a TaskGroup it raises the failure itself, so that it prints as one line."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def close_hastily(*steps: Callable[[], Work], seconds: float) -> None:
    """Gives each step so long and ignores its failure, for a client whose server may be gone."""
    for step in steps:
        task = asyncio.create_task(step())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            task.cancel()
