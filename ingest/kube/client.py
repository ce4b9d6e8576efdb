"""Gets, lists and watches on raw bytes. The generated client's models would cost most of the CPU and the memory."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import aiohttp

from kubewake.ingest.kube.clock import ClusterClock
from kubewake.ingest.kube.credentials import Credentials, load_credentials, renew_credentials
from kubewake.ingest.kube.replies import ApiError, Frame, Page, api_error, decode_frames, decode_page
from kubewake.ingest.kube.transport import cause_of, open_session, through
from kubewake.model.errors import ServiceError
from kubewake.model.kinds import Kind
from kubewake.model.objects.meta import KubeObject
from kubewake.model.observation import decode_object
from kubewake.model.times import now

PAGE_SIZE = 500  # as kubectl and client-go ask for
QUIET_SECONDS = 0.5
_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 65  # the API server itself gives up after 60
_BRIEF_SECONDS = 15  # for one object
_WATCH_GRACE_SECONDS = 5
_THROTTLED_ATTEMPTS = 10

Query = Mapping[str, str | int]


class Unreachable(ServiceError):
    """The API server did not answer, or the connection broke. The same request may be tried again."""


def path_of(kind: Kind, namespace: str | None = None, name: str | None = None) -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and kind.namespaced else ""
    return f"{group_path(kind)}{scope}/{kind.plural}" + (f"/{quote(name, safe='')}" if name else "")


def group_path(kind: Kind) -> str:
    return f"/apis/{kind.api_version}" if "/" in kind.api_version else f"/api/{kind.api_version}"


@asynccontextmanager
async def connect(kubeconfig: Path | None = None, context: str | None = None) -> AsyncIterator["Client"]:
    """Raises InputError if there are no usable credentials. The server is first contacted by the first request."""
    credentials = await load_credentials(kubeconfig, context)
    async with open_session(credentials.proxy) as session:
        yield Client(session, credentials, kubeconfig)


class Client:
    """Every failure is a ServiceError: ApiError with the server's `code`, or Unreachable."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, kubeconfig: Path | None) -> None:
        self._session, self._credentials, self._kubeconfig = session, credentials, kubeconfig
        self._renewing = asyncio.Lock()
        self.clock = ClusterClock()
        self._watches: set[aiohttp.ClientResponse] = set()
        self.server, self.namespace = credentials.server, credentials.namespace
        self.context = credentials.context  # None for the pod's ServiceAccount
        self._route = credentials.server + through(credentials.proxy)

    async def read(self, path: str, query: Query | None = None, *, seconds: float = _REQUEST_SECONDS) -> bytes:
        async with self._request(path, query or {}, seconds) as response:
            return await response.read()

    async def get(self, kind: Kind, namespace: str | None, name: str) -> KubeObject | None:
        try:
            return decode_object(kind, await self.read(path_of(kind, namespace, name), seconds=_BRIEF_SECONDS))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def pages(self, kind: Kind, namespace: str | None = None, **selectors: str) -> AsyncGenerator[Page]:
        """The pages of one consistent list. ApiError 410 means that the list expired, and must start again."""
        query: Query = {"limit": PAGE_SIZE, **selectors}
        while True:
            page = decode_page(kind, await self.read(path_of(kind, namespace), query))
            yield page
            if not page.continuation:
                return
            query = {**query, "continue": page.continuation}

    async def current_version(self, kind: Kind, namespace: str | None) -> str:
        body = await self.read(path_of(kind, namespace), {"limit": 1}, seconds=_BRIEF_SECONDS)
        return decode_page(kind, body).resource_version

    async def watch(
        self, kind: Kind, namespace: str | None, resource_version: str, seconds: int, **selectors: str
    ) -> AsyncGenerator[list[Frame[KubeObject]]]:
        """Frames as they arrive, until the server ends the watch after `seconds`. ApiError 410 means: list again.

        An empty list says that nothing came for QUIET_SECONDS.
        """
        query: Query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": seconds,
            **selectors,
        }
        async with self._request(path_of(kind, namespace), query, seconds + _WATCH_GRACE_SECONDS) as response:
            self._watches.add(response)
            try:
                async for lines in _whole_lines(response):
                    frames, error = decode_frames(kind, lines)
                    if frames or not lines:
                        yield frames
                    if error:
                        raise error
            finally:
                self._watches.discard(response)

    @asynccontextmanager
    async def _request(self, path: str, query: Query, silence: float) -> AsyncIterator[aiohttp.ClientResponse]:
        limits = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=silence)
        asked_at = time.monotonic()
        try:
            async with await self._accepted(path, query, limits) as response:
                self.clock.compare(response.headers.get("Date"), asked_at)
                yield response
        except TimeoutError:
            # The cause of this timeout has probably stalled the other watches too, so they are closed.
            for watch in self._watches if "watch" in query else ():
                watch.close()
            raise Unreachable(f"the API server at {self._route} does not answer") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"cannot reach the API server at {self._route}: {cause_of(error)}") from None

    async def _accepted(self, path: str, query: Query, limits: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
        refused, throttled = None, 0
        while True:
            credentials = await self._fresh_credentials(refused)
            response = await self._session.get(
                self.server + path,
                params=query,
                headers=credentials.headers,
                ssl=credentials.tls or True,
                server_hostname=credentials.tls_server_name,
                timeout=limits,
                allow_redirects=False,
            )
            if response.status == 200:
                return response
            async with response:
                error = api_error(await response.read(), response.status)
            if error.code == 401 and refused is None:
                refused = credentials
            elif error.code == 429 and (throttled := throttled + 1) < _THROTTLED_ATTEMPTS:
                wait = response.headers.get("Retry-After", "")
                await asyncio.sleep(min(int(wait), 30) if wait.isdecimal() else 1)
            else:
                raise error

    async def _fresh_credentials(self, refused: Credentials | None) -> Credentials:
        async with self._renewing:
            held = self._credentials
            if held is refused or (held.renew_at and held.renew_at <= now()):
                fresh = await renew_credentials(self._kubeconfig, held)
                if (fresh.server, fresh.proxy) != (held.server, held.proxy):
                    route = fresh.server + through(fresh.proxy)
                    raise ServiceError(f"the kubeconfig now names {route}, not {self._route}; restart to follow")
                self._credentials = fresh
            return self._credentials


async def _whole_lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Yields complete lines of any length, or empty bytes after a silence. A line that was cut short is dropped."""
    unfinished: list[bytes] = []
    while not response.content.at_eof():
        try:
            async with asyncio.timeout(QUIET_SECONDS) as silence:
                chunk = await response.content.readany()
        except TimeoutError:
            if not silence.expired():
                raise
            if not unfinished:
                yield b""
            continue
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([*unfinished, memoryview(chunk)[:end]])
            unfinished.clear()
        if end < len(chunk):
            unfinished.append(chunk[end:])
