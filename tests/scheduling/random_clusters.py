"""Seeded random clusters and pods, drawn from few labels and small sizes so that every filter often decides."""

from typing import NamedTuple

from tests.harness import manifests
from tests.harness.manifests import HOSTNAME
from tests.harness.nodes import node

ZONE = "topology.kubernetes.io/zone"
GPU = "example.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a"}, "blue": {"team": "b"}}
RUNTIME_CLASS = manifests.manifest("RuntimeClass", "heavy", handler="heavy", overhead={"podFixed": {"cpu": "700m"}})

NODE_LABELS = {ZONE: ["a", "b", "c"], "pool": ["web", "batch"], "rack": ["1", "5", "12"]}
POD_LABELS = {"app": ["api", "db", "cache"], "tier": ["front", "back"], "revision": ["1", "2"]}
TEAM_TAINTS = [
    {"key": "dedicated", "value": "ml", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "ci", "effect": "NoExecute"},
    {"key": "spot", "effect": "NoSchedule"},
    {"key": "slow", "effect": "PreferNoSchedule"},
]
PASSING_TAINTS = [
    {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},
    {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"},
]
TOLERATIONS = [
    {"operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": "dedicated", "operator": "Exists"},
    {"key": "dedicated", "value": "ml"},
    {"key": "dedicated", "value": "ci", "effect": "NoSchedule"},
    {"key": "spot"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
]


class Cluster(NamedTuple):
    nodes: list
    storage: list  # pairs of a volume and its claim
    residents: list  # pods with a nodeName
    pods: list  # for the scheduler, one after another


def random_cluster(rng, name, pods):
    nodes = [_node(rng, f"{name}-node-{number}") for number in range(rng.randint(2, 6))]
    names = [each["metadata"]["name"] for each in nodes]
    storage = [_storage(rng, f"{name}-data-{number}", names) for number in range(4)]
    claims = [claim["metadata"]["name"] for _, claim in storage]
    residents = [_resident(rng, f"{name}-resident-{number}", names) for number in range(rng.randint(3, 16))]
    return Cluster(nodes, storage, residents, [_pod(rng, f"{name}-pod-{n}", names, claims) for n in range(pods)])


def _chance(rng, probability):
    return rng.random() < probability


def _labels(rng, choices):
    return {key: rng.choice(values) for key, values in choices.items() if _chance(rng, 0.85)}


def _node(rng, name):
    size = {"cpu": rng.choice(["2", "3500m", "8"]), "memory": rng.choice(["4Gi", "16G"]), "pods": rng.choice("3999")}
    taints = rng.sample(TEAM_TAINTS, rng.choice([0, 0, 0, 0, 1, 2])) + rng.sample(PASSING_TAINTS, _chance(rng, 0.08))
    devices = {GPU: rng.choice("12")} if _chance(rng, 0.3) else {}
    labels = _labels(rng, NODE_LABELS)
    return node(name, labels=labels, taints=taints, allocatable=size | devices, unschedulable=_chance(rng, 0.1))


def _storage(rng, name, nodes):
    volume = manifests.local_volume(name, rng.choice(nodes))
    if _chance(rng, 0.65):
        volume["spec"]["hostPath"] = volume["spec"].pop("local")
        del volume["spec"]["nodeAffinity"]
        if _chance(rng, 0.5):
            terms = [{"matchExpressions": [_expression(rng, NODE_LABELS)]} for _ in range(rng.randint(1, 2))]
            volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        else:
            key = rng.choice([ZONE, "failure-domain.beta.kubernetes.io/zone"])
            volume["metadata"]["labels"] = {key: rng.choice(["a", "b", "a__c"])}
    claim = manifests.claim(name, name) if _chance(rng, 0.92) else manifests.claim(name, storage_class="")
    claim["metadata"]["namespace"] = "red"
    return volume, claim


def _resident(rng, name, nodes):
    spec = {"nodeName": rng.choice(nodes), "containers": [_container(rng, "main", ports=0.3)]}
    if _chance(rng, 0.15):
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: [_pod_term(rng)]}}
    return _in_namespace(rng, manifests.pod(name, labels=_labels(rng, POD_LABELS), **spec))


def _pod(rng, name, nodes, claims):
    containers = [_container(rng, f"main-{number}", ports=0.2 * (number == 0)) for number in range(rng.randint(1, 2))]
    spec = {"containers": containers, "tolerations": rng.sample(TOLERATIONS, rng.choice([0, 0, 1, 2])), "affinity": {}}
    if _chance(rng, 0.3):
        spec["initContainers"] = [
            _container(rng, f"init-{number}", ports=0.2) | ({"restartPolicy": "Always"} if _chance(rng, 0.5) else {})
            for number in range(rng.randint(1, 3))
        ]
    if _chance(rng, 0.1):
        spec["runtimeClassName"] = "heavy"
    if _chance(rng, 0.05):
        spec["resources"] = {"requests": {"cpu": "7600m"}}
    if _chance(rng, 0.2):
        key = rng.choice(list(NODE_LABELS))
        spec["nodeSelector"] = {key: rng.choice([*NODE_LABELS[key], "wbe"])}
    if _chance(rng, 0.25):
        terms = [_node_term(rng, nodes) for _ in range(rng.randint(1, 2))]
        spec["affinity"]["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
    for kind in ("podAffinity", "podAntiAffinity"):
        if _chance(rng, 0.3):
            spec["affinity"][kind] = {REQUIRED: [_pod_term(rng) for _ in range(rng.choice([1, 1, 1, 2]))]}
    if _chance(rng, 0.4):
        keys = rng.sample([ZONE, HOSTNAME, "rack"], rng.choice([1, 1, 2]))
        spec["topologySpreadConstraints"] = [_spread(rng, key) for key in keys]
    mounted = rng.sample([*claims, "absent"], rng.choice([1, 1, 2])) if _chance(rng, 0.2) else []
    pod = _in_namespace(rng, manifests.pod(name, labels=_labels(rng, POD_LABELS), claims=mounted, **spec))
    pod["metadata"] |= {"namespace": "red"} if mounted else {}
    return pod


def _in_namespace(rng, pod):
    pod["metadata"]["namespace"] = rng.choice(["red", "red", "red", *NAMESPACES])
    return pod


def _container(rng, name, ports):
    amounts = {"cpu": ["50m", "100m", "0.25", "500m", "1500m"], "memory": ["64Mi", "200M", "512Mi", "3Gi"]}
    requests = {resource: rng.choice(choices) for resource, choices in amounts.items() if _chance(rng, 0.6)}
    container = manifests.container(name, requests=requests, limits={GPU: "1"} if _chance(rng, 0.04) else {})
    if _chance(rng, ports):
        # A pod may not repeat a port, so its init containers use others than its main one.
        port = 80 if name.startswith("main") and _chance(rng, 0.8) else 81 + len(name) % 2
        address, protocol = rng.choice(["", "", "10.0.0.1", "10.0.0.2"]), rng.choice(["TCP", "TCP", "TCP", "UDP"])
        container["ports"] = [{"containerPort": port, "hostPort": port, "hostIP": address, "protocol": protocol}]
    return container


def _expression(rng, choices):
    key, operator = rng.choice(list(choices)), rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    values = rng.sample(choices[key], rng.randint(1, 2)) if operator.endswith("In") else []
    return {"key": key, "operator": operator, "values": values}


def _node_term(rng, nodes):
    by_label = {"matchExpressions": [_expression(rng, NODE_LABELS) for _ in range(rng.randint(1, 2))]}
    by_number = {"matchExpressions": [{"key": "rack", "operator": rng.choice(["Gt", "Lt"]), "values": ["5"]}]}
    field = {"key": "metadata.name", "operator": rng.choice(["In", "In", "NotIn"]), "values": [rng.choice(nodes)]}
    by_name = {"matchFields": [field]}
    return rng.choice([by_label, by_label, by_label, by_number, by_name, by_name | by_label, {}])


def _pod_selector(rng):
    by_label = {"matchLabels": {"app": rng.choice(POD_LABELS["app"])}}
    by_expression = {"matchExpressions": [_expression(rng, {key: POD_LABELS[key] for key in ("app", "tier")})]}
    return rng.choices([by_label, by_expression, by_label | by_expression, {}, None], [8, 8, 2, 1, 1])[0]


def _pod_term(rng):
    term = {"labelSelector": _pod_selector(rng), "topologyKey": rng.choice([HOSTNAME, HOSTNAME, ZONE, "rack"])}
    if _chance(rng, 0.2):
        term["namespaces"] = rng.sample(list(NAMESPACES), rng.randint(1, 2))
    if _chance(rng, 0.25):
        term["namespaceSelector"] = rng.choice([{}, {"matchLabels": {"team": "a"}}, {"matchLabels": {"team": "b"}}])
    if term["labelSelector"] is not None and _chance(rng, 0.2):
        term[rng.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["revision"]
    return term


def _spread(rng, key):
    hard = _chance(rng, 0.9)
    constraint = {
        "topologyKey": key,
        "maxSkew": rng.choice([1, 1, 1, 2]),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        "labelSelector": _pod_selector(rng),
        "nodeAffinityPolicy": rng.choice([None, "Honor", "Ignore"]),
        "nodeTaintsPolicy": rng.choice([None, "Honor", "Ignore"]),
        "minDomains": rng.choice([None, None, 2, 4]) if hard else None,
    }
    if constraint["labelSelector"] is not None and _chance(rng, 0.2):
        constraint["matchLabelKeys"] = ["revision"]
    return constraint
