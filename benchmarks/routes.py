"""Two routes from a watch to Parquet. Each runs in a process of its own, and is timed after a warm-up."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measuring import WrongAnswer
from benchmarks.replay_server import LIST_VERSION, prepare_watches, replaying
from kubewake.ingest.delivery.lake import LakeOutbox
from kubewake.ingest.kube.client import connect
from kubewake.lake.create import create_lake
from kubewake.model.kinds import KINDS
from kubewake.model.observation import observe
from kubewake.model.times import now
from kubewake.service.memory import collect_garbage_rarely

Route = Callable[[Path, Path], Callable[[], None]]
"""Gets ready to read the server of a kubeconfig into a folder, and returns the work."""

_WARM_UP_FRAMES = 100


class Rate(NamedTuple):
    per_cpu_second: float
    per_second: float


def prepare_race(folder: Path, frames: Sequence[tuple[str, bytes]]) -> int:
    """Returns the frames' size. The few for the warm-up let a route finish the imports that it has put off."""
    prepare_watches(folder / "warm-up", frames[:: len(frames) // _WARM_UP_FRAMES + 1])
    return prepare_watches(folder, frames)


def rate_of(route: Route, prepared: Path, frames: int) -> Rate:
    with (
        replaying(prepared) as server,
        replaying(prepared / "warm-up") as warm_up,
        TemporaryDirectory(dir=prepared) as target,
        TemporaryDirectory(dir=prepared) as discarded,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        server.go.set()
        warm_up.go.set()
        process.submit(_timed, route, warm_up.kubeconfig, Path(discarded)).result()
        cpu_seconds, seconds = process.submit(_timed, route, server.kubeconfig, Path(target)).result()
        check_stored(route.__name__, Path(target), frames)
    return Rate(frames / cpu_seconds, frames / seconds)


def check_stored(who: str, target: Path, frames: int) -> None:
    if (stored := sum(pq.read_metadata(file).num_rows for file in target.rglob("*.parquet"))) != frames:
        raise WrongAnswer(f"{who} stored {stored} of {frames} frames")


def _timed(route: Route, kubeconfig: Path, target: Path) -> tuple[float, float]:
    work = route(kubeconfig, target)
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall


def official_client(kubeconfig: Path, target: Path) -> Callable[[], None]:
    """The baseline. It keeps a dozen columns and not the object, and so has nothing to redact."""
    from kubernetes import client, config, watch

    api = client.CoreV1Api(config.new_client_from_config(str(kubeconfig)))

    def common(frame_type: str, meta: Any) -> dict[str, Any]:
        names = {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid, "version": meta.resource_version}
        return {"type": frame_type, **names, "created_at": meta.creation_timestamp}

    def pod_row(pod: Any) -> dict[str, Any]:
        owners = pod.metadata.owner_references
        return {
            "owner": owners[0].name if owners else None,
            "node": pod.spec.node_name,
            "phase": pod.status.phase,
            "reason": pod.status.reason,
            "deleted_at": pod.metadata.deletion_timestamp,
            "restarts": sum(each.restart_count for each in pod.status.container_statuses or ()),
        }

    def event_row(event: Any) -> dict[str, Any]:
        about = {"object_kind": event.involved_object.kind, "object_name": event.involved_object.name}
        told = {"reason": event.reason, "message": event.message, "count": event.count}
        return about | told | {"last_at": event.last_timestamp or event.event_time}

    def work() -> None:
        for lister, row in ((api.list_pod_for_all_namespaces, pod_row), (api.list_event_for_all_namespaces, event_row)):
            frames = watch.Watch().stream(lister, resource_version=LIST_VERSION, timeout_seconds=1)
            rows = [common(frame["type"], frame["object"].metadata) | row(frame["object"]) for frame in frames]
            pq.write_table(pa.Table.from_pylist(rows), target / f"{row.__name__}.parquet", compression="zstd")

    return work


def kubewake_intake(kubeconfig: Path, target: Path) -> Callable[[], None]:
    """What `kubewake run` does with a frame, from the socket to a synced file."""
    store = create_lake(target)
    collect_garbage_rarely()

    async def read() -> None:
        outbox = LakeOutbox(store)
        delivery = asyncio.create_task(outbox.run())
        async with connect(kubeconfig) as api:
            for kind in (KINDS["Pod"], KINDS["Event"]):
                async for frames in api.watch(kind, None, LIST_VERSION, 1):
                    at = now()
                    await outbox.put(
                        observe(
                            kind,
                            each.object,
                            cluster="bench",
                            origin="watch",
                            observed_at=at,
                            deleted=each.type == "DELETED",
                            provenance=each.provenance,
                        )
                        for each in frames
                    )
        await outbox.wait_delivered(hurry=True)
        delivery.cancel()

    return lambda: asyncio.run(read())
