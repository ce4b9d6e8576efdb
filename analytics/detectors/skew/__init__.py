"""A workload's replicas, or a namespace's PipelineRuns, pile up on one node or in one zone."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import polars as pl
from msgspec import Meta, Struct, structs

from kubewake.analytics.detectors.base import WORKLOAD, Detector, Episode, Lead, replayable_from
from kubewake.analytics.detectors.skew.causes import CAUSES, ZONE, Obstacle, Pile, explain_pile, obstacles, prefers_only
from kubewake.analytics.detectors.skew.triggers import suspects
from kubewake.analytics.diagnosis.scheduling.filters.volumes import claim_names
from kubewake.analytics.findings.finding import Subject
from kubewake.analytics.history.moments import states_at
from kubewake.analytics.history.nodes import NodeState
from kubewake.analytics.history.pods import PodHistories
from kubewake.analytics.history.rows import PodRow, rows_of
from kubewake.analytics.history.tables import finds_any
from kubewake.analytics.history.window import Window
from kubewake.model.quantities import parse_resources, pod_requests
from kubewake.model.selectors import Object, node_affinity_terms, node_matches, untolerated

_FOLDER = Path(__file__).parent

RUNBOOK = """\
Most of a workload's running replicas, or of a namespace's running PipelineRuns, share one node although other nodes
are meant to take them. All pods of one run count as one unit, since Tekton puts them together by design. The cause is
judged from the nodes as they were when the pods were placed. A workload whose selector, affinity or `nodeName` allows
one node only is pinned on purpose and is not reported; neither is a pile that chance explains. What is left
after one of only two nodes was drained or failed is `info`. Replicas that are all in one zone are reported if they
ask to be spread over zones, or if the other zones' nodes were cordoned.

**Harm.** The pods compete for one node's CPU, disk and network while others idle, and one failure takes them all.

**What to do.** Remove what forced the placement, then replace the pods: Kubernetes never moves a running one.
"""

LEAD = Lead(
    words=r"\b(on|onto|to|uses?|using) (just |only )?(the |a )?(one|single|same) (worker|node|machine|host)|"
    r"not (being )?(spread|distributed|balanced)",
    symptom="pods that all run on one node",
    explanation="Tekton's affinity assistant explains only the pods of one run. Separate runs or replicas share a "
    "node when the others are cordoned, tainted or full, a volume is local to it, or the pods request "
    "nothing.",
    command="kubectl get pods,nodes,pvc,pv -o yaml",
)


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    min_units: Annotated[int, Meta(ge=2, description="Replicas or runs on the one node.")] = 4
    min_share: Annotated[float, Meta(gt=0.5, le=1, description="Their share of all that are running.")] = 0.8
    min_duration: Annotated[timedelta, Meta(description="How long the pile must last.")] = timedelta(seconds=30)


_ENDS: list[Literal["first_pod", "last_pod"]] = ["first_pod", "last_pod"]
_SAMPLES = 3
_DRAIN = timedelta(minutes=1)
_JOINING = timedelta(minutes=1)  # a node may be cordoned only just after it registers
_EVERY_NODE_HAS = {"kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}


class Unit(Struct, frozen=True, kw_only=True):
    """A row of `units.sql`: a replica, or all pods of one PipelineRun, on one node."""

    namespace: str
    workload_kind: str
    workload_name: str
    unit: str
    node: str  # or the zone, where zones are counted
    host: str
    placed_at: datetime
    first_pod: dict[str, Any]
    last_pod: dict[str, Any]


class _Period(NamedTuple):
    since: datetime
    until: datetime
    on_node: list[Unit]  # at the peak, in the order of their placement
    in_all: int
    displaced: bool  # some of its units had only just left other nodes

    def samples(self) -> list[Unit]:
        """Up to half may be the node's fair share, from before the pile. The question is why the others followed."""
        followers = self.on_node[len(self.on_node) // 2 :]
        return [
            followers[index]
            for index in sorted({(len(followers) - 1) * part // (_SAMPLES - 1) for part in range(_SAMPLES)})
        ]


def find(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    on_one_node = list(_find(window, thresholds, {}))
    yield from on_one_node
    zones = {name: zone for name, states in window.nodes.states.items() if (zone := states[-1].labels.get(ZONE))}
    if len(set(zones.values())) > 1:
        reported = {episode.reference for episode in on_one_node if episode.ongoing}
        in_one_zone = _find(window, structs.replace(thresholds, min_share=1.0), zones)
        yield from (episode for episode in in_one_zone if episode.reference not in reported)


def _find(window: Window, thresholds: Thresholds, zones: dict[str, str]) -> Iterator[Episode]:
    """The piles on one node; or, given each node's zone, those on several nodes of one zone."""
    # Just past the end, so that a unit that still runs is counted at the last moment too.
    horizon = window.pods_end + timedelta(microseconds=1)
    since = min(horizon, replayable_from(window))
    units = window.frame(
        _FOLDER / "units.sql",
        since=since,
        pods_end=horizon,
        min_units=thresholds.min_units,
        min_share=thresholds.min_share,
        nodes=list(zones),
        zones=list(zones.values()),
    )
    periods = [
        period
        for group in units.partition_by([*WORKLOAD, "pile_node"], maintain_order=True)
        for period in _periods(group, thresholds)
        if period.until >= since and (not zones or len({unit.host for unit in period.on_node}) > 1)
    ]
    files = PodHistories(
        window,
        [_pod_of(unit, which) for period in periods for unit in period.samples() for which in _ENDS],
    )
    piles = [(period, pile) for period in periods if (pile := _pile(window, period, files, zones))]
    found = _obstacles(window, piles, files)
    for index, (period, pile) in enumerate(piles):
        if reading := explain_pile(pile, found[index]):
            yield Episode(
                namespace=pile.namespace,
                subject=pile.subject,
                started_at=period.since,
                last_at=min(period.until, window.pods_end),
                ongoing=period.until >= horizon,
                node=None if zones else pile.node,
                **reading,
            )


def _periods(units: pl.DataFrame, thresholds: Thresholds) -> Iterator[_Period]:
    """The stretches of time in which the group's `pile_node` held most of its running units."""
    here = pl.col("node") == pl.col("pile_node")
    steps = pl.concat(
        [
            units.select(here=here, moment=column, step=pl.lit(sign))
            for column, sign in (("placed_at", 1), ("until", -1))
        ]
    )
    levels = (
        steps.group_by("moment")
        .agg(on_node=pl.col("step").filter("here").sum(), in_all=pl.col("step").sum())
        .sort("moment")
        .with_columns(pl.col("on_node", "in_all").cum_sum(), until=pl.col("moment").shift(-1))
        .with_columns(
            piled=(pl.col("on_node") >= thresholds.min_units)
            & (pl.col("on_node") >= thresholds.min_share * pl.col("in_all"))
        )
    )
    stretches = (
        levels.with_columns(stretch=pl.col("piled").rle_id())
        .filter("piled")
        .group_by("stretch", maintain_order=True)
        .agg(
            since=pl.col("moment").min(),
            until=pl.col("until").max(),
            peak=pl.col("moment").sort_by(-pl.col("on_node"), "in_all", "moment").first(),
        )
        .filter(pl.col("until") - pl.col("since") >= thresholds.min_duration)
    )
    for _, since, until, peak in stretches.iter_rows():
        running = units.filter(pl.col("placed_at") <= peak, pl.col("until") > peak)
        left = units.filter(~here, pl.col("until").is_between(since - _DRAIN, peak + _DRAIN))
        yield _Period(since, until, rows_of(Unit, running.filter(here)), len(running), len(left) > 0)


def _pod_of(unit: Unit, which: Literal["first_pod", "last_pod"]) -> PodRow:
    pod = unit.first_pod if which == "first_pod" else unit.last_pod
    return PodRow(namespace=unit.namespace, workload_kind=unit.workload_kind, workload_name=unit.workload_name, **pod)


def _pile(window: Window, period: _Period, files: PodHistories, zones: dict[str, str]) -> Pile | None:
    """None if the pods are meant to be where they are."""
    unit = period.on_node[-1]
    pods = [files.waiting_pod(_pod_of(unit, which), unit.placed_at) for which in _ENDS]
    nodes = {
        node.name: node for time in (unit.placed_at, min(period.until, window.end)) for node in window.nodes.at(time)
    }
    home = nodes.pop(unit.host, None)
    peers = [
        node
        for node in nodes.values()
        if (not zones or zones.get(node.name, unit.node) != unit.node)
        and all(_is_meant_for(window, pod, node) for pod in pods)
        and not _never_opened(window, node, unit.placed_at)
    ]
    if not home or not peers or prefers_only(pods[0], home.object, [peer.object for peer in peers]):
        return None
    mounted = Counter(
        claim
        for each in period.samples()
        for claim in {name for which in _ENDS for name in claim_names(files.pod(_pod_of(each, which), each.placed_at))}
    )
    zone = home.labels.get(ZONE)
    names = [each.unit for each in period.on_node]
    return Pile(
        unit.namespace,
        Subject(unit.workload_kind, unit.workload_name),
        home.name,
        names,
        period.in_all,
        sorted(peer.name for peer in peers),
        pods[0],
        displaced=period.displaced or (len(peers) == 1 and _was_displaced_earlier(window, period)),
        before_record=unit.placed_at < window.extent.nodes_start,
        shared_claims=frozenset(claim for claim, units in mounted.items() if units > 1),
        zone=zone if any(peer.labels.get(ZONE, zone) != zone for peer in peers) else None,
        fills_zone=bool(zones),
    )


def _was_displaced_earlier(window: Window, period: _Period) -> bool:
    """A checkpoint leaves out the pods that were drained, so the window in which the pile formed has to say."""
    unit = period.on_node[-1]
    then = window.covering(unit.placed_at)
    workload = {"namespace": unit.namespace, "kind": unit.workload_kind, "name": unit.workload_name}
    times = {"since": period.since - _DRAIN, "until": unit.placed_at + _DRAIN}
    return then is not window and finds_any(then, _FOLDER / "any_moved.sql", node=unit.host, **workload, **times)


def _never_opened(window: Window, node: NodeState, placed_at: datetime) -> bool:
    """It joined later and has been cordoned ever since, so the pods have had nowhere else to go."""
    created_at, states = node.created_at or placed_at, window.nodes.states[node.name]
    settled = [each for each in states[:-1] if each.since - created_at > _JOINING]
    return created_at > placed_at and all(each.unschedulable for each in [*settled, states[-1]])


def _is_meant_for(window: Window, pod: Object, node: NodeState) -> bool:
    spec = pod["spec"]
    if not node_matches(spec, node.object):
        return False
    room = parse_resources(node.allocatable)
    if room and any(amount > room.get(resource, 0) for resource, amount in pod_requests(spec).items()):
        return False

    # A taint that a node always has reserves it for others, unless the pod asks for just such nodes.
    def reserving(state: NodeState) -> list[str]:
        return [
            key
            for taint in untolerated(spec, state.object)
            if not (key := taint.get("key", "")).startswith("node.kubernetes.io/")
        ]

    if not all(reserving(state) for state in window.nodes.states[node.name]):
        return True
    selected = set(spec.get("nodeSelector") or ()) | {
        expression.get("key")
        for term in node_affinity_terms(spec) or ()
        for expression in term.get("matchExpressions") or ()
        if expression.get("operator") == "In"
    }
    pools = {label for label in selected - _EVERY_NODE_HAS if "topology" not in label}
    return bool(pools) and not any(key.startswith("node-role.") for key in reserving(node))


def _obstacles(
    window: Window, piles: list[tuple[_Period, Pile]], files: PodHistories
) -> dict[int, list[list[Obstacle]]]:
    """By pile, and then by sampled placement."""
    wanted: dict[Window, dict[datetime, list[tuple[int, Unit]]]] = defaultdict(lambda: defaultdict(list))
    for index, (period, _) in enumerate(piles):
        for unit in period.samples():
            # A placement is dated in whole seconds, and a cordon may have come earlier in the same one.
            moment = unit.placed_at + timedelta(microseconds=999_999)
            wanted[window.covering(moment)][moment].append((index, unit))
    found: dict[int, list[list[Obstacle]]] = defaultdict(list)
    for then, by_moment in wanted.items():
        for state in states_at(then, by_moment):
            for index, unit in by_moment[state.at]:
                pod = files.waiting_pod(_pod_of(unit, "first_pod"), state.at)
                found[index].append(obstacles(piles[index][1], pod, state))
    return found


DETECTOR = Detector(
    name="skew",
    explains_symptoms=False,
    find=find,
    suspects=suspects,
    runbook=RUNBOOK,
    lead=LEAD,
    causes=CAUSES,
    thresholds=Thresholds,
    rejoin_within=timedelta(minutes=10),
    needs=("Pod",),
    chart="placement",
    evidence_query=_FOLDER / "evidence.sql",
)
