"""Tests for the edits of a pod template that several detectors suspect. Each knows which way an edit does harm."""

import re
from collections.abc import Iterable

from msgspec import json

from kubewake.analytics.detectors.suspects import (
    FieldTest,
    either,
    in_container,
    in_pod,
    is_less,
    is_lowered,
    is_raised,
    is_set,
    one_of,
)
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.model.selectors import dig

_RUNS = "image$|env|command|args|workingDir|volumeMounts|securityContext|lifecycle"
_PROBE_ALLOWANCES = (".initialDelaySeconds", ".timeoutSeconds", ".periodSeconds", ".failureThreshold")
WHOLE_CONTAINER = r"(?:initC|c)ontainers\[[^]]+\]$"


def behaviour(container: str | None = None) -> FieldTest:
    """Edits of what a container, or any, runs and with what. An init container prepares files for the others."""
    return either(
        in_container(_RUNS, name=container),
        in_container(r"resources\.limits", is_lowered, container),
        in_pod(rf"initContainers\[[^]]+\]\.(?:{_RUNS})"),
        in_pod(rf"{WHOLE_CONTAINER}|volumes|securityContext|serviceAccountName|dns|hostNetwork"),
    )


def stricter_probe(kind: str, container: str | None = None) -> FieldTest:
    """Edits that could make a probe fail: any but its removal, and those that give the container more time."""

    def could_fail(change: FieldChange) -> bool:
        if change.field.endswith("readinessProbe.initialDelaySeconds"):  # the pod is not ready during the delay
            return True
        if change.field.endswith(_PROBE_ALLOWANCES):
            return not is_raised(change)
        return is_set(change) or not change.field.endswith("Probe")

    return in_container(f"{kind}Probe", could_fail, container)


def raised_request(resource: str, total: str | None = None) -> FieldTest:
    """An unset request defaults to the limit. So a raised limit counts too, unless the pod's `total` is below it."""
    if total and (mebibytes := re.fullmatch(r"(\d+)Mi", total)):
        total = f"{int(mebibytes[1]) + 1}Mi"  # an amount such as 1G is shown rounded down

    def is_the_request(change: FieldChange) -> bool:
        return is_raised(change) and not (total and is_less(total, change.after or "0"))

    return either(
        in_container(rf"resources\.requests\[{re.escape(resource)}\]", is_raised),
        in_container(rf"resources\.limits\[{re.escape(resource)}\]", is_the_request),
        in_pod(WHOLE_CONTAINER, lambda change: f'"{resource}":' in (change.after or "")),
    )


def lowered_storage_limit(message: str) -> FieldTest:
    """Edits of the limit that the kubelet's message on an eviction names."""
    volume = re.search(r'EmptyDir volume "([^"]+)"', message, re.IGNORECASE)
    if volume:
        return in_pod(rf"volumes\[{re.escape(volume[1])}\]\.emptyDir\.sizeLimit$", is_lowered)
    container = re.search(r"Container (\S+) exceeded", message)
    return in_container(r"resources\.limits\[ephemeral-storage\]", is_lowered, container[1] if container else None)


def lost_toleration(taints: Iterable[str]) -> FieldTest:
    """Edits of a toleration that there was for one of these taints. One without a key goes by its index."""
    keys = one_of(re.split("[=:]", taint)[0] for taint in taints)
    return either(
        in_pod(rf"tolerations\[(?:{keys}(?:[:#][^]]+)?|\d+)\]\."),
        in_pod(rf"tolerations\[(?:{keys}(?:[:#][^]]+)?|\d+)\]$", lambda change: change.after is None),
    )


def affinity(*path: str) -> FieldTest:
    """Edits under this path in `affinity`. A part that was unset is added as a whole, and then must hold the path."""

    def added(depth: int) -> FieldTest:
        part = r"\.".join(("affinity", *path[:depth]))
        return in_pod(f"{part}$", lambda change: bool(dig(json.decode(change.after or "{}"), *path[depth:])))

    return either(in_pod(r"\.".join(("affinity", *path)) + r"[.\[]"), *map(added, range(len(path) + 1)))
