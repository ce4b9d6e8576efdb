"""/healthz, /readyz and /metrics. They are served by the event loop, so a process that hangs fails its probes."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, generate_latest

from kubewake.model.errors import InputError, ServiceError

Check = Callable[[], str | None]
"""Says what is wrong, or None."""

_LOOPBACK = "127.0.0.1"
_READY = Gauge("kubewake_ready", "1 while this part of the process can do its work.", ["check"])


def parse_listen(text: str) -> tuple[str, int]:
    """`PORT`, `HOST:PORT` or `[IPV6]:PORT`. With no host, it is the loopback address."""
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16) or "/" in host:
        raise InputError(f"cannot listen on {text[:80]!r}; write it like 127.0.0.1:8080, or 0.0.0.0:8080 for any host")
    return host.strip("[]") or _LOOPBACK, int(port)


@asynccontextmanager
async def health_server(listen: str, checks: dict[str, Check]) -> AsyncIterator[str]:
    """Yields the address that it has bound. `checks` may change while it runs."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        problems = [f"{name}: {problem}\n" for name, check in checks.items() if (problem := check())]
        return web.Response(text="".join(problems) or "ok\n", status=503 if problems else 200)

    async def metrics(_: web.Request) -> web.Response:
        for name, check in checks.items():
            _READY.labels(name).set(check() is None)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    host, port = parse_listen(listen)
    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else error
            raise ServiceError(f"cannot listen on {listen}: {cause}") from None
        yield f"{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
