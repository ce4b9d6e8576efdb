"""Services whose selector and ports lead to no ready pod."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from kubewake.analytics.detectors.base import Episode
from kubewake.analytics.detectors.control_plane.components import CONTROLLER_MANAGER
from kubewake.analytics.detectors.service.backends import Backend, BackendRow, Labels, near_miss, spelled
from kubewake.analytics.detectors.service.ports import diagnose_ports
from kubewake.analytics.detectors.service.thresholds import Thresholds
from kubewake.analytics.diagnosis.result import Diagnosis
from kubewake.analytics.findings.finding import Severity, Subject
from kubewake.analytics.findings.wording import Step, kubectl, listing
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import Window
from kubewake.model.selectors import Object

_FOLDER = Path(__file__).parent


class _Period(Struct, frozen=True):
    namespace: str
    name: str
    problem: str  # no_pods, unready or ports
    since: datetime
    until: datetime | None
    object: str


def find_dead_ends(window: Window, thresholds: Thresholds) -> Iterator[Episode]:
    window.run(_FOLDER / "selection.sql")
    _read_pods(window, None)
    # The pods that had gone before the recording began are unknown, so a period that ended by then proves nothing.
    start = max(window.judged_from, window.extent.start)
    shortest = min(thresholds.min_duration, thresholds.no_endpoints)
    periods = window.rows(_Period, _FOLDER / "periods.sql", start=start, shortest=shortest)
    if not periods:
        return
    namespaces = list({each.namespace for each in periods})
    _read_pods(window, namespaces)
    backends = defaultdict(list)
    for row in window.rows(BackendRow, _FOLDER / "backends.sql", namespaces=namespaces):
        backends[row.namespace].append(Backend(row))
    for period in periods:
        episode = _explain(window, period, backends[period.namespace])
        if episode is None:
            continue
        if episode.severity == "info":
            if episode.ongoing:
                yield episode
            continue
        patience = thresholds.min_duration if episode.error_in_itself else thresholds.no_endpoints
        yield replace(episode, too_young=episode.last_at - episode.started_at < patience)


def with_past_selection(episode: Episode) -> Episode:
    """A selector that has lost its pods is critical. Only an earlier window may have seen it select them."""
    had_pods = episode.cause == "selector_mismatch" and episode.members
    return replace(episode, severity="critical") if had_pods else episode


def _read_pods(window: Window, namespaces: list[str] | None) -> None:
    """Fills the tables about pods: with all pods of these namespaces, or else with those that a Service selects."""
    window.run(_FOLDER / "pod_states.sql", namespaces=namespaces)
    window.run(_FOLDER / "template_containers.sql", with_specs=namespaces is not None)


def _explain(window: Window, period: _Period, backends: list[Backend]) -> Episode | None:
    spec = stored_object(period.object).get("spec") or {}
    selector = spec.get("selector") or {}
    moment = period.until - timedelta(microseconds=1) if period.until else window.end
    present = [each for each in backends if each.exists_at(moment)]
    selected = [each for each in present if not each.differing_keys(selector)]
    pods = [each for each in selected if not each.row.is_template]
    wanted = [each for each in selected if each.row.is_template and each.row.replicas != 0]

    def episode(diagnosis: Diagnosis, about: list[Backend], since: datetime = period.since) -> Episode:
        is_symptom = diagnosis.cause == "no_ready_endpoints"
        return Episode(
            namespace=period.namespace,
            subject=Subject("Service", period.name),
            started_at=max(since, period.since),
            last_at=period.until or window.end,
            ongoing=period.until is None,
            cause=diagnosis.cause,
            severity=diagnosis.severity,
            summary=diagnosis.summary,
            steps=[] if period.until else diagnosis.steps,
            evidence={"selector": selector, "workload_kind": about[0].row.workload_kind}
            | {"workload": about[0].row.workload_name, **diagnosis.evidence},
            members=frozenset(each.title for each in about if period.name in (each.row.ever_selected_by or ())),
            error_in_itself=diagnosis.severity != "info" and not is_symptom,
            symptom_of=frozenset(each.workload for each in about if is_symptom),
            may_follow=[CONTROLLER_MANAGER] if is_symptom else (),
        )

    if period.problem == "ports":
        slices = [] if all(each.shows_port_names for each in pods) else _slices(window, period)
        diagnosis = diagnose_ports(period.namespace, period.name, spec, pods, slices)
        return episode(diagnosis, pods) if diagnosis else None
    if period.problem == "unready":
        nodes = [node for each in pods for node in each.row.nodes or ()]
        if not pods or (nodes and all(window.nodes.is_down(node, moment) for node in nodes)):
            return None
        return episode(_no_ready_endpoints(period, selector, pods), pods)
    if selected and not wanted:
        return episode(_scaled_to_zero(period, selected[0]), selected)
    if not window.extent.has_all("Pod", period.namespace):
        return None
    if wanted:
        serving = {each.workload for each in present if each.row.was_ready and not each.shows_labels}
        if any(each.workload in serving for each in wanted):
            return None
        if any(each.row.was_ready or each.row.is_refused for each in wanted):
            return None  # the ready pods are recorded without their labels, or the refusal is the finding
        return episode(_no_ready_endpoints(period, selector, wanted), wanted, min(each.row.since for each in wanted))
    if meant := near_miss(period.name, selector, present):
        first_pod = min(
            each.row.since for each in backends if each.workload == meant.workload and not each.row.is_template
        )
        return episode(_selector_mismatch(period, selector, meant), [meant], first_pod)
    return None


def _slices(window: Window, period: _Period) -> list[Object]:
    rows = window.run(_FOLDER / "slices.sql", namespace=period.namespace, service=period.name).fetchall()
    return [stored_object(text) for (text,) in rows]


def _selector_mismatch(period: _Period, selector: Labels, meant: Backend) -> Diagnosis:
    keys = meant.differing_keys(selector)
    values = {selector[key] for key in keys}
    actual = {key: value for key, value in meant.labels.items() if key in keys or value in values}
    have = spelled(actual) or f"no label {listing(keys)}"
    was_selected = period.name in (meant.row.ever_selected_by or ())
    summary = (
        f"Its selector {spelled(selector)} matches no pod, so it has no endpoints. "
        f"The pods of {meant.title}{', which it selected before,' if was_selected else ''} have {have}."
    )
    steps = [
        Step("Compare the pods' labels", kubectl(period.namespace, "get", "pods", "--show-labels")),
        Step("Correct the selector", kubectl(period.namespace, "edit", f"service/{period.name}")),
    ]
    severity: Severity = "critical" if was_selected else "warning"
    return Diagnosis("selector_mismatch", summary, steps, {"pod_labels": actual}, severity=severity)


def _scaled_to_zero(period: _Period, backend: Backend) -> Diagnosis:
    target = f"{backend.row.workload_kind.lower()}/{backend.row.workload_name}"
    if backend.row.workload_kind == "DaemonSet":
        summary = f"It has no endpoints, because {backend.title} fits no node and so has zero replicas."
        step = Step("If it should serve, check its node selector", kubectl(period.namespace, "describe", target))
    else:
        summary = f"It has no endpoints, because {backend.title} is scaled to zero replicas."
        step = Step("If it should serve, scale it up", kubectl(period.namespace, "scale", target, "--replicas=1"))
    return Diagnosis("scaled_to_zero", summary, [step], severity="info")


def _no_ready_endpoints(period: _Period, selector: Labels, backends: list[Backend]) -> Diagnosis:
    workloads = listing(dict.fromkeys(each.title for each in backends))
    command = kubectl(period.namespace, "describe", "pods", f"--selector={spelled(selector)}")
    summary = f"It has no ready endpoint: no pod of {workloads} is ready."
    return Diagnosis("no_ready_endpoints", summary, [Step("See why the pods are not ready", command)])
