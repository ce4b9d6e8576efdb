"""Hands shards to an executor. A worker that cannot see the lake must fail, since it would otherwise find nothing."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from datetime import date
from functools import partial
from socket import gethostname
from typing import TypeVar

from kubewake.analytics.detectors.base import Detector
from kubewake.analytics.history.shards import Shard
from kubewake.lake.layout import days
from kubewake.lake.store import Store, open_store
from kubewake.model.errors import InputError, ServiceError

T = TypeVar("T")


def check_executor(executor: Executor, detectors: Iterable[Detector]) -> None:
    if not isinstance(executor, Executor):
        raise InputError("executor must be a concurrent.futures.Executor; for Dask, pass client.get_executor()")
    for detector in detectors if isinstance(executor, ProcessPoolExecutor) else ():
        try:
            pickle.dumps(detector)
        except (pickle.PicklingError, AttributeError, TypeError):
            raise InputError(
                f"the detector {detector.name} cannot be sent to another process; "
                "define it at the top of a module, or in a .py file"
            ) from None


def scan_on(executor: Executor, store: Store, scan: Callable[[Shard], T], work: Sequence[Shard]) -> list[T]:
    newest = {cluster: _newest_day(store, cluster) for cluster in {shard.extent.cluster for shard in work}}
    try:
        return list(
            executor.map(partial(_scan_if_in_sight, scan), work, [newest[each.extent.cluster] for each in work])
        )
    except (BrokenExecutor, CancelledError) as error:
        raise ServiceError(f"the executor did not finish the work: {str(error) or 'it was cancelled'}") from error


def _scan_if_in_sight(scan: Callable[[Shard], T], shard: Shard, newest: date) -> T:
    if _newest_day(open_store(shard.lake), shard.extent.cluster) < newest:
        raise ServiceError(
            f"a worker on {gethostname()} does not see the data of {shard.extent.cluster} in {shard.lake}; "
            "every worker needs this lake under the same path, or the same AWS settings"
        )
    return scan(shard)


def _newest_day(store: Store, cluster: str) -> date:
    return max(days(store, "coverage", cluster), default=date.min)
