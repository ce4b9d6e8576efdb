"""The statuses and Events that a real kubelet writes for a pod. Each function returns one `Report`."""

from datetime import UTC, datetime
from typing import NamedTuple


class Report(NamedTuple):
    status: dict
    events: tuple = ()  # type, reason and message of each


def now(*, precise=False):
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ" if precise else "%Y-%m-%dT%H:%M:%SZ")


def running(pod):
    name = _first(pod)["name"]
    events = [("Normal", "Created", f"Created container: {name}"), ("Normal", "Started", f"Started container {name}")]
    return Report(_status(pod, "Running", {"running": {"startedAt": now()}}), events)


def finished(pod, exit_code=0, reason=None):
    return Report(_status(pod, "Failed" if exit_code else "Succeeded", _terminated(pod, exit_code, reason)))


def creating(pod):
    return Report(_status(pod, "Pending", {"waiting": {"reason": "ContainerCreating"}}, has_sandbox=False))


def mount_failed(pod):
    message = 'MountVolume.SetUp failed for volume "settings" : configmap "settings" not found'
    return Report(creating(pod).status, [("Warning", "FailedMount", message)])


def image_pull(pod):
    image = _first(pod)["image"]
    cause = f'rpc error: code = NotFound desc = failed to pull and unpack image "{image}": {image}: not found'
    back_off = f'Back-off pulling image "{image}"'
    waiting = {"reason": "ImagePullBackOff", "message": f"{back_off}: ErrImagePull: {cause}"}
    events = [
        ("Warning", "Failed", f'Failed to pull image "{image}": {cause}'),
        ("Warning", "Failed", "Error: ErrImagePull"),
        ("Normal", "BackOff", back_off),
        ("Warning", "Failed", "Error: ImagePullBackOff"),
    ]
    return Report(_status(pod, "Pending", {"waiting": waiting}), events)


def config_error(pod):
    waiting = {"reason": "CreateContainerConfigError", "message": 'secret "credentials" not found'}
    events = [("Warning", "Failed", f"Error: {waiting['message']}")]
    return Report(_status(pod, "Pending", {"waiting": waiting}), events)


def crashed(pod, exit_code=1, reason=None):
    """One more crash: the end of the pod if it never restarts, and otherwise the next back-off."""
    if pod["spec"]["restartPolicy"] == "Never":
        return finished(pod, exit_code, reason)
    name, metadata = _first(pod)["name"], pod["metadata"]
    where = f"{metadata['name']}_{metadata['namespace']}({metadata['uid']})"
    restarts = _restarts(pod) + 1
    message = f"back-off {min(10 * 2**restarts, 300)}s restarting failed container={name} pod={where}"
    waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    status = _status(pod, "Running", waiting, lastState=_terminated(pod, exit_code, reason), restartCount=restarts)
    return Report(status, [("Warning", "BackOff", f"Back-off restarting failed container {name} in pod {where}")])


def oom_killed(pod):
    return crashed(pod, 137, "OOMKilled")


def rejected(pod, reason, message):
    status = {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {message}", "startTime": now()}
    return Report(status, [("Warning", reason, message)])


def evicted(pod, resource="memory"):
    message = f"The node was low on resource: {resource}. Threshold quantity: 100Mi, available: 52Mi. "
    status = finished(pod, 137).status | {"reason": "Evicted", "message": message}
    disruption = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": message}
    status["conditions"].append(disruption | {"lastTransitionTime": now()})
    return Report(status, [("Warning", "Evicted", message)])


def stopped(pod):
    """What a pod looks like between its delete request and its removal."""
    if pod["status"]["phase"] == "Pending":  # its container never ran, so there is no time of a start
        return Report(_status(pod, "Failed", {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}))
    return Report(finished(pod, 143).status, [("Normal", "Killing", f"Stopping container {_first(pod)['name']}")])


def _first(pod):
    return pod["spec"]["containers"][0]


def _restarts(pod):
    return max((each["restartCount"] for each in pod["status"].get("containerStatuses", [])), default=0)


def _terminated(pod, exit_code, reason=None):
    reason = reason or ("Error" if exit_code else "Completed")
    started_at = now() if _restarts(pod) else pod["status"].get("startTime") or now()
    return {"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": started_at, "finishedAt": now()}}


def _status(pod, phase, state, *, has_sandbox=True, **container_fields):
    ready, over = "running" in state, phase in ("Succeeded", "Failed")
    why_not = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    conditions = [
        _condition(pod, "PodReadyToStartContainers", has_sandbox and not over),
        _condition(pod, "Initialized", True),
        _condition(pod, "Ready", ready, why_not),
        _condition(pod, "ContainersReady", ready, why_not),
        _condition(pod, "PodScheduled", True),
    ]
    init_containers = [
        _container(each, state if each.get("restartPolicy") == "Always" else _terminated(pod, 0))
        for each in pod["spec"].get("initContainers", [])
    ]
    restarts = {"restartCount": _restarts(pod)}
    return {
        "phase": phase,
        "startTime": pod["status"].get("startTime") or now(),
        **(_addresses(pod) if has_sandbox else {}),
        "conditions": conditions,
        "initContainerStatuses": init_containers or None,
        "containerStatuses": [
            _container(each, state) | restarts | container_fields for each in pod["spec"]["containers"]
        ],
    }


def _addresses(pod):
    """Only for EndpointSlices, which omit a pod without an address and refuse loopback. Nothing connects to it."""
    address = "198.18.{}.{}".format(*bytes.fromhex(pod["metadata"]["uid"][:4]))
    return {"podIP": address, "podIPs": [{"ip": address}]}


def _container(container, state):
    ready = "running" in state
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    return identity | {"state": state, "ready": ready, "started": ready, "restartCount": 0}


def _condition(pod, kind, holds, why_not=None):
    status = str(holds)
    same = [each for each in pod["status"].get("conditions", []) if (each["type"], each["status"]) == (kind, status)]
    since = same[0]["lastTransitionTime"] if same else now()
    return {"type": kind, "status": status, "reason": None if holds else why_not, "lastTransitionTime": since}
