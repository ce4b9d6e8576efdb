"""API server audit logs: the objects in responses, and Events of our own making for what no Event tells."""

from urllib.parse import parse_qs

import msgspec
from msgspec import Raw, field

from kubewake.ingest.importers.items import Found, Item, Skipped
from kubewake.ingest.importers.limits import YEARS
from kubewake.ingest.importers.objects import recorded_kind, type_of
from kubewake.model.kinds import KINDS
from kubewake.model.objects.event import Event, Reference, Source
from kubewake.model.objects.meta import ABSENT, Fields, KubeObject, Metadata, Time
from kubewake.model.observation import BadRecord, decode_object

_WRITES = ("create", "update", "patch", "delete")
_NO_VERDICT = (401, 429, 504)  # the request was never judged, or may have gone through
_UNUSED = Skipped("unrelated audit entry")


class _User(Fields):
    username: str | None = None


class _Target(Fields):
    resource: str | None = None
    subresource: str | None = None
    api_group: str | None = None
    namespace: str | None = None
    name: str | None = None


class _Details(Fields):
    name: str | None = None


class _Status(Fields):
    code: int = 0
    reason: str | None = None
    message: str | None = None
    details: _Details | None = None


class _Request(Fields):
    """A pod, an Eviction or DeleteOptions."""

    metadata: Metadata = field(default_factory=Metadata)
    dry_run: list[str] | None = None
    delete_options: "_Request | None" = None


class _Entry(Fields):
    audit_id: str = field(name="auditID")
    stage_timestamp: Time
    stage: str = ""
    verb: str = ""
    request_uri: str = field(default="", name="requestURI")
    user: _User = field(default_factory=_User)
    impersonated_user: _User | None = None
    user_agent: str | None = None
    object_ref: _Target | None = None
    response_status: _Status | None = None
    request_object: Raw = ABSENT
    response_object: Raw = ABSENT


_decode_entry = msgspec.json.Decoder(_Entry).decode


def read_audit_entry(line: int, data: bytes) -> list[Item]:
    try:
        entry = _decode_entry(data)
    except msgspec.DecodeError as error:
        raise BadRecord(f"not a valid audit entry: {error}") from None
    if entry.stage_timestamp.year not in YEARS:
        raise BadRecord("not a valid audit entry: its stageTimestamp cannot be true")
    target, status = entry.object_ref, entry.response_status
    if entry.stage != "ResponseComplete" or entry.verb not in _WRITES or not target or not status:
        return [_UNUSED]
    request = _request(entry.request_object)
    if "dryRun" in parse_qs(entry.request_uri.partition("?")[2]) or (request.delete_options or request).dry_run:
        return [Skipped("dry run")]

    items: list[Item] = []
    response = _response(line, entry) if status.code < 300 else None
    if response:
        items.append(response)
    is_pod = target.resource == "pods" and not target.api_group
    if is_pod and (event := _pod_event(entry, target, status, request, response.object if response else None)):
        items.append(Found(line, "audit", KINDS["Event"], event, at=entry.stage_timestamp))
    return items or [_UNUSED]


def _request(data: Raw) -> _Request:
    try:
        return msgspec.json.decode(data, type=_Request)
    except msgspec.DecodeError:
        return _Request()  # not logged, a JSON patch, or the very nonsense that the server refused


def _response(line: int, entry: _Entry) -> Found | None:
    kind = None if entry.response_object == ABSENT else recorded_kind(type_of(entry.response_object))
    if kind is None:
        return None
    obj = decode_object(kind, entry.response_object)
    meta = obj.metadata
    # A delete mostly starts a termination. It ends one only when no grace period and no finalizer is left.
    held = meta.deletion_grace_period_seconds or b'"' in bytes(meta.finalizers) or kind.name == "Namespace"
    removed = entry.verb == "delete" and not held
    return Found(line, "audit", kind, obj, "DELETED" if removed else None, entry.stage_timestamp)


def _pod_event(
    entry: _Entry, target: _Target, status: _Status, request: _Request, pod: KubeObject | None
) -> Event | None:
    about = Reference(kind="Pod", namespace=target.namespace, name=target.name, uid=pod.metadata.uid if pod else None)
    action = (entry.verb, target.subresource or None)
    if action == ("create", None) and _is_refusal(status):
        meta, owner = request.metadata, request.metadata.owner()
        about.name = about.name or (status.details and status.details.name) or meta.name or meta.generate_name
        if owner.kind and owner.name:
            about.kind, about.name, about.uid = owner.kind, owner.name, owner.uid
        message = status.message or f"the API server refused the pod: {status.code} {status.reason or ''}".strip()
        return _event(entry, about, "Warning", "FailedCreate", message)
    if status.code < 300 and action == ("delete", None):
        return _event(entry, about, "Normal", "DeleteRequested", f"Delete requested by {_who(entry)}")
    if status.code < 300 and action == ("create", "eviction"):
        return _event(entry, about, "Normal", "EvictionRequested", f"Eviction requested by {_who(entry)}")
    return None


def _is_refusal(status: _Status) -> bool:
    exists = status.code == 409 and status.reason in ("AlreadyExists", None)
    return status.code >= 400 and status.code not in _NO_VERDICT and not exists


def _who(entry: _Entry) -> str:
    acting = f" as {entry.impersonated_user.username}" if entry.impersonated_user else ""
    agent = f" using {entry.user_agent}" if entry.user_agent else ""
    return f"{entry.user.username or 'an unknown user'}{acting}{agent}"


def _event(entry: _Entry, about: Reference, event_type: str, reason: str, message: str) -> Event:
    # A client may choose its own audit id, and repeat it, so the time is part of the key.
    key = f"audit-{entry.audit_id}-{entry.stage_timestamp.timestamp():.6f}"
    return Event(
        metadata=Metadata(name=key, namespace=about.namespace, uid=key, resource_version="1"),
        involved_object=about,
        type=event_type,
        reason=reason,
        message=message,
        source=Source(component="audit"),
        first_timestamp=entry.stage_timestamp,
        last_timestamp=entry.stage_timestamp,
        count=1,
    )
