"""Results that are costly to compute, kept until their input changes and shared by all who ask meanwhile."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from kubewake.model.errors import ServiceError
from kubewake.model.times import now

T = TypeVar("T")

_LONGEST_QUIET_LAG = timedelta(minutes=1)  # a busy lake changes faster than it is read, so a short lag is no warning


class Result(NamedTuple, Generic[T]):
    value: T
    computed_at: datetime  # when the computation began
    outdated: bool = False  # the input has changed since

    @property
    def is_behind(self) -> bool:
        """Whether it is outdated by so much that a reader must be warned."""
        return self.outdated and now() - self.computed_at > _LONGEST_QUIET_LAG


@dataclass
class _Entry(Generic[T]):
    version: Hashable
    newest: Future[Result[T]]
    previous: Result[T] | None = None  # the latest that has finished
    seconds: float = 0  # that the latest took, with its wait for a turn
    has_failed: bool = False


class SharedResults(Generic[T]):
    def __init__(self, *, at_once: int, kept: int) -> None:
        self._pool, self._kept = ThreadPoolExecutor(at_once, "answers"), kept
        self._entries: OrderedDict[Hashable, _Entry[T]] = OrderedDict()
        self._lock = threading.Lock()
        self._closed: Future[Result[T]] = Future()  # it fails on closing, which wakes all who wait
        self._running = 0

    def get(self, key: Hashable, version: Hashable, compute: Callable[[], T]) -> Result[T]:
        """The result for this version of the input or a later one."""
        return self._result(self._entry(key, version, compute).newest)

    def get_within(
        self, seconds: float | None, key: Hashable, version: Hashable, compute: Callable[[], T]
    ) -> Result[T] | None:
        """Like `get`. If that takes longer, it goes on, and the previous result is returned as outdated, or None.

        It does not wait at all if the previous one took longer. After a failure it waits to the end, since otherwise
        no reader would be told of one that comes late.
        """
        entry = self._entry(key, version, compute)
        newest, previous = entry.newest, entry.previous
        if seconds is None or entry.has_failed or wait([newest], 0 if entry.seconds > seconds else seconds).done:
            return self._result(newest)
        return previous and previous._replace(outdated=True)

    def close(self) -> None:
        with self._lock:
            if not self._closed.done():
                self._closed.set_exception(ServiceError("the server is stopping"))

    @property
    def is_busy(self) -> bool:
        return self._running > 0

    def _result(self, future: Future[Result[T]]) -> Result[T]:
        return wait([future, self._closed], return_when=FIRST_COMPLETED).done.pop().result()

    def _entry(self, key: Hashable, version: Hashable, compute: Callable[[], T]) -> _Entry[T]:
        work = partial(self._compute, key, compute, time.monotonic())
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                entry = self._entries[key] = _Entry(version, self._pool.submit(work))
            elif entry.newest.done() and entry.newest.exception():
                entry.newest = self._pool.submit(work)
            elif entry.version != version and (entry.newest.running() or entry.newest.done()):
                # A computation that is still queued will see the newer input, so only one that has begun is replaced.
                entry.newest = self._pool.submit(work)
            entry.version = version
            self._entries.move_to_end(key)
            while len(self._entries) > self._kept:
                self._entries.popitem(last=False)
            return entry

    def _compute(self, key: Hashable, compute: Callable[[], T], asked_at: float) -> Result[T]:
        with self._lock:
            if self._closed.done():
                return self._closed.result()
            self._running += 1
        result, began = None, now()
        try:
            result = Result(compute(), began)
            return result
        finally:
            with self._lock:
                self._running -= 1
                if entry := self._entries.get(key):
                    entry.previous, entry.has_failed = result, result is None
                    entry.seconds = time.monotonic() - asked_at
