"""Messages written for these tests, one or more for each wording and each form."""

from hypothesis import strategies as st

from tests.messages.refusals import REFUSALS

REASONS = {
    "insufficient_resource": [
        "Insufficient cpu",
        "Insufficient example.org/fpga",
        "Insufficient ephemeral-storage",
        "Insufficient pods.example.org/slots",
        "node(s) resource fit failed",
    ],
    "too_many_pods": ["Insufficient pods", "Too many pods", "node(s) pod number exceeded"],
    "node_selector": [
        "MatchNodeSelector",
        "HostName",
        "node(s) didn't match node selector",
        "node(s) didn't match Pod's node affinity",
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't match the requested hostname",
        "node(s) didn't match the requested node name",
        "node(s) didn't match scheduler-enforced node affinity",
        "node(s) didn't satisfy plugin(s) [NodeAffinity]",
        "pod affinity terms conflict",
        "plugin NodeAffinity predicates failed node(s) didn't match Pod's node affinity/selector",
    ],
    "taint": [
        "PodToleratesNodeTaints",
        "node(s) had taints that the pod didn't tolerate",
        "node(s) had taint {team: 7}, that the pod didn't tolerate",
        "node(s) had untolerated taint {unreachable: true}",
        "node(s) had untolerated taint {node.kubernetes.io/out-of-service: nodeshutdown}",
        "node(s) had untolerated taint {example.org/node.kubernetes.io: not-ready}",
        "node(s) had untolerated taint(s)",
    ],
    "node_unschedulable": [
        "NodeUnschedulable",
        "node(s) were unschedulable",
        "node(s) had untolerated taint {node.kubernetes.io/unschedulable: }",
    ],
    "node_condition": [
        "NodeNotReady",
        "NodeOutOfDisk",
        "NodeNetworkUnavailable",
        "NodeUnknownCondition",
        "NodeUnderDiskPressure",
        "NodeUnderMemoryPressure",
        "node(s) were not ready",
        "node(s) were out of disk space",
        "node(s) had pid pressure",
        "node(s) had unavailable network",
        "node(s) had unknown conditions",
        "node(s) had taint {node.kubernetes.io/not-ready: }, that the pod didn't tolerate",
        "node(s) had untolerated taint {node.kubernetes.io/unreachable: }",
        "node(s) had untolerated taint {node.kubernetes.io/memory-pressure: }",
        "node(s) had untolerated taint {node.kubernetes.io/network-unavailable: }",
    ],
    "pod_affinity": ["PodAffinityRulesNotMatch", "node(s) didn't match pod affinity rules"],
    "pod_anti_affinity": [
        "PodAntiAffinityRulesNotMatch",
        "ExistingPodsAntiAffinityRulesNotMatch",
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
    ],
    "pod_affinity_or_anti_affinity": [
        "MatchInterPodAffinity",
        "node(s) didn't match pod affinity/anti-affinity",
        "node(s) didn't match pod affinity/anti-affinity rules",
    ],
    "topology_spread": [
        "node(s) didn't match pod topology spread constraints",
        "node(s) didn't match pod topology spread constraints (missing required label)",
    ],
    "host_port": ["PodFitsHostPorts", "node(s) didn't have free ports for the requested pod ports"],
    "volume_unbound": [
        "pod has unbound PersistentVolumeClaims",
        "pod has unbound immediate PersistentVolumeClaims",
        'persistentvolumeclaim "wal" not found',
        'persistentvolumeclaim "wal" is being deleted',
        'persistentvolumeclaim "wal" was not created for the pod',
        'persistentvolumeclaim "wal" bound to non-existent persistentvolume "disk-4"',
        "pvc(s) bound to non-existent pv(s)",
        "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
        'waiting for ephemeral volume controller to create the persistentvolumeclaim "scratch"',
        'PersistentVolumeClaim is not bound: "wal"',
        "PersistentVolumeClaim 'ledger/wal' is not in cache",
        'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded',
        'error while running "VolumeBinding" prebind plugin for pod "ledger-0": timed out',
    ],
    "volume_node_conflict": [
        "NoVolumeZoneConflict",
        "NoVolumeNodeConflict",
        "VolumeNodeAffinityConflict",
        "VolumeBindingNoMatch",
        "node(s) had volume node affinity conflict",
        "node(s) didn't match PersistentVolume's node affinity",
        "node(s) had no available volume zone",
        "node(s) didn't find available persistent volumes to bind",
        "node(s) did not have enough free storage",
    ],
    "volume_limit": ["MaxVolumeCount", "node(s) exceed max volume count"],
    "volume_in_use": [
        "NoDiskConflict",
        "node(s) had no available disk",
        "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
        "already in-use by another pod",
    ],
    "device_claim": [
        "cannot allocate all claims",
        "resourceclaim in use",
        "resourceclaim not available on the node",
        'resourceclaim "tpu" is being deleted',
        "resourceclaim must be reallocated",
        "resourceclaim cannot be allocated for the node (unsuitable)",
        "unallocated immediate resourceclaim",
        "waiting for resource driver to allocate resource",
        'waiting for dynamic resource controller to create the resourceclaim "tpu"',
        "excluded by resource class node filter",
        "excluded by device class node filter",
        "request tpu: device class tpu.example.org does not exist",
        "resource class tpu does not exist",
        "resource claim tpu is in the process of being allocated",
        "invalid resource pools were encountered",
    ],
    "gang": [
        "pre-filter pod rank-3 cannot find enough sibling pods, current pods number: 2, minMember of group: 4",
        "pod with pgName: hpc/ranks last failed in 3s, deny",
        "optimistic rejection in PostFilter",
        "Pod hpc/rank-3 can possibly be assigned to rack-9",
    ],
    "other": [
        "CheckServiceAffinity",
        "CheckNodeLabelPresence",
        "node(s) didn't match service affinity",
        "node(s) didn't have the requested labels",
        "node is filtered out by the prefilter result",
        "node(s) didn't satisfy plugin(s) [NodeAffinity VolumeBinding]",
        "node(s) didn't satisfy plugin(s) [NodeUnschedulable]",
        "node(s) didn't match Pod's required features",
        "Pod has a restartable init container and the SidecarContainers feature is disabled",
        "node(s) were too warm",
    ],
}
WORDED = [(cause, reason) for cause, reasons in REASONS.items() for reason in reasons]

# Each is a message, its total, its causes and its outlook.
FORMS = [
    (
        "pod (ledger-0) failed to fit in any node\nfit failure on node (rack-1): Insufficient memory\n"
        "fit failure on node (rack-2): Insufficient memory, MatchNodeSelector\n",
        None,
        {"insufficient_resource": 2, "node_selector": 1},
        "depends",
    ),
    (
        "pod (ledger-0) failed to fit in any node\nfit failure summary on nodes : HostName (7), MaxVolumeCount (8)",
        None,
        {"node_selector": 7, "volume_limit": 8},
        "transient",
    ),
    (
        "No nodes are available that match all of the following predicates:: NoVolumeZoneConflict (4), HostName (2).",
        None,
        {"volume_node_conflict": 4, "node_selector": 2},
        "blocked",
    ),
    (
        "No nodes are available that match all of the predicates: Insufficient cpu (2), PodToleratesNodeTaints (2).",
        None,
        {"insufficient_resource": 2, "taint": 2},
        "depends",
    ),
    ("pod has unbound PersistentVolumeClaims (repeated 7 times)", None, {"volume_unbound": None}, "depends"),
    ("0/7 nodes are available: pod affinity terms conflict.", 7, {"node_selector": None}, "depends"),
    (
        '0/7 nodes are available: persistentvolumeclaim "wal" not found. not found',
        7,
        {"volume_unbound": None},
        "depends",
    ),
    ("no nodes available to schedule pods", None, {"no_nodes": None}, "depends"),
    ("waiting for scheduling gates: [example.org/budget]", None, {"other": None}, "depends"),
    ('binding rejected: running Bind plugin "DefaultBinder": timeout', None, {"other": None}, "depends"),
    ("", None, {"other": None}, "depends"),
    # Cut short.
    ("0/7 nodes are available: 2 Too many pods, 5 node(s) didn't ma ...", 7, {"too_many_pods": 2}, "transient"),
    ("0/7 nodes are available: 2 HostName, 5 Insuffi", 7, {"node_selector": 2}, "depends"),
    ("0/7 nodes are available: 2 HostName, 5", 7, {"node_selector": 2}, "depends"),
    ("0/7 nodes are available: 7 node(s) didn't match pod topology spr", 7, {"topology_spread": 7}, "depends"),
    ("0/7 nodes are available: 7 node(s) had untolerated taint {node.kubernetes.io/un ...", 7, {}, "depends"),
    ("0/7 nodes are available: 7 HostName. preemp", 7, {"node_selector": 7}, "blocked"),
    ("0/7 nodes are available: 7 racks are full", 7, {"other": 7}, "depends"),
    # Other components.
    (
        "0/7 nodes are unavailable: 3 plugin TaintToleration predicates failed node(s) had untolerated taint {a: b}, "
        "4 node(s) resource fit failed.",
        7,
        {"taint": 3, "insufficient_resource": 4},
        "transient",
    ),
    ("all nodes are unavailable: 7 node(s) pod number exceeded.", None, {"too_many_pods": 7}, "transient"),
    (
        "3/4 tasks in gang unschedulable: pod group is not ready, 3 Pending, 4 minAvailable",
        None,
        {"gang": None},
        "depends",
    ),
    (
        "no nodes with enough resources were found: 1 node(s) didn't match node selector.\n"
        "6 node(s) didn't have enough resources: GPU memory.",
        None,
        {"node_selector": 1, "insufficient_resource": 6},
        "transient",
    ),
    (
        "pod didn't trigger scale-up (it wouldn't fit if a new node is added): 1 max limit reached, 3 Insufficient cpu",
        None,
        {"other": None, "insufficient_resource": None},
        "depends",
    ),
    ("pod didn't trigger scale-up: 2 node(s) had untolerated taint {a: b}", None, {"taint": None}, "depends"),
    ("pod triggered scale-up: [{racks 1->2 (max: 4)}]", None, {"other": None}, "depends"),
    ('Failed to schedule pod, persistentvolumeclaim "wal" not found', None, {"other": None}, "depends"),
    (
        "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor spot, 3 more needed",
        None,
        {"other": None},
        "depends",
    ),
]

POST_FILTER_TEXTS = [
    "",
    " preemption: 0/9 nodes are available: 4 Insufficient memory, 5 Preemption is not helpful for scheduling..",
    " , preemption: not eligible due to a terminating pod on the nominated node.",
    " no new claims to deallocate, preemption: not eligible due to preemptionPolicy=Never.",
    " deallocation of ResourceClaim completed",
    " still not schedulable",
    " PodGroup hpc/ranks gets rejected due to Pod rank-3 is unschedulable even after PostFilter",
]

_WHOLE = [form[0] for form in FORMS] + [reason for _, reason in WORDED] + [text for _, text in REFUSALS]
_PIECES = st.one_of(
    st.sampled_from(_WHOLE + POST_FILTER_TEXTS),
    st.sampled_from(["0/9 nodes are available: ", ", 3 ", ", ", ". ", " (2)", "\n", " ...", '"', "\\", "9" * 12]),
    st.sampled_from(_WHOLE).flatmap(lambda text: st.integers(0, len(text)).map(lambda end: text[:end])),
    st.text(max_size=4),
)
JUMBLES = st.lists(_PIECES, max_size=7).map("".join)
