"""The pages and the JSON API of a running server."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import urllib3
from msgspec import json

from benchmarks.generator.lakes import compact, kept_lake
from benchmarks.measuring import Figure, Setup, WrongAnswer, peak_mb
from benchmarks.questions import check_found, one_query_seconds
from kubewake.lake.store import open_store
from tests.harness import start_kubewake
from tests.serve.clients import address_of

_ROUNDS = 3
_READERS = 20
_FINDINGS_OPENED = 5
_REFRESH_SECONDS = 1

_Read = Callable[[str], tuple[float, str]]


def serve(setup: Setup) -> Iterator[Figure]:
    """The incident list and a finding from `serve` on 10 million observations, and 20 readers at once."""
    lake = kept_lake(setup.lakes, 24, setup.nodes, setup.seed)
    compact(open_store(lake.path))
    by_hand = median(one_query_seconds(lake.path) for _ in range(_ROUNDS))
    (config := setup.folder / "kubewake.toml").touch()
    arguments = "--lake", lake.path, "--config", config, "--listen=127.0.0.1:0"
    with start_kubewake("serve", *arguments, log=setup.folder / "serve.log") as server:
        read = partial(_read, urllib3.PoolManager(maxsize=_READERS, retries=False, timeout=600), address_of(server))
        cold = read("/")[0]
        findings = json.decode(read("/api/v1/findings?since=24h")[1])["findings"]
        check_found(findings, lake.planted)
        pages = {f"/findings/{each['id']}": each["subject"]["name"] for each in findings}
        opened = list(pages)[:_FINDINGS_OPENED]
        first = [_until_drawn(read, path) for path in opened]

        def warm(paths: list[str], before_each: Callable[[], None] = lambda: None) -> float:
            def seconds(path: str) -> float:
                before_each()
                return read(path, pages.get(path, "/findings/"))[0]

            return max(median(seconds(path) for _ in range(_ROUNDS)) for path in paths)

        shown, drawn = map(max, zip(*first, strict=True))
        for what, paths, before in (
            ("incident list", ["/"], f"{cold:.2f} s"),
            ("slowest finding", opened, f"{shown:.2f} s, and its charts after {drawn:.2f} s"),
        ):
            seconds = warm(paths)
            detail = f"{seconds:.3f} s; the first time {before}; the query takes {by_hand:.2f} s"
            yield Figure(f"{what}, warm", seconds / by_hand, "times one query", detail, must=1)

        def visit(reader: int) -> list[float | None]:
            """Most of these findings have not been opened yet. None stands for an error."""
            page = list(pages)[reader % len(pages)]
            steps: list[Callable[[], tuple[float, object]]] = [partial(read, "/"), partial(_until_drawn, read, page)]
            steps += [partial(read, f"/api/v1{page}"), partial(read, "/api/v1/findings?since=24h")]
            return [*map(_seconds_or_none, steps)]

        with ThreadPoolExecutor(_READERS) as readers:
            started = time.perf_counter()
            times = [each for visited in readers.map(visit, range(_READERS)) for each in visited]
        detail = (
            f"{len(times)} pages, the slowest {max(filter(None, times), default=0):.1f} s, with every chart after "
            f"{time.perf_counter() - started:.1f} s; the server's peak is {peak_mb(server.pid):,.0f} MB"
        )
        yield Figure(f"{_READERS} readers at once", times.count(None), "errors", detail, must=0)

        # A changed configuration outdates all that the server keeps, as each new file of a live lake does.
        seconds = warm(["/", *opened], config.touch)
        yield Figure("slowest page of a changing lake", seconds, "s", f"the list and {len(opened)} findings", must=1)


def _read(pool: urllib3.PoolManager, address: str, path: str, expected: str = "") -> tuple[float, str]:
    started = time.perf_counter()
    response = pool.request("GET", address + path)
    seconds, text = time.perf_counter() - started, response.data.decode()
    if response.status != 200 or expected not in text:
        raise WrongAnswer(f"{path} answered {response.status}{f', without {expected}' if expected else ''}")
    return seconds, text


def _until_drawn(read: _Read, path: str) -> tuple[float, float]:
    """The seconds until a finding's page came, and until a refresh of it had the charts."""
    started = time.perf_counter()
    seconds, text = read(path)
    while "are being drawn" in text:
        time.sleep(_REFRESH_SECONDS)
        text = read(path)[1]
    if "<figure" not in text and "There is no chart" not in text:
        raise WrongAnswer(f"{path} could not draw its charts")
    return seconds, time.perf_counter() - started


def _seconds_or_none(step: Callable[[], tuple[float, object]]) -> float | None:
    try:
        return step()[0]
    except (WrongAnswer, urllib3.exceptions.HTTPError):
        return None
