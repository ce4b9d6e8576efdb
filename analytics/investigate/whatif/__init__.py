"""What would happen if manifests were applied or nodes taken away: the change is played in several orders."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import get_args

from kubewake.analytics.findings.whatif import Verdict, WhatIf
from kubewake.analytics.history.shards import Shard, shards
from kubewake.analytics.history.window import open_window
from kubewake.analytics.investigate.whatif.admission import Admission
from kubewake.analytics.investigate.whatif.applied import Applied
from kubewake.analytics.investigate.whatif.caveats import cluster_caveats
from kubewake.analytics.investigate.whatif.cluster import Cluster, Workload
from kubewake.analytics.investigate.whatif.lost_nodes import nodes_named
from kubewake.analytics.investigate.whatif.orders import orders_for
from kubewake.analytics.investigate.whatif.outcomes import Comparison
from kubewake.analytics.investigate.whatif.trial import Change, Trial
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.kinds import DUMP_COMMAND
from kubewake.model.manifests import POD_MAKERS, Manifest
from kubewake.model.selectors import shows

_OF_A_NODE = ("metadata.labels", "spec.taints", "status.allocatable")


def whatif(
    store: Store, extent: Extent, manifests: Sequence[Manifest], without: Sequence[str], at: datetime | None
) -> WhatIf:
    return retrying(store, partial(_whatif_in, shards(store, extent, at=at)[-1], manifests, without))


def _whatif_in(shard: Shard, manifests: Sequence[Manifest], without: Sequence[str]) -> WhatIf:
    with open_window(shard) as window:
        cluster = Cluster(window, manifests)
        _check_data(cluster, needs_pods=bool(without))
        closed = frozenset[str]().union(*(nodes_named(cluster.nodes, name) for name in without))
        admission = Admission(cluster)
        applied = [Applied(each, cluster, admission, closed) for each in manifests if each.kind in POD_MAKERS]
        change = Change(cluster, admission, closed, applied)
        moving = sum(each.wanted for each in applied) + sum(
            each.pod.node in closed for each in cluster.residents.values()
        )
        trials = [Trial(change, order) for order in orders_for(len(cluster.residents), moving)]
        comparison = Comparison(change, trials)
        outcomes = sorted(
            comparison.outcomes(), key=lambda each: (get_args(Verdict).index(each.verdict), not each.none_ready)
        )
        affected = [Workload(each.namespace, each.kind, each.name) for each in outcomes]
        lacks_nodes = any(each.verdict in ("does_not_fit", "tight") for each in outcomes)
        return WhatIf(
            cluster=window.cluster,
            at=cluster.state.at,
            without=sorted(closed),
            workloads=outcomes,
            budgets=list(comparison.budgets()),
            node_bound_pods=trials[0].node_bound_pods,
            not_judged=list(cluster_caveats(change, affected, lacks_nodes=lacks_nodes)),
        )


def _check_data(cluster: Cluster, *, needs_pods: bool) -> None:
    if not cluster.nodes or not all(shows(node, path) for node in cluster.nodes for path in _OF_A_NODE):
        lacking = "nodes with their labels, taints and sizes"
    elif needs_pods and not cluster.extent.has("Pod"):
        lacking = "pods"
    else:
        return
    raise InputError(f"the data holds no {lacking}; read a live cluster, or the output of `{DUMP_COMMAND}`")
