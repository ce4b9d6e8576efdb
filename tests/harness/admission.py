"""The checks by which a kubelet refuses a pod that was bound to its node."""

from collections import Counter

from kubewake.model.quantities import parse_resources, pod_requests

_SAFE_SYSCTLS = {"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies"}


def refusal(pod, node, neighbours, pressure):
    """The reason and message for refusing the pod, or None. `neighbours` are the requests of the admitted pods."""
    spec = pod["spec"]
    if pressure == "DiskPressure":
        return "Evicted", f"The node had condition: [{pressure}]. "
    for sysctl in spec.get("securityContext", {}).get("sysctls", []):
        if sysctl["name"] not in _SAFE_SYSCTLS:
            return "SysctlForbidden", f'forbidden sysctl: "{sysctl["name"]}" not allowlisted'
    allocatable, used = parse_resources(node["status"]["allocatable"]), Counter(pods=len(neighbours))
    for requests in neighbours:
        used.update(requests)
    for resource, wanted in ({"pods": 1} | pod_requests(spec)).items():
        capacity = allocatable.get(resource, 0)
        if used[resource] + wanted > capacity:
            figures = f"requested: {wanted}, used: {used[resource]}, capacity: {capacity}"
            return f"OutOf{resource}", f"Node didn't have enough resource: {resource}, {figures}"
    if not spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items():
        return "NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
    return None
