"""A Dask cluster as an executor that fails in one line where Dask's own would wait for ever."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

from kubewake.model.errors import InputError, KubewakeError, ServiceError

T = TypeVar("T")

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60  # time for a cluster that scales from zero to start a worker, or to replace its last


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError("--dask needs the dask extra: pip install '.[dask]' in kubewake's checkout") from None
    if not address.rpartition(":")[2].isdigit():  # given no address, Dask would start a cluster of its own
        raise InputError(f"--dask takes a scheduler's address, such as tcp://scheduler:8786, not {address!r}")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs a traceback for what we report in a line
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"--dask cannot use the address {address}: {error}") from None
    except (OSError, RuntimeError) as error:
        cause = str(error.__cause__ or error).rpartition(">: ")[2]  # Dask begins with its connector's repr
        raise ServiceError(f"no Dask scheduler answers at {address}: {cause}") from None
    with client:
        yield _Cluster(client, address)


class _Cluster(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], **_: Any) -> Iterator[T]:
        try:
            self._check_release()
            # Not pure: the same shard has other findings once late data has arrived.
            futures = self._client.map(fn, *iterables, pure=False)
            return iter([self._result(future) for future in futures])
        except KubewakeError:
            raise
        except Exception as error:
            from distributed import KilledWorker

            if isinstance(error, KilledWorker):
                raise ServiceError("several Dask workers died on one day's data; give each more memory") from None
            if isinstance(error, CancelledError | ConnectionError) or self._client.status != "running":
                raise ServiceError(f"lost the Dask scheduler at {self._address}") from None
            if isinstance(error, ImportError):
                raise ServiceError(f"the Dask cluster lacks a module: {error}") from None
            raise

    def _check_release(self) -> None:
        """Another release has other detectors. The scheduler counts too, because it unpickles each task."""
        ours = version("kubewake")
        try:
            theirs = self._client.run(version, "kubewake", on_error="return")
            theirs[self._address] = self._client.run_on_scheduler(version, "kubewake")
        except PackageNotFoundError as error:
            theirs = {self._address: error}
        for address, release in theirs.items():
            if release != ours and not isinstance(release, OSError):  # that worker has just died
                has = f"kubewake {release}" if isinstance(release, str) else "no kubewake"
                raise ServiceError(f"the Dask process at {address} has {has}; install {ours} on all of them")

    def _result(self, future: Any) -> Any:
        staffed_at = time.monotonic()
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if future.status == "error":
                    return future.result()
            if self._client.status == "running" and self._client.nthreads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > WORKERLESS_SECONDS:
                raise ServiceError(f"the Dask cluster at {self._address} has had no worker for {WORKERLESS_SECONDS} s")
