"""Writes a cluster's history by hand, for what would take hours or days. Times are seconds from START."""

import copy
import itertools
import json
from datetime import UTC, datetime, timedelta

import kubewake
from kubewake.lake.create import create_lake
from kubewake.lake.upkeep import settle
from kubewake.lake.writer import Batch
from kubewake.model.kinds import KINDS
from kubewake.model.marks import Mark
from kubewake.model.observation import decode_object, observe
from kubewake.model.times import rfc3339
from tests.harness import manifests

START = datetime(2025, 3, 10, 12, tzinfo=UTC)
MINUTE, HOUR, DAY = 60, 3600, 86400
MIDNIGHT = 12 * HOUR
UNREACHABLE = "node.kubernetes.io/unreachable"


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(seconds):
    return rfc3339(at(int(seconds)))


class Story:
    def __init__(self, cluster="default"):
        self.cluster, self.frames, self._serial = cluster, [], itertools.count(1)

    def put(self, t, obj, *, deleted=False):
        """Records a new version of the object, as it is now."""
        self.frames.append((t, copy.deepcopy(obj), deleted))
        return obj

    def create(self, t, obj, namespace="shop"):
        obj["metadata"] |= {"uid": f"uid-{next(self._serial)}", "creationTimestamp": stamp(t)}
        if KINDS[obj["kind"]].namespaced:
            obj["metadata"]["namespace"] = namespace
        return self.put(t, obj)

    def remove(self, t, obj):
        return self.put(t, obj, deleted=True)

    def node(self, name, t=-HOUR, *, labels=None, taints=(), cpu="8"):
        status = {"allocatable": {"cpu": cpu, "memory": "32Gi", "pods": "110"}}
        labels = {manifests.HOSTNAME: name} | (labels or {})
        node = manifests.manifest("Node", name, labels=labels, spec={"taints": list(taints)}, status=status)
        _set_condition(node, t, "Ready", "True")
        return self.create(t, node)

    def nodes(self, count, prefix="n", **options):
        return [self.node(f"{prefix}{number + 1}", **options) for number in range(count)]

    def node_down(self, t, node):
        _set_condition(node, t, "Ready", "Unknown")
        for effect in ("NoSchedule", "NoExecute"):
            node["spec"]["taints"].append({"key": UNREACHABLE, "effect": effect, "timeAdded": stamp(t)})
        self.put(t, node)

    def node_up(self, t, node):
        _set_condition(node, t, "Ready", "True")
        node["spec"]["taints"] = [taint for taint in node["spec"]["taints"] if taint["key"] != UNREACHABLE]
        self.put(t, node)

    def cordon(self, t, node, on=True):
        node["spec"]["unschedulable"] = on
        self.put(t, node)

    def replica_set(self, t, name, replicas=1, *, revision="7c9d8f6b5", namespace="shop", **pod_options):
        """The ReplicaSet of a Deployment of that name."""
        pod_options.setdefault("tolerations", manifests.tolerate_down_node(300))
        pod_options.setdefault("requests", {"cpu": "100m"})
        template = manifests.template(name, labels={"pod-template-hash": revision}, **pod_options)
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "uid": f"uid-{name}"}}
        spec = {"replicas": replicas, "template": template}
        return self.create(t, manifests.manifest("ReplicaSet", f"{name}-{revision}", owner=owner, spec=spec), namespace)

    def scale(self, t, owner, replicas):
        owner["spec"]["replicas"] = replicas
        self.put(t, owner)

    def pod(self, t, owner, node=None, *, runs=True):
        """A pod from the owner's template. It is scheduled onto `node` if one is given."""
        template = copy.deepcopy(owner["spec"]["template"])
        name = f"{owner['metadata']['name']}-{next(self._serial):05}"
        pod = manifests.manifest("Pod", name, labels=template["metadata"]["labels"], owner=owner, spec=template["spec"])
        return self.add_pod(t, pod, node, runs=runs, namespace=owner["metadata"]["namespace"])

    def add_pod(self, t, pod, node=None, *, runs=True, namespace="shop"):
        self.create(t, pod | {"status": {"phase": "Pending"}}, namespace)
        pod = copy.deepcopy(self.frames[-1][1])
        if node:
            self.schedule(t, pod, node)
        if runs and pod["spec"].get("nodeName"):
            self.container(t, pod, {"running": {"startedAt": stamp(t)}})
        return pod

    def schedule(self, t, pod, node):
        pod["spec"]["nodeName"] = node
        _set_condition(pod, t, "PodScheduled", "True")
        self.put(t, pod)

    def refuse(self, t, pod, message):
        _set_condition(pod, t, "PodScheduled", "False", reason="Unschedulable", message=message)
        self.put(t, pod)

    def container(self, t, pod, state, *, restarts=0, last=None):
        status = {"name": "main", "state": state, "restartCount": restarts, "lastState": {"terminated": last}}
        pod["status"] |= {
            "phase": "Running" if "running" in state or last else "Pending",
            "containerStatuses": [status],
        }
        _set_condition(pod, t, "Ready", str("running" in state))
        self.put(t, pod)

    def finish(self, t, pod, exit_code=0):
        ended = {"exitCode": exit_code, "startedAt": pod["metadata"]["creationTimestamp"], "finishedAt": stamp(t)}
        statuses = [{"name": "main", "state": {"terminated": ended}}]
        pod["status"] |= {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": statuses}
        self.put(t, pod)

    def fail(self, t, pod, reason, message=""):
        pod["status"] |= {"phase": "Failed", "reason": reason, "message": message, "startTime": stamp(t)}
        self.put(t, pod)

    def delete(self, t, pod, disruption=None, *, confirmed=True):
        if disruption:
            _set_condition(pod, t, "DisruptionTarget", "True", reason=disruption)
        pod["metadata"] |= {"deletionTimestamp": stamp(t + 30), "deletionGracePeriodSeconds": 30}
        self.put(t, pod)
        if confirmed:
            self.remove(t + 1, pod)

    def event(self, t, about, reason, message="", *, until=None, count=1, source="", namespace="shop"):
        """`about` is an object, or a kind and a name."""
        kind, name = about if isinstance(about, tuple) else (about["kind"], about["metadata"]["name"])
        fields = {
            "involvedObject": {"kind": kind, "name": name, "namespace": namespace},
            "reason": reason,
            "message": message,
            "type": "Warning" if reason.startswith(("Failed", "BackOff")) else "Normal",
            "source": {"component": source},
            "firstTimestamp": stamp(t),
            "lastTimestamp": stamp(until or t),
            "count": count,
        }
        return self.create(until or t, manifests.manifest("Event", f"{name}.{next(self._serial)}", **fields), namespace)

    def observations(self, until=float("inf")):
        frames = sorted((frame for frame in self.frames if frame[0] <= until), key=lambda frame: frame[0])
        return [
            self.observe(t, obj, version, "watch", deleted) for version, (t, obj, deleted) in enumerate(frames, start=1)
        ]

    def observe(self, t, obj, version, origin, deleted=False):
        kind = KINDS[obj["kind"]]
        text = json.dumps(obj | {"metadata": obj["metadata"] | {"resourceVersion": str(version)}})
        decoded = decode_object(kind, text.encode())
        return observe(kind, decoded, cluster=self.cluster, origin=origin, observed_at=at(t), deleted=deleted)

    def listing(self, t, kinds=KINDS):
        """What a complete list at that time would send."""
        frames = sorted((frame for frame in self.frames if frame[0] <= t), key=lambda frame: frame[0])
        latest = {
            obj["metadata"]["uid"]: (version, obj, gone) for version, (_, obj, gone) in enumerate(frames, start=1)
        }
        records, version = [], len(frames)
        for kind in kinds:
            alive = [
                self.observe(t, obj, n, "list") for n, obj, gone in latest.values() if obj["kind"] == kind and not gone
            ]
            facts = {"resource_version": str(version), "version_order": version, "objects": len(alive)}
            records += [*alive, Mark(self.cluster, "listed", at(t), at(t), kind, **facts)]
        return records

    def heartbeats(self, until, kinds=KINDS):
        since = min(t for t, _, _ in self.frames)
        times = [*range(int(since), int(until), 6 * HOUR), until]
        return [Mark(self.cluster, "heartbeat", at(since), at(t), kind, source="w") for t in times for kind in kinds]

    def watched(self, path, until, kinds=KINDS):
        """The lake of a watcher that saw everything up to `until`."""
        seen = [each for each in self.observations(until) if each.kind in kinds]
        return lake_of(path, [*seen, *self.heartbeats(until, kinds)])

    def listed(self, path, t):
        """The lake of one snapshot."""
        return lake_of(path, self.listing(t))


def write(store, records):
    batch = Batch()
    for record in records:
        batch.add(record)
    batch.write(store)


def lake_of(path, records):
    store = create_lake(path)
    write(store, records)
    assert settle(store).problems == []
    return kubewake.open(path)


def pinned_storm(story, start, end, period=300, *, name="runner"):
    """A pod pinned to n1, which goes down at `start`. Returns its ReplicaSet, its last pod, and the node."""
    node, _ = story.nodes(2)
    owner = story.replica_set(-600, name, nodeName="n1", tolerations=manifests.tolerate_down_node(period))
    pod = story.pod(-600, owner)
    story.node_down(start, node)
    for t in range(start + period, end, period):
        story.delete(t, pod, "DeletionByTaintManager", confirmed=False)
        pod = story.pod(t, owner, runs=False)
    return owner, pod, node


def _set_condition(obj, t, kind, status, **fields):
    others = [each for each in obj["status"].get("conditions", []) if each["type"] != kind]
    obj["status"]["conditions"] = [*others, {"type": kind, "status": status, "lastTransitionTime": stamp(t), **fields}]
