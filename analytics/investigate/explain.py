"""Why one pod does not, or did not, run."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from kubewake.analytics.diagnosis.containers import diagnose_containers, diagnose_eviction, diagnose_readiness
from kubewake.analytics.diagnosis.messages import advise, parse_rejection
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.diagnosis.scheduling.diagnose import diagnose
from kubewake.analytics.diagnosis.scheduling.state import PodEvent
from kubewake.analytics.findings.explanation import Explanation
from kubewake.analytics.findings.wording import Step, kubectl, moment, shell_command, span
from kubewake.analytics.history.moments import moment_to_judge, states_at
from kubewake.analytics.history.pods import PodHistories
from kubewake.analytics.history.rows import PodRow
from kubewake.analytics.history.search import shards_to_search
from kubewake.analytics.history.shards import Shard, narrowed, shards
from kubewake.analytics.history.window import Window, open_window
from kubewake.analytics.investigate.explain_run import explain_failed_run
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.selectors import Object, dig

_NOTABLE_WAIT = timedelta(seconds=5)
_LONGEST_BACK_OFF = timedelta(minutes=5)
_DISRUPTIONS = {
    "DeletionByTaintManager": "evicted for a NoExecute taint on its node",
    "TaintManagerEviction": "evicted for a NoExecute taint on its node",
    "EvictionByEvictionAPI": "evicted through the API, as a drain does",
    "PreemptionByScheduler": "preempted by a pod of higher priority",
    "Preempted": "preempted by a pod of higher priority",
    "DeletionByPodGC": "deleted because its node was gone",
}


class _Pod(PodRow, frozen=True, kw_only=True):
    """A row of `history/one_pod.sql` or `history/one_pod_from_events.sql`."""

    node: str | None
    placed_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    terminating: bool
    pinned: bool
    phase: str | None
    reason: str | None
    disruption_reason: str | None
    refused: bool


def explain(store: Store, extent: Extent, namespace: str, name: str, at: datetime | None) -> Explanation | None:
    """None if the cluster's data knows no such pod or workload. The last window that knows it answers."""
    every = shards(store, extent, at=at)
    recent = narrowed(store, every[-1], extent.end)
    if recent.after and (explanation := retrying(store, partial(_explain_existing, recent, namespace, name))):
        return explanation
    for shard in shards_to_search(store, every, "history/days_of_pod", namespace=namespace, name=name):
        if explanation := retrying(store, partial(_explain_in, shard, namespace, name)):
            return explanation
    return None


def _explain_existing(shard: Shard, namespace: str, name: str) -> Explanation | None:
    """An hourly checkpoint holds all that is known of a pod that still exists, and little of any other."""
    with open_window(shard, shared_as="view") as window:
        rows = window.rows(_Pod, "history/one_pod", namespace=namespace, name=name)
        if not rows and not explain_failed_run(window, namespace, name):
            rows = _worst_pod(window, namespace, name)
        return _explain_pod(window, rows[0]) if rows and rows[0].ended_at is None else None


def _worst_pod(window: Window, namespace: str, workload: str) -> list[_Pod]:
    pods = window.run("history/worst_pod_of_workload", namespace=namespace, name=workload).fetchall()
    return window.rows(_Pod, "history/one_pod", namespace=namespace, name=pods[0][0]) if pods else []


def _explain_in(shard: Shard, namespace: str, name: str) -> Explanation | None:
    with open_window(shard) as window:
        rows = window.rows(_Pod, "history/one_pod", namespace=namespace, name=name)
        if not rows and (run := explain_failed_run(window, namespace, name)):
            return run
        if rows := rows or _worst_pod(window, namespace, name):
            return _explain_pod(window, rows[0])
        [(events, refusal, refused_at)] = window.run("history/mentions", namespace=namespace, name=name).fetchall()
        if events:
            return _explain_pod(
                window, window.rows(_Pod, "history/one_pod_from_events", namespace=namespace, name=name)[0]
            )
        if refusal is None:
            return None
        rejection = parse_rejection(refusal)
        diagnosis = advise(rejection, namespace)
        return Explanation(
            window.cluster,
            namespace,
            name,
            refused_at,
            "refused",
            f"It was never created. {diagnosis.summary}",
            rejection.cause,
            fix=diagnosis.fix,
        )


def _explain_pod(window: Window, row: _Pod) -> Explanation:
    now = window.pods_end if row.uid else window.end
    if row.placed_at is None:
        return _explain_wait(window, row, row.ended_at or now)
    outcome = _explain_outcome(window, row, min(row.ended_at or now, now))
    waited = row.placed_at - row.created_at if row.created_at else timedelta(0)
    if outcome.cause or (not row.refused and waited < timedelta(minutes=1)) or waited < _NOTABLE_WAIT:
        return outcome
    wait = _explain_wait(window.covering(row.placed_at), row, row.placed_at)
    return replace(wait, summary=f"{wait.summary} Since then: {outcome.summary}")


def _explain_wait(window: Window, row: _Pod, until: datetime) -> Explanation:
    waiting = row.placed_at is None and row.ended_at is None
    since = row.created_at or until
    time = moment_to_judge(since, until, waiting=waiting)
    files = PodHistories(window, [row])
    [state] = states_at(window, [time])
    diagnosis = diagnose(files.waiting_pod(row, time), state, files.context(row, time))
    if waiting and not row.uid:
        opening = f"It found no node from {moment(since)} on, and no Event in the data shows it placed."
    elif waiting:
        opening = f"It has waited {span(until - since)} for a node." if until > since else "It waits for a node."
    elif row.placed_at:
        opening = f"It waited {span(until - since)} for a node, until {moment(until)}. Shortly before that:"
    else:
        opening = (
            f"It waited {span(until - since)} for a node, and was deleted at {moment(until)} without one. Just before:"
        )
    return Explanation(
        window.cluster,
        row.namespace,
        row.name,
        time,
        "waiting" if waiting else "waited",
        f"{opening} {diagnosis.summary}",
        diagnosis.cause,
        diagnosis.outlook,
        diagnosis.fix,
        diagnosis.groups,
        diagnosis.unjudged,
        diagnosis.evidence,
    )


def _explain_outcome(window: Window, row: _Pod, time: datetime) -> Explanation:
    """What became of a pod that had a node."""
    files = PodHistories(window, [row])
    # Its last version, which may be dated a moment after the end that it reports.
    pod, events = files.pod(row, window.end), files.events(row, window.end)
    answer = partial(Explanation, window.cluster, row.namespace, row.name, time)
    where, when = row.node or "its node", moment(time)
    if row.ended_at:
        told = [
            event for event in events if event.reason in _DISRUPTIONS and not event.message.startswith("Cancelling")
        ]
        if how := _DISRUPTIONS.get(row.disruption_reason or (told[-1].reason if told else "")):
            summary = f"It was on {where} when, at {when}, it was {how}.{_node_trouble(window, row, time)}"
            return answer("lost", summary + _aftermath(window, row), "disrupted", fix=_look_for_a_storm(row))
        if row.reason:
            eviction = diagnose_eviction(pod, events)
            said = dig(pod, "status", "message") or next(
                (each.message for each in events if each.reason == row.reason), ""
            )
            return answer(
                "lost",
                f"The kubelet on {where} failed it with {row.reason} at {when}. {said}".rstrip(". ")
                + f".{_aftermath(window, row)}",
                "failed_by_kubelet",
                fix=[*(eviction.fix if eviction else ()), *_look_for_a_storm(row)],
            )
    if failure := diagnose_containers(pod, events) or _crash_loop_between_crashes(pod, events, time):
        return answer("failing", failure.summary, failure.cause, fix=failure.fix, evidence=failure.evidence)
    if row.ended_at:
        end = {"Succeeded": "succeeded", "Failed": "failed"}.get(row.phase or "", "was deleted")
        return answer("ended", f"It was on {where}, and {end} at {when}.")
    if trouble_below := _node_trouble(window, row, time):
        look = Step("Check the node", kubectl(None, "describe", f"node/{where}"))
        summary = f"It is on {where}.{trouble_below}{_aftermath(window, row)}"
        return answer("failing", summary, "node_down", fix=[str(look), *(_look_for_a_storm(row) if row.pinned else ())])
    if row.started_at and (unready := diagnose_readiness(pod, events)):
        diagnosis = unready.diagnosis
        if time - row.started_at <= unready.allowance:
            return answer("starting", f"It is on {where}. {diagnosis.summary}")
        return answer("failing", diagnosis.summary, diagnosis.cause, fix=diagnosis.fix, evidence=diagnosis.evidence)
    if row.started_at or row.phase == "Running":
        return answer("running", f"It runs on {where}.")
    return answer(
        "starting", f"It has had the node {where} since {moment(row.placed_at or time)}, and no container has started."
    )


def _crash_loop_between_crashes(pod: Object, events: list[PodEvent], time: datetime) -> Diagnosis | None:
    """A container that is ready again, but has restarted several times and last did so minutes ago."""
    diagnosis = diagnose_containers(pod, events, exits_since=time - _LONGEST_BACK_OFF)
    return diagnosis if diagnosis and diagnosis.evidence.get("restarts", 0) >= 3 else None


def _aftermath(window: Window, row: _Pod) -> str:
    stuck = row.terminating and row.ended_at and window.pods_end - row.ended_at > timedelta(minutes=1)
    pinned = " spec.nodeName put it there, and will put any replacement there too." if row.pinned else ""
    return (" It is still Terminating." if stuck else "") + pinned


def _look_for_a_storm(row: _Pod) -> list[str]:
    if row.workload_kind == "Pod":
        return []
    command = shell_command("kubewake", "detect", "-n", row.namespace)
    return [str(Step("See whether its replacements meet the same end, and how to stop that", command))]


def _node_trouble(window: Window, row: _Pod, time: datetime) -> str:
    node = window.nodes.get(row.node, time)
    if node is None or node.ready not in ("False", "Unknown"):
        return ""
    since = f" since {moment(node.ready_changed_at)}" if node.ready_changed_at else ""
    return f" That node {'had been' if row.ended_at else 'has been'} down{since}."
