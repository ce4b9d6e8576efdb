"""The changes that could have made a workload's containers fail."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from kubewake.analytics.detectors.suspects import (
    LONGEST_DELAY,
    FieldTest,
    Suspect,
    either,
    holds,
    in_container,
    in_pod,
    is_lowered,
    is_set,
    one_of,
    revision,
)
from kubewake.analytics.detectors.template_edits import behaviour, lowered_storage_limit, stricter_probe
from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.findings.finding import Finding

_PROBES = {"liveness_probe": "liveness", "startup_probe": "startup", "not_ready": "readiness"}
_BY_BEHAVIOUR = ("crash_loop", "not_started", "hook_failed", "start_error", "evicted_for_limit", *_PROBES)
_MISSING_OBJECT = re.compile(r'(?:secret|configmap) "([^"]+)" not found', re.IGNORECASE)
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in \w+ [^/ ]+/(\S+)")


def suspects(finding: Finding) -> Iterator[Suspect]:
    cause, evidence = finding.cause, finding.evidence
    named, may_cause = _named(cause, evidence), _may_cause(cause, evidence)
    if named or may_cause:
        # A revision is at fault if its first run was about as short as the later ones.
        grace = timedelta(seconds=15 + 2 * (evidence.get("ran_seconds") or 0))
        yield from revision(finding.namespace, *finding.subject, named, may_cause=may_cause, grace=grace)
    if cause in ("oom_killed", "evicted_for_limit"):  # use can take days to reach a lowered limit
        yield from revision(finding.namespace, *finding.subject, named, grace=LONGEST_DELAY)


def _named(cause: str, evidence: Mapping[str, Any]) -> FieldTest | None:
    container, message = evidence.get("container"), evidence.get("message") or ""
    match cause:
        case "image_pull":
            return either(
                in_container("image$|imagePullPolicy", name=container),
                in_pod(rf"(?:initC|c)ontainers\[{one_of([container])}\]$"),
                in_pod("imagePullSecrets", lambda change: change.after is None),
            )
        case "oom_killed":
            return in_container(r"resources\.limits\[memory\]", is_lowered, container)
        case "liveness_probe" | "startup_probe" | "not_ready":
            return _fails_probe(_PROBES[cause], container, evidence.get("port"))
        case "hook_failed":
            return in_container(r"lifecycle(?!\.preStop)", name=container)
        case "start_error":
            return in_container("command|args|workingDir", name=container)
        case "config_error":
            return _breaks_configuration(container, message)
        case "mount_failed":
            return _breaks_mount(message)
        case "sandbox_failed":
            return in_pod("runtimeClassName|hostNetwork|securityContext")
        case "evicted_for_limit":
            return lowered_storage_limit(message)
    return None


def _may_cause(cause: str, evidence: Mapping[str, Any]) -> FieldTest | None:
    container, message = evidence.get("container"), evidence.get("message") or ""
    if cause == "oom_killed":  # the limit is the container's own, and so is what it uses
        return in_container("image$|env|command|args|volumeMounts", name=container)
    if cause == "config_error" and not (_MISSING_OBJECT.search(message) or _MISSING_KEY.search(message)):
        return in_container("image$", name=container)  # an image brings its user and its command
    return behaviour(container) if cause in _BY_BEHAVIOUR else None


def _fails_probe(kind: str, container: str | None, port: int | str | None) -> FieldTest:
    """`port` is the number that the probe dials, or a name that no port has."""

    def moves_port(change: FieldChange) -> bool:
        if change.field.endswith(".containerPort"):
            return port is None or change.after == str(port)
        return change.before is not None and (port is None or holds(change.before, "name", str(port)))

    tests = [stricter_probe(kind, container), in_container("ports", moves_port, container)]
    if kind == "liveness":  # a startup probe holds the liveness probe back
        tests.append(in_container("startupProbe", lambda change: change.before is not None, container))
    if kind == "readiness":
        tests.append(in_pod("readinessGates", is_set))
    return either(*tests)


def _breaks_configuration(container: str | None, message: str) -> FieldTest:
    references = r"envFrom|env\[.*\](\.valueFrom|$)"
    if missing := _MISSING_OBJECT.search(message):
        return in_container(references, _refers_to(name=missing[1]), container)
    if missing := _MISSING_KEY.search(message):
        return in_container(references, _refers_to(key=missing[1], name=missing[2]), container)
    return either(in_container(f"{references}|securityContext", name=container), in_pod("securityContext"))


def _refers_to(**parts: str) -> FieldTest:
    """Edits that make a reference with these parts, or make one required."""

    def test(change: FieldChange) -> bool:
        last = change.field.rpartition(".")[2]
        if last == "optional":
            return not is_set(change)
        if last in parts:
            return change.after == parts[last]
        return all(holds(change.after, part, value) for part, value in parts.items())

    return test


def _breaks_mount(message: str) -> FieldTest:
    """The kubelet names a claim's volume as its PersistentVolume, and mounts only what a container uses."""
    named = re.search(r'for volume "([^"]+)"', message)
    if not named:
        return either(in_pod("volumes", is_set), in_container("volumeMounts", is_set))
    volume = named[1]
    tests = [
        in_pod(rf"volumes\[{re.escape(volume)}\]"),
        in_container("volumeMounts", lambda change: change.after == volume or holds(change.after, "name", volume)),
    ]
    if not re.search("secret|configmap|hostPath", message, re.IGNORECASE):
        tests.append(in_pod("volumes", lambda change: "claimName" in change.field + (change.after or "")))
    return either(*tests)
