"""A loopback API server that replays prepared files, since a real one cannot keep up with the watcher."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby, islice
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from benchmarks.generator.changes import Change
from kubewake.ingest.kube.client import PAGE_SIZE
from kubewake.model.kinds import KINDS

LIST_VERSION = "1"

_PAGE = b'{"metadata":{"resourceVersion":"%s","continue":"%s"},"items":[%s]}'
_KUBE_SYSTEM = b'{"metadata":{"name":"kube-system","uid":"replayed","resourceVersion":"1"}}'


def prepare_watches(folder: Path, frames: Iterable[tuple[str, bytes]]) -> int:
    """From each frame's kind and line. Returns their size. Each is one HTTP chunk, as the API server sends it."""
    folder.mkdir(parents=True, exist_ok=True)
    size = 0
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / f"{kind.plural}.watch").open("wb")) for name, kind in KINDS.items()
        }
        for kind, line in frames:
            files[kind].write(b"%x\r\n%s\r\n" % (len(line), line))
            size += len(line)
    return size


def prepare_lists(folder: Path, objects: Iterable[Change]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for kind, group in groupby(sorted(objects, key=lambda each: each.kind), lambda each: each.kind):
        number = 0
        while items := [each.text() for each in islice(group, PAGE_SIZE)]:
            page = _PAGE % (LIST_VERSION.encode(), b"%d" % (number + 1), b",".join(items))
            (folder / f"{KINDS[kind].plural}.{number}.page").write_bytes(page)
            number += 1


class ReplayServer(ThreadingHTTPServer):
    """Watches are silent until `go` is set. A plural that is put in `expired` gets a 410, once."""

    request_queue_size = 64

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url, self.kubeconfig = folder, f"http://127.0.0.1:{self.server_port}", folder / "kubeconfig"
        self.go, self.closing = threading.Event(), threading.Event()
        self.expired: set[str] = set()
        contexts = [{"name": "replay", "context": {"cluster": "replay"}}]
        clusters = [{"name": "replay", "cluster": {"server": self.url}}]
        self.kubeconfig.write_text(
            json.dumps({"current-context": "replay", "contexts": contexts, "clusters": clusters})
        )


@contextmanager
def replaying(folder: Path) -> Iterator[ReplayServer]:
    with ReplayServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ReplayServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client has stopped
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        plural, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        page = self.server.folder / f"{plural}.{int(query.get('continue', 0))}.page"
        if plural == "kube-system":
            self._reply(200, _KUBE_SYSTEM)
        elif "watch" in query and plural in self.server.expired:
            self.server.expired.remove(plural)
            self._reply(410, b'{"code":410,"message":"too old resource version"}')
        elif "watch" in query:
            self._watch(plural, query["resourceVersion"], int(query["timeoutSeconds"]))
        elif page.exists() and query.get("limit") != "1":
            self._reply(200, page.read_bytes())
        else:
            self._reply(200, _PAGE % (LIST_VERSION.encode(), b"", b""))

    def _reply(self, code: int, body: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _watch(self, plural: str, version: str, seconds: int) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        frames = self.server.folder / f"{plural}.watch"
        if version != LIST_VERSION or not frames.exists() or not frames.stat().st_size:
            self.server.closing.wait(seconds)
        elif self.server.go.wait(seconds):
            with frames.open("rb") as file:
                self.connection.sendfile(file)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: object) -> None:
        pass
