"""Decodes, and thereby redacts, what the API server sends: list pages, watch frames and errors."""

from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from kubewake.model.bad_objects import identity_only
from kubewake.model.decoding import UNDECODABLE, with_valid_text
from kubewake.model.errors import ServiceError
from kubewake.model.kinds import Kind
from kubewake.model.objects.event import Event
from kubewake.model.objects.meta import KubeObject
from kubewake.model.objects.pod import Pod
from kubewake.model.observation import BadRecord, decode_object
from kubewake.model.provenance import Provenance, needs_provenance, provenance_of, provenance_of_frame
from kubewake.model.watched_pods import WatchedPod, finish_decoding

T = TypeVar("T")

UNREADABLE = "UNREADABLE"


class ApiError(ServiceError):
    """The API server answered with an error, as an HTTP status or in the middle of a watch."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"the API server answered {code}: {message[:500]}")
        self.code = code


class Frame(msgspec.Struct, Generic[T], gc=False):
    """ADDED, MODIFIED, DELETED or BOOKMARK; or UNREADABLE, whose object holds no more than its identity."""

    type: str
    object: T
    provenance: Provenance | None = None


class Page(NamedTuple):
    items: list[KubeObject]
    unreadable: list[KubeObject]
    resource_version: str
    continuation: str
    provenance: dict[str | None, Provenance | None]  # by uid


class _ListMetadata(msgspec.Struct):
    resource_version: str = msgspec.field(name="resourceVersion", default="")
    continuation: str = msgspec.field(name="continue", default="")


class _List(msgspec.Struct, Generic[T]):
    metadata: _ListMetadata
    items: list[T] | None = None


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""


@cache
def _decoder(envelope: Any, shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(envelope[shape])


def api_error(body: bytes | Raw, code: int | None = None) -> ApiError:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except UNDECODABLE:  # a proxy's page, or the plain text of a 404
        status = _Status(message=" ".join(bytes(body)[:200].decode(errors="replace").split()))
    return ApiError(code or status.code, status.message)


def decode_page(kind: Kind, body: bytes) -> Page:
    unreadable = []
    try:
        page = _decoder(_List, kind.shape).decode(body)
        items = page.items or []
        sources = _decoder(_List, Raw).decode(body).items if any(map(needs_provenance, items)) else []
    except UNDECODABLE:
        page, items, sources = _decode_envelope(_List, body), [], []
        for item in page.items or ():
            try:
                items.append(decode_object(kind, item))
                sources.append(item)
            except BadRecord:
                unreadable.append(identity_only(item))
    provenance = {obj.metadata.uid: provenance_of(obj, data) for obj, data in zip(items, sources, strict=False)}
    return Page(items, unreadable, page.metadata.resource_version, page.metadata.continuation, provenance)


def decode_frames(kind: Kind, lines: bytes) -> tuple[list[Frame[KubeObject]], ApiError | None]:
    """The frames in these whole lines, up to the error that ends the watch, if there is one."""
    try:
        frames = _decode_pods(lines) if kind.shape is Pod else _decode_others(kind, lines)
        if not frames or frames[-1].type != "ERROR":
            return frames, None
    except UNDECODABLE:
        pass  # decode line by line below, so that one bad frame does not lose the others
    frames = []
    for line in filter(bytes.strip, lines.split(b"\n")):
        frame = _decode_envelope(Frame, line)
        if frame.type == "ERROR":
            return frames, api_error(frame.object)
        try:
            obj = decode_object(kind, frame.object)
            frames.append(Frame(frame.type, obj, provenance_of(obj, frame.object)))
        except BadRecord:
            frames.append(Frame("BOOKMARK" if frame.type == "BOOKMARK" else UNREADABLE, identity_only(frame.object)))
    return frames, None


def _decode_pods(lines: bytes) -> list[Frame[KubeObject]]:
    frames = _decoder(Frame, WatchedPod).decode_lines(lines)
    for frame in frames:
        frame.object, frame.provenance = finish_decoding(frame.object, deleted=frame.type == "DELETED")
    return frames


def _decode_others(kind: Kind, lines: bytes) -> list[Frame[KubeObject]]:
    frames: list[Frame[KubeObject]] = _decoder(Frame, kind.shape).decode_lines(lines)
    if kind.shape is Event:  # the most frequent kind, which has no provenance
        return frames
    if wanted := [index for index, frame in enumerate(frames) if needs_provenance(frame.object)]:
        sources = list(filter(bytes.strip, lines.split(b"\n")))
        for index in wanted if len(sources) == len(frames) else ():  # a proxy may have reformatted the frames
            frames[index].provenance = provenance_of_frame(frames[index].object, sources[index])
    return frames


def _decode_envelope(envelope: Any, data: bytes) -> Any:
    try:
        return _decoder(envelope, Raw).decode(with_valid_text(data))
    except UNDECODABLE as error:
        raise ServiceError(f"the server's reply is not that of a Kubernetes API server: {error}") from None
