"""Triggers among nodes, pod templates, Services, quotas and webhooks, each beside an innocent edit.

An edit is a time, a manager, a path and a value. The path begins with the object that it changes, or with `pod` or a
container's name for the template of the workload. The manager `guilty` must be blamed, and `innocent` never.
"""

import copy

import pytest

from kubewake.testing.manifests import HOSTNAME, container, manifest, template
from tests.detectors.blame import END, FAULT, Case, case, check, set_field
from tests.story import Story, stamp

EARLY, SOON = FAULT - 400, FAULT - 5
REQUIRED, PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
IN_TEMPLATE = {"pod": "spec", "labels": "metadata labels", "annotations": "metadata annotations"}
IN_TEMPLATE |= {"main": "spec containers 0", "proxy": "spec containers 1"}


def pod_template(case, **spec):
    def sized(name, **fields):
        requests, limits = {"cpu": "1", "memory": "1Gi"}, {"cpu": "2", "memory": "2Gi"}
        return container(name, requests=requests, limits=limits, **fields)

    probe = {"httpGet": {"path": "/health", "port": "http"}, "timeoutSeconds": 3}
    probes = {f"{kind}Probe": copy.deepcopy(probe) for kind in ("liveness", "readiness")}
    main = sized("main", ports=[{"name": "http", "containerPort": 8080}], env=[secret("DB", "db")], **probes)
    volumes = [{"name": "tls", "secret": {"secretName": "tls"}}, {"name": "tmp", "emptyDir": {"sizeLimit": "2Gi"}}]
    defaults = {"containers": [main, sized("proxy")], "volumes": volumes, "nodeSelector": {"pool": case.name}}
    return template("web", **defaults | copy.deepcopy(spec))


def secret(variable, name):
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": "password"}}}


def taints(*keys, effect="NoSchedule"):
    return [{"key": key, "effect": effect} for key in keys]


def pool_node(case, suffix="", cpu="8", taints=(), labels=None):
    labels = {"pool": case.name, "disk": "ssd"} | (labels or {})
    return case.story.node(case.name + suffix, labels=labels, cpu=cpu, taints=taints)


def apply(case, edits, workload, prefix="spec template", **objects):
    for t, by, path, value in edits:
        target, _, rest = path.partition(" ")
        if target in IN_TEMPLATE:
            case.edit(t, by, workload, f"{prefix} {IN_TEMPLATE[target]} {rest}", value)
        elif rest:
            case.edit(t, by, objects[target], rest, value)
        else:
            case.story.remove(t, objects[target])


def replica_set(case, t, deployment, revision):
    spec = copy.deepcopy(deployment["spec"])
    set_field(spec, "template metadata labels pod-template-hash", revision)
    for each in spec["template"]["spec"]["containers"]:  # as the API server defaults the requests of a pod
        each["resources"]["requests"] = each["resources"]["limits"] | each["resources"]["requests"]
    return case.create("apps/v1", "ReplicaSet", f"web-{revision}", t, owner=deployment, spec=spec)


def rolled_out(case, edits, spec=None, **objects):
    """Makes a Deployment whose pod is well, and edits it. Returns that pod, and the ReplicaSet as of SOON."""
    spec = {"replicas": 1, "template": pod_template(case, **spec or {})}
    case.deployment = case.create("apps/v1", "Deployment", spec=spec)
    owner = replica_set(case, 0, case.deployment, "7c9d8f6b5")
    old = case.story.pod(0, owner, case.name)
    apply(case, edits, case.deployment, **objects)
    is_edited = any(path.split()[0] in IN_TEMPLATE for _, _, path, _ in edits)
    return old, replica_set(case, SOON, case.deployment, "5b6f8d9c7") if is_edited else owner


def pending(case, says, *edits, spec=None, other=None, old_leaves=False):
    """The old pod runs on `node`. With the options in `other`, the pool has a second node."""
    nodes = {"node": pool_node(case)} | ({} if other is None else {"other": pool_node(case, "-2", **other)})
    old, owner = rolled_out(case, edits, spec, **nodes)
    if old_leaves:
        case.story.delete(FAULT - 1, old)
    case.story.refuse(FAULT, case.story.pod(FAULT, owner), f"0/2 nodes are available: {says}.")


def failing(case, how, *edits, message=""):
    pool_node(case)
    story, (_, owner) = case.story, rolled_out(case, edits)
    pod = story.pod(SOON, owner, case.name, runs=False)
    if how not in ("Error", "OOMKilled", "Killing"):
        is_mount = how == "FailedMount"
        waiting = {"reason": "ContainerCreating"} if is_mount else {"reason": how, "message": message}
        story.container(FAULT, pod, {"waiting": waiting})
        story.event(FAULT, pod, how if is_mount else "Failed", message, until=END, count=9, source="kubelet")
        return
    ran, code = (30, 137) if how == "Killing" else (2, 137 if how == "OOMKilled" else 1)
    for restarts, t in enumerate(range(SOON + ran, END, 200), start=1):
        last = {"exitCode": code, "reason": how.replace("Killing", "Error")}
        last |= {"startedAt": stamp(t - ran), "finishedAt": stamp(t)}
        story.container(t, pod, {"waiting": {"reason": "CrashLoopBackOff"}}, restarts=restarts, last=last)
    if how == "Killing":
        story.event(SOON + ran, pod, how, "Container main failed liveness probe, will be restarted", until=t, count=6)


def storm(case, reason, message, *edits, **spec):
    """Each pod that is pinned to the node is refused or evicted there."""
    old, owner = rolled_out(case, edits, {"nodeName": case.name, **spec}, node=pool_node(case))
    case.story.delete(SOON, old)
    for t in range(FAULT, END, 100):
        pod = case.story.pod(t, owner, runs=reason == "Evicted")
        if message:
            case.story.fail(t + 5, pod, reason, message)
        else:
            case.story.delete(t + 1, pod, reason)


def skew(case, *edits, **spec):
    """Six pods go to one of four nodes. An edit of `node` is made to each of the other three."""
    pool_node(case, cpu="64")
    for number in range(3):
        apply(case, [each for each in edits if each[2].startswith("node")], None, node=pool_node(case, f"-{number}"))
    _, owner = rolled_out(case, [each for each in edits if not each[2].startswith("node")], spec)
    for number in range(6):
        case.story.pod(FAULT + number, owner, case.name)


def service(case, *edits):
    pool_node(case)
    ports = [{"name": "http", "port": 80, "targetPort": "http"}, {"name": "alt", "port": 81, "targetPort": 8080}]
    obj = case.create("v1", "Service", spec={"selector": {"app": "web", "tier": "front"}, "ports": ports})
    first = (0, "setup", "labels tier", "front")
    case.deployment = case.create("apps/v1", "Deployment", spec={"replicas": 1, "template": pod_template(case)})
    apply(case, [first], case.deployment)
    old = case.story.pod(0, replica_set(case, 0, case.deployment, "7c9d8f6b5"), case.name)
    apply(case, edits, case.deployment, Service=obj)
    if any(not path.startswith("Service") for _, _, path, _ in edits):
        case.story.pod(FAULT - 1, replica_set(case, FAULT - 1, case.deployment, "5b6f8d9c7"), case.name)
        case.story.delete(FAULT, old)


def stalled(case, *edits):
    """The Deployment passes its deadline, and no pod shows why."""
    pool_node(case)
    rolled_out(case, edits)
    late = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    status = {"replicas": 2, "readyReplicas": 1, "updatedReplicas": 1}
    case.story.put(SOON, case.deployment | {"status": status})
    status = status | {"conditions": [late | {"lastTransitionTime": stamp(FAULT + 600)}]}
    case.story.put(FAULT + 600, case.deployment | {"status": status})


def cron_job(case, *edits):
    """The run before the edits succeeds, and the one after them fails."""
    pool_node(case)
    job = {"spec": {"backoffLimit": 0, "template": pod_template(case, restartPolicy="Never")}}
    cron = case.create("batch/v1", "CronJob", spec={"schedule": "0 * * * *", "jobTemplate": job})
    for t, code in ((0, 0), (FAULT, 1)):
        apply(case, edits if code else (), cron, "spec jobTemplate spec template")
        run = case.create("batch/v1", "Job", f"web-{29000000 + t // 60}", t, owner=cron, **copy.deepcopy(job))
        case.story.finish(t + 20, case.story.pod(t, run, case.name), code)
        verdict = {"type": "Failed", "reason": "BackoffLimitExceeded"} if code else {"type": "Complete"}
        run["status"] = {"conditions": [verdict | {"status": "True", "lastTransitionTime": stamp(t + 21)}]}
        case.story.put(t + 21, run)


def node_down(case, *edits):
    node = pool_node(case)
    apply(case, edits, None, node=node)
    case.story.node_down(FAULT, node)


def refused(case, why, *edits):
    pool_node(case)
    hard = {"requests.cpu": "9", "requests.memory": "9Gi", "limits.memory": "20Gi"}
    objects = {name: case.create("v1", "ResourceQuota", name, spec={"hard": dict(hard)}) for name in ("team", "spare")}
    for name in ("policy", "audit"):
        hook = {"name": f"{name}.{case.name}.example", "failurePolicy": "Ignore", "rules": [{"resources": ["jobs"]}]}
        objects[name] = case.story.create(0, manifest(*VALIDATING, f"{name}-{case.name}", webhooks=[hook]), by="setup")
    _, owner = rolled_out(case, edits, **objects)
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": why.format(case.name)}
    owner["status"] = {"conditions": [failure | {"lastTransitionTime": stamp(FAULT)}]}
    case.story.scale(FAULT, owner, 3)


def guilty(path, value=None, t=SOON):
    return t, "guilty", path, value


def innocent(path, value=None, t=SOON):
    return t, "innocent", path, value


VALIDATING = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
CORDONED, NO_CPU = "1 node(s) were unschedulable", "1 Insufficient cpu"
TAINTED = "1 node(s) had untolerated taint {repair: }"
UNMATCHED = "2 node(s) didn't match Pod's node affinity/selector"
CROWDED = "1 node(s) didn't match pod anti-affinity rules"
UNEVEN = "1 node(s) didn't match pod topology spread constraints"
CORDON = guilty("node spec unschedulable", True, EARLY)
TAINT = guilty("node spec taints", taints("repair"), EARLY)
UNLABEL = guilty("node metadata labels pool", "spare", EARLY)
OTHER_CORDON = innocent("other spec unschedulable", True)
SMALL, RESERVED = {"cpu": "500m"}, {"taints": taints("gpu")}
ON_SSD = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
HAS_DISK = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "Exists"}]}]}
PREFERS_SSD = {PREFERRED: [{"weight": 1, "preference": ON_SSD}]}
OWN_NODE = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOSTNAME}
APART = {"affinity": {"podAntiAffinity": {REQUIRED: [OWN_NODE]}}}
TOGETHER = {"affinity": {"podAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": OWN_NODE}]}}}
SPREAD = OWN_NODE | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
SOFT_SPREAD = SPREAD | {"topologyKey": "disk", "whenUnsatisfiable": "ScheduleAnyway"}
BIG = {"containers": [container(requests={"cpu": "5", "memory": "1Gi"}, limits={"cpu": "6"})]}
NO_SECRET = {"message": 'secret "db" not found'}
NO_TLS = {"message": 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found'}
NO_IMAGE = {"message": 'failed to resolve reference "images.example/main:1": not found'}
OUT_OF_CPU = "Pod was rejected: Node didn't have enough resource: cpu, requested: 9000, used: 0, capacity: 8000"
FULL_VOLUME = 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". '
FORBIDDEN = 'pods "web" is forbidden: '
OVER_QUOTA = (
    f"{FORBIDDEN}exceeded quota: team, requested: requests.cpu=2, used: requests.cpu=2, limited: requests.cpu=3"
)
UNSPECIFIED = f"{FORBIDDEN}failed quota: team: must specify limits.memory for: main"
DENIED = 'admission webhook "policy.{}.example" denied the request: the label team is required'
RESTART = innocent("annotations kubectl.kubernetes.io/restartedAt", stamp(SOON))

# fmt: off
CASES = {
    "small-node-cordoned": case(
        "nodes_cordoned", "unschedulable", pending, CORDONED, CORDON, OTHER_CORDON, other=SMALL
    ),
    "reserved-node-cordoned": case(
        "nodes_cordoned", "unschedulable", pending, CORDONED, CORDON, OTHER_CORDON, other=RESERVED
    ),
    "occupied-node-cordoned": case(
        "anti_affinity_exceeds_nodes", None, pending, CROWDED, innocent("node spec unschedulable", True), spec=APART
    ),
    "small-node-beside-full": case(
        "insufficient_resources", None, pending, NO_CPU, OTHER_CORDON, spec=BIG, other={"cpu": "4"}
    ),
    "free-node-cordoned": case(
        "insufficient_resources", "unschedulable", pending, NO_CPU, guilty("other spec unschedulable", True), spec=BIG,
        other={},
    ),
    "small-node-tainted": case(
        "untolerated_taint", "[repair:NoSchedule]", pending, TAINTED,
        TAINT, innocent("other spec taints", taints("repair")), other=SMALL,
    ),
    "tainted-twice": case(
        "untolerated_taint", "[repair:NoSchedule]", pending, TAINTED,
        TAINT, innocent("node spec taints", taints("repair", "audit")),
    ),
    "toleration-added": case(
        "untolerated_taint", "[repair:NoSchedule]", pending, TAINTED, TAINT, innocent("pod tolerations", taints("spot"))
    ),
    "toleration-removed": case(
        "untolerated_taint", "tolerations[repair:NoSchedule]", pending, TAINTED,
        innocent("node spec taints", taints("repair"), EARLY), guilty("pod tolerations", []),
        spec={"tolerations": taints("repair")},
    ),
    "reserved-node-unlabelled": case(
        "selector_matches_no_node", "labels[pool]", pending, UNMATCHED,
        UNLABEL, innocent("other metadata labels pool", "spare"), other=RESERVED,
    ),
    "required-label-removed": case(
        "selector_matches_no_node", "labels[disk]", pending, UNMATCHED, guilty("node metadata labels disk"),
        spec={"affinity": {"nodeAffinity": {REQUIRED: HAS_DISK}}},
    ),
    "last-node-deleted": case(
        "selector_matches_no_node", "deleted Node", pending, UNMATCHED,
        innocent("node spec unschedulable", True, EARLY), guilty("node"), old_leaves=True,
    ),
    "small-node-deleted": case(
        "selector_matches_no_node", "labels[pool]", pending, UNMATCHED, UNLABEL, innocent("other"), other=SMALL
    ),
    "selector-mistyped": case(
        "selector_matches_no_node", "nodeSelector[disk]", pending, UNMATCHED, guilty("pod nodeSelector disk", "sdd")
    ),
    "met-selector-added": case(
        "selector_matches_no_node", "labels[pool]", pending, UNMATCHED,
        UNLABEL, innocent("pod nodeSelector disk", "ssd")
    ),
    "preference-added": case(
        "selector_matches_no_node", "labels[pool]", pending, UNMATCHED,
        UNLABEL, innocent("pod affinity", {"nodeAffinity": PREFERS_SSD}),
    ),
    "request-raised": case("never_fits", "requests[cpu]", pending, NO_CPU, guilty("main resources requests cpu", "9")),
    "other-request-raised": case(
        "insufficient_resources", None, pending, NO_CPU, innocent("main resources requests memory", "2Gi"), spec=BIG
    ),
    "limit-raised": case(
        "insufficient_resources", None, pending, NO_CPU, innocent("main resources limits cpu", "7"), spec=BIG
    ),
    "only-limit-raised": case(
        "never_fits", "limits[memory]", pending, "1 Insufficient memory", guilty("main resources limits memory", "41G"),
        spec={"containers": [container(limits={"memory": "1G"})]},
    ),
    "device-asked-for": case(
        "never_fits", "[nvidia.com/gpu]", pending, "1 Insufficient nvidia.com/gpu",
        guilty("main resources limits nvidia.com/gpu", "1"),
    ),
    "anti-affinity-added": case(
        "rollout_blocked_by_anti_affinity", "affinity", pending, CROWDED, guilty("pod affinity", APART["affinity"])
    ),
    "other-affinity-added": case(
        "rollout_blocked_by_anti_affinity", None, pending, CROWDED,
        innocent("pod affinity nodeAffinity", PREFERS_SSD), spec=APART,
    ),
    "spread-added": case(
        "topology_spread", f"[{HOSTNAME}]", pending, UNEVEN, guilty("pod topologySpreadConstraints", [SPREAD]),
        other=RESERVED,
    ),
    "soft-spread-added": case(
        "topology_spread", None, pending, UNEVEN, innocent("pod topologySpreadConstraints", [SPREAD, SOFT_SPREAD]),
        spec={"topologySpreadConstraints": [SPREAD]}, other=RESERVED,
    ),

    "own-image": case("crash_loop", "[main].image", failing, "Error", guilty("main image", "main:2")),
    "other-image": case("crash_loop", None, failing, "Error", innocent("proxy image", "proxy:2")),
    "memory-lowered": case(
        "oom_killed", "[main].resources.limits[memory]", failing, "OOMKilled",
        guilty("main resources limits memory", "1Gi"),
    ),
    "memory-raised": case("oom_killed", None, failing, "OOMKilled", innocent("main resources limits memory", "3Gi")),
    "cpu-lowered": case("oom_killed", None, failing, "OOMKilled", innocent("main resources limits cpu", "1")),
    "other-memory-lowered": case(
        "oom_killed", None, failing, "OOMKilled", innocent("proxy resources limits memory", "1Gi")
    ),
    "probe-tightened": case(
        "liveness_probe", "timeoutSeconds", failing, "Killing", guilty("main livenessProbe timeoutSeconds", 1)
    ),
    "probe-relaxed": case("liveness_probe", None, failing, "Killing", innocent("main livenessProbe timeoutSeconds", 9)),
    "other-probe": case("liveness_probe", None, failing, "Killing", innocent("main readinessProbe httpGet path", "/")),
    "probed-port-moved": case(
        "liveness_probe", "containerPort", failing, "Killing", guilty("main ports 0 containerPort", 8081)
    ),
    "other-port-added": case(
        "liveness_probe", None, failing, "Killing",
        innocent("main ports", [{"name": "http", "containerPort": 8080}, {"name": "admin", "containerPort": 9000}]),
    ),
    "secret-mistyped": case(
        "config_error", "secretKeyRef.name", failing, "CreateContainerConfigError",
        guilty("main env", [secret("DB", "bd")]), message='secret "bd" not found',
    ),
    "image-beside-secret": case(
        "config_error", None, failing, "CreateContainerConfigError", innocent("main image", "main:2"), **NO_SECRET
    ),
    "other-secret-added": case(
        "config_error", None, failing, "CreateContainerConfigError",
        innocent("main env", [secret("DB", "db"), secret("MAIL", "mail")]), **NO_SECRET,
    ),
    "image-runs-as-root": case(
        "config_error", "image", failing, "CreateContainerConfigError", guilty("main image", "main:2"),
        message="container has runAsNonRoot and image will run as root",
    ),
    "volume-mistyped": case(
        "mount_failed", "secretName", failing, "FailedMount", guilty("pod volumes 0 secret secretName", "tsl"),
        message='MountVolume.SetUp failed for volume "tls" : secret "tsl" not found',
    ),
    "other-volume": case(
        "mount_failed", None, failing, "FailedMount", innocent("pod volumes 1 emptyDir sizeLimit", "3Gi"), **NO_TLS
    ),
    "pull-secret-added": case(
        "image_pull", None, failing, "ErrImagePull", innocent("pod imagePullSecrets", [{"name": "hub"}]), **NO_IMAGE
    ),

    "pinned-node-tainted": case(
        "pinned_to_noexecute_node", "[repair:NoExecute]", storm, "DeletionByTaintManager", "",
        guilty("node spec taints", taints("repair", effect="NoExecute"), SOON - 1),
        innocent("node spec taints", [*taints("repair", effect="NoExecute"), *taints("audit")]),
    ),
    "pinned-toleration-removed": case(
        "pinned_to_noexecute_node", "tolerations[repair:NoExecute]", storm, "DeletionByTaintManager", "",
        innocent("node spec taints", taints("repair", effect="NoExecute"), EARLY), guilty("pod tolerations", []),
        tolerations=taints("repair", effect="NoExecute"),
    ),
    "pinned-request-raised": case(
        "kubelet_rejects_pinned_pod", "requests[cpu]", storm, "OutOfcpu", OUT_OF_CPU,
        guilty("main resources requests cpu", "8"),
    ),
    "pinned-other-request": case(
        "kubelet_rejects_pinned_pod", None, storm, "OutOfcpu", OUT_OF_CPU,
        innocent("main resources requests memory", "2Gi"),
    ),
    "volume-shrunk": case(
        "evicted_over_storage_limit", "sizeLimit", storm, "Evicted", FULL_VOLUME,
        guilty("pod volumes 1 emptyDir sizeLimit", "1Gi", SOON - 1),
        innocent("main resources limits ephemeral-storage", "5Gi"),
    ),

    "tolerated-taint-added": case(
        "other_nodes_tainted", "[repair:NoSchedule]", skew,
        TAINT, innocent("node spec taints", taints("repair", "spot")), tolerations=taints("spot"),
    ),
    "others-cordoned": case(
        "other_nodes_cordoned", "unschedulable", skew, CORDON, innocent("node metadata labels disk", "hdd")
    ),
    "drawn-together": case("pod_affinity", "affinity", skew, guilty("pod affinity", TOGETHER["affinity"])),
    "preference-beside-affinity": case(
        "pod_affinity", None, skew, innocent("pod affinity nodeAffinity", PREFERS_SSD), **TOGETHER
    ),

    "target-port-mistyped": case(
        "target_port_missing", "[http].targetPort", service,
        guilty("Service spec ports 0 targetPort", "htp", FAULT),
        innocent("Service spec ports 1 targetPort", "http", FAULT + 1),
    ),
    "container-port-renamed": case(
        "target_port_missing", "ports[http]", service,
        guilty("main ports 0 name", "web", FAULT - 20), innocent("Service spec selector tier"),
    ),
    "label-changed": case(
        "selector_mismatch", "labels[app]", service,
        guilty("labels app", "webs", FAULT - 20), innocent("Service spec selector tier"),
    ),

    "stalled-by-image": case("deadline_exceeded", "image", stalled, guilty("main image", "main:2")),
    "stalled-after-relaxing": case(
        "deadline_exceeded", None, stalled, innocent("main readinessProbe timeoutSeconds", 9)
    ),
    "run-image": case("backoff_limit", "[main].image", cron_job, guilty("main image", "main:2")),
    "run-other-image": case("backoff_limit", None, cron_job, innocent("proxy image", "proxy:2")),
    "cordoned-then-down": case("unreachable", None, node_down, innocent("node spec unschedulable", True)),

    "bound-lowered": case(
        "quota_exceeded", "hard[requests.cpu]", refused, OVER_QUOTA,
        guilty("team spec hard requests.cpu", "3", EARLY), innocent("team spec hard requests.memory", "8Gi"),
        innocent("spare spec hard requests.cpu", "8"),
    ),
    "unbounded-request-raised": case(
        "quota_exceeded", "hard[requests.cpu]", refused, OVER_QUOTA,
        guilty("team spec hard requests.cpu", "3", EARLY), innocent("main resources limits cpu", "3"),
    ),
    "bounded-request-raised": case(
        "quota_exceeded", "requests[cpu]", refused, OVER_QUOTA, guilty("main resources requests cpu", "2")
    ),
    "required-limit-removed": case(
        "quota_requires_resources", "limits[memory]", refused, UNSPECIFIED,
        guilty("main resources limits memory"), innocent("team spec hard limits.memory", "19Gi", FAULT - 1),
    ),
    "other-limit-edited": case(
        "quota_requires_resources", None, refused, UNSPECIFIED, innocent("main resources limits cpu", "3")
    ),
    "webhook-widened": case(
        "webhook_denied", "resources", refused, DENIED,
        guilty("policy webhooks 0 rules 0 resources", ["pods"], EARLY),
        innocent("audit webhooks 0 rules 0 resources", ["pods"]), innocent("policy webhooks 0 failurePolicy", "Fail"),
    ),
    "denied-after-restart": case("webhook_denied", None, refused, DENIED, RESTART),
    "denied-for-label": case("webhook_denied", "labels[team]", refused, DENIED, guilty("labels team", "")),
}
# fmt: on


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    story = Story()
    for name, (_, _, build) in CASES.items():
        build(Case(story, name))
    return story.watched(tmp_path_factory.mktemp("workloads"), END).detect()


@pytest.mark.parametrize("name", CASES)
def test_the_guilty_change_is_blamed_and_the_innocent_one_is_not(findings, name):
    check(findings, name, *CASES[name][:2])
