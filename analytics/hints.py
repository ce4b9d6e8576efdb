"""Why a placed pod's containers do not start or keep dying, and what to try."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubewake.analytics.scheduling.selectors import dig
from kubewake.analytics.scheduling.state import Notice, Object
from kubewake.analytics.wording import count, kubectl, step


@dataclass(frozen=True)
class Trouble:
    cause: str  # image_pull, crash_loop, oom_killed, config_error, mount_failed; or exited, for one failure alone
    container: str | None
    summary: str
    fix: list[str]
    evidence: dict[str, Any]
    hopeless: bool = False  # it cannot start until someone acts


# Each hint is a pattern in the kubelet's words, what it means, and what to do. The first that matches counts.
_NO_SUCH_IMAGE = "the registry has no such image or tag"
_PULL_HINTS = (
    (
        "InvalidImageName|invalid reference",
        "that is not a valid image name",
        "Correct the name; look for an unset variable",
    ),
    ("NeverPull", "imagePullPolicy is Never and the node lacks it", "Load the image on the node, or allow pulls"),
    (
        "toomanyrequests|too many requests|rate limit|QPS exceeded",
        "pulls are rate-limited",
        "Wait, log in to the registry, or use a mirror",
    ),
    (
        r"unauthorized|denied|forbidden|authoriz|auth credentials",
        "the registry refuses access, or hides that the repository does not exist",
        "Check the repository's name and the pod's imagePullSecrets",
    ),
    (
        "x509|certificate|HTTP response to HTTPS",
        "the node does not trust the registry's TLS",
        "Give the node's runtime the registry's CA",
    ),
    (
        "no such host|timeout|deadline exceeded|connection re|unreachable|dial tcp",
        "the node cannot reach the registry",
        "Check the registry's name, and DNS, proxy and egress on the node",
    ),
    ("no space left", "the node's disk is full", "Free disk on the node"),
    (
        "no match for platform|no matching manifest",
        "it is not built for the node's architecture",
        "Build it for that platform, or select other nodes",
    ),
    (
        "manifest unknown|name unknown|IMAGE not found",
        _NO_SUCH_IMAGE,
        "Correct the tag, or push the image",
    ),
)
_CONFIG_HINTS = (
    (r'(secret|configmap) "[^"]+" not found', "", "Create it in this namespace, or mark the reference optional"),
    ("couldn't find key", "", "Add the key, or correct the reference"),
    ("runAsNonRoot", "", "Set a numeric runAsUser other than 0, or use an image that does"),
    ("executable file not found|no such file", "", "Correct the container's command"),
)
_MOUNT_HINTS = (
    (r'(secret|configmap) "[^"]+" not found', "", "Create it in this namespace, or mark the volume optional"),
    ("non-existent (config|secret) key", "", "Add the key, or correct the volume's items"),
    ("Multi-Attach", "", "Stop the pod that uses the volume on another node; for a Deployment, use strategy Recreate"),
    ("hostPath type check", "", "Create the path on the node, or correct hostPath.type"),
    ("not found in the list of registered CSI|CSINode .* does not contain", "", "Run the CSI driver on the node"),
    ("PVC|persistentvolumeclaim|not bound", "", "Check that the claim exists and is bound"),
)
_EXIT_HINTS = {
    0: ("it finishes, but its pod must keep running", "Keep the main process in the foreground, or use a Job"),
    126: ("its command is not executable", "Check the file's mode, and that its volume is not mounted noexec"),
    127: ("its command was not found", "Check the command, its interpreter and PATH in the image"),
    128: ("the runtime could not start its command", "Check the command and the mounts"),
    137: (
        "killed by SIGKILL, as after a failed liveness probe or when the node runs out of memory",
        "Check the probes and the node's memory",
    ),
    139: ("a segmentation fault", "Check native libraries, and that the image suits the node's CPU"),
    143: ("stopped by SIGTERM, as after a failed liveness probe", "Check the liveness and startup probes"),
}
_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable")
_CONFIG_REASONS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_MOUNT_EVENTS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedBinding")
_PULL_EVENT = re.compile(r'(?:Failed to pull image|apply default image tag|Container image) "([^"]*)"')
_CONFIG_EVENT = re.compile(r"Error: (?:(?:secret|configmap) \"|couldn't find key|container has runAsNonRoot)")
_LONGEST_QUOTE = 400


def container_trouble(pod: Object, notices: Sequence[Notice] = ()) -> Trouble | None:
    """The trouble of the first container that has any. `pod` may hold no more than its metadata."""
    statuses = [
        *(dig(pod, "status", "initContainerStatuses") or ()),
        *(dig(pod, "status", "containerStatuses") or ()),
    ]
    for status in statuses:
        if trouble := _from_status(pod, status, notices):
            return trouble
    # Volumes are mounted before any container starts, so Events about them are stale once one has.
    if any(dig(each, "state", state) is not None for each in statuses for state in ("running", "terminated")):
        return None
    return _from_events(pod, notices)


def _from_status(pod: Object, status: Object, notices: Sequence[Notice]) -> Trouble | None:
    name, waiting = status.get("name"), dig(status, "state", "waiting") or {}
    reason, message = waiting.get("reason"), waiting.get("message") or ""
    if reason in _PULL_REASONS:
        image = _container(pod, name).get("image") or status.get("image") or ""
        # While it backs off, an older kubelet keeps the registry's answer only in an Event.
        told = [each.message for each in notices if _failed_image(each) == image]
        detailed = reason != "ImagePullBackOff" or "ErrImagePull" in message or not told
        return _image_pull(pod, name, image, reason, message if detailed else told[-1])
    if reason in _CONFIG_REASONS:
        return _config_error(pod, name, message or reason)
    ended, before = dig(status, "state", "terminated"), dig(status, "lastState", "terminated")
    if reason == "CrashLoopBackOff":
        return _died(pod, status, before or {}, loops=True)
    if dig(pod, "metadata", "deletionTimestamp"):
        return None  # it was told to stop
    last = ended or (None if status.get("ready") else before)
    if last and last.get("exitCode"):
        return _died(pod, status, last, loops=bool(status.get("restartCount")))
    return None


def _from_events(pod: Object, notices: Sequence[Notice]) -> Trouble | None:
    for notice in notices[::-1]:
        if notice.reason in _MOUNT_EVENTS:
            return _mount_failed(pod, notices)
        if notice.reason in ("Started", "Pulled", "SuccessfulAttachVolume"):
            break
        if image := _failed_image(notice):
            return _image_pull(pod, None, image, notice.reason, notice.message)
        if notice.reason == "Failed" and _CONFIG_EVENT.match(notice.message):
            return _config_error(pod, None, notice.message.removeprefix("Error: "))
        if notice.reason == "BackOff" and "restarting failed container" in notice.message:
            named = re.search(r"failed container (\S+) in pod", notice.message)
            return _died(pod, {"name": named and named[1]}, {}, loops=True)
    return None


def _image_pull(pod: Object, container: str | None, image: str, reason: str, message: str) -> Trouble:
    # An image may be called anything, such as "timeout", so its name must not be read as the registry's answer.
    answer = " ".join(
        "IMAGE" if '"' in word or "/" in word or word.rstrip(":") == image else word for word in message.split()
    )
    meaning, advice = _hint(_PULL_HINTS, f"{reason} {answer}", "Check the image's name and the pod's imagePullSecrets")
    summary = f"{_subject(container)} cannot pull {image}: {meaning or _quote(message) or reason}."
    evidence = {"image": image, "reason": reason, "message": _quote(message)}
    hopeless = reason in ("InvalidImageName", "ErrImageNeverPull", "InspectFailed") or meaning == _NO_SUCH_IMAGE
    return Trouble("image_pull", container, summary, [_describe(pod, advice)], evidence, hopeless)


def _config_error(pod: Object, container: str | None, message: str) -> Trouble:
    _, advice = _hint(_CONFIG_HINTS, message, "Correct the container's spec")
    summary = f"{_subject(container)} cannot be created: {_quote(message)}."
    # A missing Secret is often on its way from a controller, but a pod's securityContext cannot change.
    hopeless = "runAsNonRoot" in message
    return Trouble("config_error", container, summary, [_describe(pod, advice)], {"message": _quote(message)}, hopeless)


def _mount_failed(pod: Object, notices: Sequence[Notice]) -> Trouble:
    failures = [each for each in notices if each.reason in _MOUNT_EVENTS]
    # The kubelet follows the real error with a time-out that says nothing.
    notice = ([each for each in failures if "timed out waiting" not in each.message] or failures)[-1]
    _, advice = _hint(_MOUNT_HINTS, notice.message, "Check the volume, and its storage driver on the node")
    summary = f"A volume cannot be mounted: {_quote(notice.message)}."
    evidence = {"reason": notice.reason, "message": _quote(notice.message)}
    return Trouble("mount_failed", None, summary, [_describe(pod, advice)], evidence)


def _died(pod: Object, status: Object, last: Object, *, loops: bool) -> Trouble:
    name, code, restarts = status.get("name"), last.get("exitCode"), status.get("restartCount") or 0
    evidence = {"exit_code": code, "reason": last.get("reason"), "restarts": restarts}
    again = f" It has restarted {count(restarts, 'time')}." if restarts else ""
    arguments = [*([f"--container={name}"] if name else []), *(["--previous"] if loops else [])]
    logs = step("Read its last output", _kubectl(pod, "logs", *arguments))
    hopeless = code in (126, 127) or dig(pod, "spec", "restartPolicy") == "Never"
    if last.get("reason") == "OOMKilled":
        limit = dig(_container(pod, name), "resources", "limits", "memory")
        how = f"at its memory limit of {limit}" if limit else "for lack of memory, though it has no limit of its own"
        advice = f"Raise the memory limit above {limit}, or use less" if limit else "Request the memory that it needs"
        summary = f"{_subject(name)} was OOM-killed {how}.{again}"
        return Trouble("oom_killed", name, summary, [advice, logs], evidence | {"memory_limit": limit}, hopeless)
    meaning, advice = _EXIT_HINTS.get(-1 if code is None else code, ("", ""))
    exits = "keeps failing" if code is None else f"{'keeps exiting' if loops else 'exited'} with code {code}"
    summary = f"{_subject(name)} {exits}{f': {meaning}' if meaning else ''}.{again}"
    fix = [*filter(None, [advice]), logs]
    return Trouble("crash_loop" if loops else "exited", name, summary, fix, evidence, hopeless)


def _failed_image(notice: Notice) -> str | None:
    is_failure = notice.reason in ("Failed", "InspectFailed", "ErrImageNeverPull")
    match = _PULL_EVENT.search(notice.message) if is_failure else None
    return match[1] if match else None


def _hint(hints: Sequence[tuple[str, str, str]], message: str, otherwise: str) -> tuple[str, str]:
    matching = ((meaning, advice) for pattern, meaning, advice in hints if re.search(pattern, message, re.I))
    return next(matching, ("", otherwise))


def _container(pod: Object, name: str | None) -> Object:
    containers = [*(dig(pod, "spec", "initContainers") or ()), *(dig(pod, "spec", "containers") or ())]
    return next((each for each in containers if each.get("name") == name), {})


def _subject(container: str | None) -> str:
    return f"Container {container}" if container else "A container"


def _quote(message: str) -> str:
    return " ".join(message.split())[:_LONGEST_QUOTE].rstrip(". ")


def _kubectl(pod: Object, verb: str, *arguments: str) -> str:
    return kubectl(dig(pod, "metadata", "namespace"), verb, f"pod/{dig(pod, 'metadata', 'name')}", *arguments)


def _describe(pod: Object, advice: str) -> str:
    return step(advice, _kubectl(pod, "describe"))
