"""Keyed fingerprints of redacted values, which show that a value changed and not what it is."""

import hmac
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from kubewake.model.objects.meta import Fields

_encode = msgspec.json.Encoder().encode


class Fingerprints(Fields):
    """The fingerprints of one object. Two objects' can be compared only if their `key_id` is the same."""

    key_id: str
    values: dict[str, str]  # by path, such as `spec.template.spec.containers[app].env[DB_PASSWORD].value`


# These shapes hold the values that the stored shapes leave out. They must never be stored or sent.
class _EnvVar(Fields):
    name: str | None = None
    value: Any = None


class _Exec(Fields):
    command: Any = None


class _HttpGet(Fields):
    http_headers: Any = None


class _Handler(Fields):
    exec: _Exec | None = None
    http_get: _HttpGet | None = None


class _Lifecycle(Fields):
    post_start: _Handler | None = None
    pre_stop: _Handler | None = None


class _Container(Fields):
    name: str | None = None
    env: list[_EnvVar] | None = None
    command: Any = None
    args: Any = None
    liveness_probe: _Handler | None = None
    readiness_probe: _Handler | None = None
    startup_probe: _Handler | None = None
    lifecycle: _Lifecycle | None = None


class _Template(Fields):
    spec: "_Spec | None" = None


class _Spec(Fields):
    """The spec of a pod, of a controller or of a CronJob."""

    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    template: _Template | None = None
    job_template: _Template | None = None


_decode = msgspec.json.Decoder(_Spec).decode


@lru_cache(maxsize=1024)
def fingerprints_of(spec: bytes, namespace: str | None, key: bytes) -> Fingerprints:
    """The fingerprints of a spec's JSON. Cached, since most versions of a workload differ only in status."""
    return _fingerprints_of(_encode(_decode(spec)), namespace, key)


@lru_cache(maxsize=1024)
def _fingerprints_of(spec: bytes, namespace: str | None, key: bytes) -> Fingerprints:
    """A second cache, keyed on the redacted values alone, which scaling and most edits leave unchanged."""
    # The namespace and field are hashed too, so that nobody can test a guess by deploying it in another namespace.
    # The rest of the path is not, so that a Deployment, its ReplicaSets and their pods agree.
    values = {
        f"{path}.{field}": _digest(key, _encode((namespace, field, value)))[:16]
        for path, container in _containers(_decode(spec), "spec")
        for field, value in _redacted_values(container)
        if value not in (None, "", [])
    }
    return Fingerprints(_digest(key, b"key id")[:8], values)


def _digest(key: bytes, text: bytes) -> str:
    keyed = _keyed(key).copy()
    keyed.update(text)
    return keyed.hexdigest()


@lru_cache(maxsize=1)
def _keyed(key: bytes) -> hmac.HMAC:
    return hmac.new(key, digestmod="sha256")


def _containers(spec: _Spec, path: str) -> Iterator[tuple[str, _Container]]:
    for field, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for container in containers or ():
            yield f"{path}.{field}[{container.name}]", container
    for field, template in (("template", spec.template), ("jobTemplate", spec.job_template)):
        if template and template.spec:
            yield from _containers(template.spec, f"{path}.{field}.spec")


def _redacted_values(container: _Container) -> Iterator[tuple[str, object]]:
    yield "command", container.command
    yield "args", container.args
    # Of two variables with one name, the container gets the last.
    yield from {f"env[{variable.name}].value": variable.value for variable in container.env or ()}.items()
    lifecycle = container.lifecycle or _Lifecycle()
    handlers = {
        "livenessProbe": container.liveness_probe,
        "readinessProbe": container.readiness_probe,
        "startupProbe": container.startup_probe,
        "lifecycle.postStart": lifecycle.post_start,
        "lifecycle.preStop": lifecycle.pre_stop,
    }
    for field, handler in handlers.items():
        if handler and handler.exec:
            yield f"{field}.exec.command", handler.exec.command
        if handler and handler.http_get:
            yield f"{field}.httpGet.httpHeaders", handler.http_get.http_headers
