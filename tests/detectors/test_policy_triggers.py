"""Triggers among autoscalers, Ingresses, admission rules, classes and budgets, each beside an innocent edit.

Every case has a namespace of its own, and its fault begins at FAULT. The manager `guilty` must be blamed, and
`innocent` never.
"""

import pytest

from kubewake.testing.manifests import container
from tests.detectors.blame import END, FAULT, Case, case, check
from tests.detectors.test_disruption import status as budget_status
from tests.story import Story, stamp

ENFORCE = "pod-security.kubernetes.io/enforce"
SCHEDULER_SAYS = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."


def autoscaler(case, *edits, reason="FailedGetResourceMetric", message=""):
    metric = {"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 70}}}
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 6, "metrics": [metric]}
    hpa = case.create("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec)
    for t, by, path, value in edits:
        case.edit(t, by, hpa, path, value)
    type_ = {"TooManyReplicas": "ScalingLimited", "FailedGetScale": "AbleToScale"}.get(reason, "ScalingActive")
    condition = {"type": type_, "status": str(type_ == "ScalingLimited"), "reason": reason, "message": message}
    case.story.put(FAULT, hpa | {"status": {"currentReplicas": spec["maxReplicas"], "conditions": [condition]}})


def scaled_workload(case, by, path, value, lacking="main"):
    resources = {"requests": {"cpu": "1", "memory": "1Gi"}}
    spec = {"replicas": 1, "template": {"spec": {"containers": [container(**resources)]}}}
    case.edit(FAULT - 30, by, case.create("apps/v1", "Deployment", spec=spec), f"spec template spec {path}", value)
    autoscaler(case, message=f"missing request for cpu in container {lacking} of Pod web-1")


def route(service, port=80, path="/"):
    return {"path": path, "backend": {"service": {"name": service, "port": {"number": port}}}}


def ingress(case, *edits, deleted=None):
    """An edit's path begins with the kind that it changes."""
    spec = {"ingressClassName": case.name, "rules": [{"host": "a.example", "http": {"paths": [route("web")]}}]}
    objects = {
        "Service": case.create("v1", "Service", spec={"ports": [{"name": "http", "port": 80}]}),
        "Ingress": case.create("networking.k8s.io/v1", "Ingress", spec=spec),
        "IngressClass": case.create("networking.k8s.io/v1", "IngressClass", case.name),
    }
    for t, by, path, value in edits:
        kind, _, path = path.partition(" ")
        case.edit(t, by, objects[kind], path, value)
    if deleted:
        case.story.remove(FAULT, objects[deleted])


def refused(case, why):
    owner, _ = case.running(requests={"memory": "256Mi"})
    message = f'pods "web" is forbidden: {why}'
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    owner["status"] = {"conditions": [failure | {"lastTransitionTime": stamp(FAULT)}]}
    case.story.scale(FAULT, owner, 3, by="innocent")


def limit_range(case, *edits, why="maximum memory usage per Container is 1Gi, but limit is 2Gi", most="4Gi", new=()):
    bounds = {"max": {"memory": most, "cpu": "4"}, "min": {"memory": "1Mi"}, "default": {"memory": "512Mi"}}
    obj = case.create("v1", "LimitRange", spec={"limits": [{"type": "Container", **bounds}]})
    for t, by, path, value in edits:
        case.edit(t, by, obj, f"spec limits 0 {path}", value)
    for t, by, value in new:
        case.create("v1", "LimitRange", by, t, by, spec={"limits": [{"type": "Container", "max": {"memory": value}}]})
    refused(case, why)


def pod_security(case, level, *edits, why='violates PodSecurity "baseline:latest": host namespaces (hostPID=true)'):
    namespace = case.create("v1", "Namespace", case.name, labels={ENFORCE: level})
    for t, by, label, value in edits:
        case.edit(t, by, namespace, f"metadata labels {label}", value)
    refused(case, why)


def priority_class(case, deleted):
    obj = case.create("scheduling.k8s.io/v1", "PriorityClass", case.name, value=10)
    case.story.remove(60, obj)
    refused(case, f"no PriorityClass with name {case.name if deleted else 'typo'} was found")


def storage_class(case, **claim):
    case.story.remove(60, case.create("storage.k8s.io/v1", "StorageClass", case.name, provisioner="disks.example"))
    spec = {"storageClassName": case.name, **claim}
    case.create("v1", "PersistentVolumeClaim", "data", FAULT, spec=spec, status={"phase": "Pending"})
    owner = case.story.replica_set(FAULT, "web", namespace=case.name, claims=["data"])
    case.story.refuse(FAULT, case.story.pod(FAULT, owner), SCHEDULER_SAYS)


def drain(case, rule, *edits, cordoned=(FAULT - 300, "guilty"), created=(0, "setup"), taint=None):
    """The budget of the node's only pod allows its eviction until FAULT."""
    story = case.story
    node = story.node(case.name)
    case.running(case.name)
    story.cordon(cordoned[0], node, by=cordoned[1])
    if taint:
        case.edit(FAULT - 60, "innocent", node, "spec taints", [{"key": taint, "effect": "NoSchedule"}])
    spec = {"selector": {"matchLabels": {"app": "web"}}, **rule}
    budget = case.create("policy/v1", "PodDisruptionBudget", "web", *created, spec=spec)
    for t, by, path, value in edits:
        case.edit(t, by, budget, f"spec {path}", value)
    story.put(FAULT, budget | {"status": budget_status(FAULT, 2, 2, 2)})


SOON, LATE = FAULT - 10, FAULT + 1
TARGET = "spec metrics 0 resource target averageUtilization"
LIMITED = {"reason": "TooManyReplicas"}
NO_TARGET = {"reason": "FailedGetScale", "message": 'deployments.apps "wbe" not found'}
NO_API = {"message": "the server could not find the requested resource (get pods.metrics.k8s.io)"}
QUEUE = [{"type": "External", "external": {"metric": {"name": "queue"}}}]
SIDECAR = [container(requests={"cpu": "1", "memory": "1Gi"}), container("logs")]
PATHS = "Ingress spec rules 0 http paths"
LOW_DEFAULT = (
    'spec.containers[0].resources.requests: Invalid value: "256Mi": must be less than or equal to memory limit of 128Mi'
)
TOO_SMALL = "minimum memory usage per Container is 64Mi, but request is 32Mi"

# fmt: off
CASES = {
    "maximum-lowered": case(
        "at_maximum", "maxReplicas", autoscaler,
        (60, "guilty", "spec maxReplicas", 3), (SOON, "innocent", TARGET, 80), **LIMITED,
    ),
    "maximum-raised": case("at_maximum", None, autoscaler, (SOON, "innocent", "spec maxReplicas", 8), **LIMITED),
    "target-lowered": case("at_maximum", "averageUtilization", autoscaler, (SOON, "guilty", TARGET, 7), **LIMITED),
    "target-mistyped": case(
        "target_missing", "scaleTargetRef.name", autoscaler,
        (SOON, "guilty", "spec scaleTargetRef name", "wbe"), (SOON + 5, "innocent", TARGET, 60), **NO_TARGET,
    ),
    "metric-replaced": case(
        "metric_unavailable", "metrics[External]", autoscaler,
        (SOON, "guilty", "spec metrics", QUEUE), reason="FailedGetExternalMetric",
    ),
    "metric-that-worked": case(
        "metric_unavailable", None, autoscaler,
        (FAULT - 480, "innocent", "spec metrics", QUEUE), reason="FailedGetExternalMetric",
    ),
    "api-down-after-tuning": case("no_metrics_api", None, autoscaler, (SOON, "innocent", TARGET, 60), **NO_API),
    "api-down-after-rename": case(
        "no_metrics_api", None, autoscaler, (SOON, "innocent", "spec scaleTargetRef name", "web2"), **NO_API
    ),
    "request-removed": case(
        "missing_request", "requests[cpu]", scaled_workload, "guilty", "containers 0 resources requests cpu", None
    ),
    "other-request-removed": case(
        "missing_request", None, scaled_workload, "innocent", "containers 0 resources requests memory", None, "proxy"
    ),
    "sidecar-added": case("missing_request", "[logs]", scaled_workload, "guilty", "containers", SIDECAR, "logs"),
    "other-sidecar-added": case("missing_request", None, scaled_workload, "innocent", "containers", SIDECAR, "proxy"),

    "backend-mistyped": case(
        "backend_missing", "service.name", ingress,
        (FAULT, "guilty", f"{PATHS} 0 backend service name", "wbe"),
        (LATE, "innocent", f"{PATHS} 0 pathType", "Prefix"),
    ),
    "route-added": case(
        "backend_missing", "paths[/api]", ingress, (FAULT, "guilty", PATHS, [route("web"), route("api", path="/api")])
    ),
    "backend-deleted": case(
        "backend_missing", "deleted Service", ingress,
        (LATE, "innocent", f"{PATHS} 0 pathType", "Prefix"), deleted="Service",
    ),
    "backend-port-mistyped": case(
        "backend_port_missing", "port.number", ingress,
        (FAULT, "guilty", f"{PATHS} 0 backend service port number", 8080),
        (LATE, "innocent", "Service spec ports", [{"name": "http", "port": 80}, {"name": "admin", "port": 81}]),
    ),
    "service-port-moved": case(
        "backend_port_missing", "ports[http].port", ingress,
        (FAULT, "guilty", "Service spec ports 0 port", 8080), (LATE, "innocent", f"{PATHS} 0 pathType", "Prefix"),
    ),
    "service-port-replaced": case(
        "backend_port_missing", "ports[http]", ingress,
        (FAULT, "guilty", "Service spec ports", [{"name": "grpc", "port": 9000}]),
    ),
    "ingress-class-mistyped": case(
        "ingress_class_missing", "ingressClassName", ingress, (FAULT, "guilty", "Ingress spec ingressClassName", "x")
    ),
    "ingress-class-deleted": case(
        "ingress_class_missing", "deleted IngressClass", ingress,
        (SOON, "innocent", f"{PATHS} 0 pathType", "Prefix"), deleted="IngressClass",
    ),

    "max-lowered": case(
        "limit_range", "max[memory]", limit_range,
        (60, "guilty", "max memory", "1Gi"), (120, "innocent", "max cpu", "2"), (180, "innocent", "min memory", "2Mi"),
    ),
    "max-raised": case("limit_range", None, limit_range, (60, "innocent", "max memory", "1Gi"), most="768Mi"),
    "min-raised": case("limit_range", "min[memory]", limit_range, (60, "guilty", "min memory", "64Mi"), why=TOO_SMALL),
    "range-created": case(
        "limit_range", "created LimitRange", limit_range,
        (180, "innocent", "max memory", "3Gi"), new=[(60, "guilty", "1Gi"), (120, "innocent", "8Gi")],
    ),
    "default-lowered": case(
        "request_above_limit", "default[memory]", limit_range,
        (60, "guilty", "default memory", "128Mi"), (120, "innocent", "max memory", "3Gi"), why=LOW_DEFAULT,
    ),

    "level-raised": case(
        "pod_security", f"[{ENFORCE}]", pod_security, "privileged",
        (60, "guilty", ENFORCE, "baseline"), (120, "innocent", f"{ENFORCE}-version", "latest"),
        (180, "innocent", "pod-security.kubernetes.io/warn", "restricted"),
    ),
    "label-removed": case("pod_security", f"[{ENFORCE}]", pod_security, "privileged", (60, "guilty", ENFORCE, None)),
    "level-lowered": case("pod_security", None, pod_security, "restricted", (60, "innocent", ENFORCE, "baseline")),
    "other-mechanism": case(
        "pod_security", None, pod_security, "privileged",
        (60, "innocent", ENFORCE, "baseline"), why="unable to validate against any security context constraint",
    ),

    "priority-class-deleted": case("class_missing", "deleted PriorityClass", priority_class, deleted=True),
    "other-class-deleted": case("class_missing", None, priority_class, deleted=False),
    "storage-class-deleted": case("unbound_pvc", "deleted StorageClass", storage_class),
    "class-not-needed": case("unbound_pvc", None, storage_class, volumeName="gone"),

    "budget-tightened": case(
        "budget_allows_none", "minAvailable", drain, {"minAvailable": "50%"},
        (SOON, "guilty", "minAvailable", "100%"), (SOON + 5, "innocent", "unhealthyPodEvictionPolicy", "AlwaysAllow"),
        cordoned=(FAULT - 300, "innocent"),
    ),
    "tightened-before-drain": case(
        "budget_allows_none", "minAvailable", drain, {"minAvailable": 1},
        (60, "guilty", "minAvailable", 2), cordoned=(FAULT - 300, "innocent"),
    ),
    "allowed-none-before": case(
        "budget_allows_none", "unschedulable", drain, {"minAvailable": "60%"}, (60, "innocent", "minAvailable", "100%")
    ),
    "budget-zeroed": case(
        "budget_allows_none", "maxUnavailable", drain, {"maxUnavailable": "25%"},
        (SOON, "guilty", "maxUnavailable", 0), cordoned=(FAULT - 300, "innocent"),
    ),
    "budget-created": case(
        "budget_allows_none", "created PodDisruptionBudget", drain, {"minAvailable": 2},
        created=(FAULT, "guilty"), cordoned=(FAULT - 300, "innocent"),
    ),
    "budget-relaxed": case(
        "budget_allows_none", "unschedulable", drain, {"minAvailable": 3}, (SOON, "innocent", "minAvailable", 2)
    ),
    "tainted-while-drained": case("budget_allows_none", "unschedulable", drain, {"minAvailable": 2}, taint="gpu"),
}
# fmt: on


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    story = Story()
    story.node("n1")
    for name, (_, _, build) in CASES.items():
        build(Case(story, name))
    return story.watched(tmp_path_factory.mktemp("policies"), END).detect()


@pytest.mark.parametrize("name", CASES)
def test_the_guilty_change_is_blamed_and_the_innocent_one_is_not(findings, name):
    check(findings, name, *CASES[name][:2])
