"""The Node objects and heartbeats of the stand-in kubelet."""

from tests.harness.manifests import HOSTNAME, manifest
from tests.harness.pod_status import now

_PRESSURES = {
    "MemoryPressure": ("KubeletHasSufficientMemory", "KubeletHasInsufficientMemory"),
    "DiskPressure": ("KubeletHasNoDiskPressure", "KubeletHasDiskPressure"),
    "PIDPressure": ("KubeletHasSufficientPID", "KubeletHasInsufficientPID"),
}


def node(name, *, labels=None, taints=(), allocatable=None, unschedulable=False):
    amounts = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"} | (allocatable or {})
    return manifest(
        "Node",
        name,
        labels={HOSTNAME: name, "kubernetes.io/os": "linux"} | (labels or {}),
        spec={"taints": list(taints), "unschedulable": unschedulable},
        status={"capacity": amounts, "allocatable": amounts, "conditions": conditions()},
    )


def conditions(pressure=None, previous=()):
    """Those of a live node. A condition that has not changed keeps its time."""
    current = [
        {"type": kind, "status": str(kind == pressure), "reason": reasons[kind == pressure]}
        for kind, reasons in _PRESSURES.items()
    ]
    current.append({"type": "Ready", "status": "True", "reason": "KubeletReady"})
    since = {(each["type"], each["status"]): each["lastTransitionTime"] for each in previous}
    return [
        each | {"lastHeartbeatTime": now(), "lastTransitionTime": since.get((each["type"], each["status"]), now())}
        for each in current
    ]


def lease(name):
    spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now(precise=True)}
    return manifest("Lease", name, spec=spec)
