"""Pods, without the termination messages that containers write (Tekton keeps results there)."""

from datetime import datetime

from msgspec import field

from kubewake.model.echoes import without_echoes
from kubewake.model.objects.container import Container
from kubewake.model.objects.meta import (
    END_YEAR,
    FIRST_YEAR,
    IMPOSSIBLE_TIME,
    Condition,
    Fields,
    Int32,
    Int64,
    KubeObject,
    Named,
    Time,
    check_time,
)
from kubewake.model.objects.placement import Affinity, SpreadConstraint, Toleration
from kubewake.model.objects.resources import Quantities, Requirements, check_quantities
from kubewake.model.objects.security import SecurityContext
from kubewake.model.objects.storage import PodVolume

_START_FAILURES = ("StartError", "ContainerCannotRun")


class ReadinessGate(Fields):
    condition_type: str | None = None


class ClaimSource(Fields):
    """The field in which Kubernetes before 1.31 nests these two names."""

    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class ResourceClaim(Fields):
    name: str | None = None
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None
    source: ClaimSource | None = None


class DnsConfig(Fields):
    nameservers: list[str] | None = None


class PodSpec(Fields):
    volumes: list[PodVolume] | None = None
    init_containers: list[Container] | None = None
    containers: list[Container] | None = None
    restart_policy: str | None = None
    termination_grace_period_seconds: Int64 | None = None
    active_deadline_seconds: Int64 | None = None
    dns_policy: str | None = None
    dns_config: DnsConfig | None = None
    node_selector: dict[str, str] | None = None
    service_account_name: str | None = None
    node_name: str | None = None
    host_network: bool | None = None
    host_pid: bool | None = field(default=None, name="hostPID")
    host_ipc: bool | None = field(default=None, name="hostIPC")
    security_context: SecurityContext | None = None
    image_pull_secrets: list[Named] | None = None
    affinity: Affinity | None = None
    scheduler_name: str | None = None
    tolerations: list[Toleration] | None = None
    priority_class_name: str | None = None
    priority: Int32 | None = None
    preemption_policy: str | None = None
    readiness_gates: list[ReadinessGate] | None = None
    runtime_class_name: str | None = None
    overhead: Quantities | None = None
    topology_spread_constraints: list[SpreadConstraint] | None = None
    os: Named | None = None
    scheduling_gates: list[Named] | None = None
    resource_claims: list[ResourceClaim] | None = None
    resources: Requirements | None = None

    def __post_init__(self) -> None:
        if self.overhead:
            check_quantities(self.overhead)


class Waiting(Fields):
    reason: str | None = None
    message: str | None = None

    def __post_init__(self) -> None:
        if self.message:
            self.message = without_echoes(self.message)
        if self.reason and " " in self.reason:  # old kubelets put a hook's whole error here
            self.reason = without_echoes(self.reason)


class Run(Fields):
    """One run of a container, running or terminated."""

    exit_code: Int32 | None = None
    signal: Int32 | None = None
    reason: str | None = None
    message: str | None = None
    started_at: Time | None = None
    finished_at: Time | None = None

    def __post_init__(self) -> None:
        if (time := self.started_at) and not FIRST_YEAR <= time.year < END_YEAR:
            raise ValueError(IMPOSSIBLE_TIME)
        if (time := self.finished_at) and not FIRST_YEAR <= time.year < END_YEAR:
            raise ValueError(IMPOSSIBLE_TIME)
        if self.message is not None:
            # A container that never started wrote nothing, so its message is the runtime's.
            is_runtime_error = self.reason in _START_FAILURES and "OCI runtime" in self.message
            self.message = without_echoes(self.message) if is_runtime_error else None


class ContainerState(Fields):
    waiting: Waiting | None = None
    running: Run | None = None
    terminated: Run | None = None


class ContainerStatus(Fields):
    name: str | None = None
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)
    ready: bool | None = None
    restart_count: Int32 = 0
    image: str | None = None
    image_id: str | None = field(default=None, name="imageID")
    started: bool | None = None


class PodStatus(Fields):
    phase: str | None = None
    conditions: list[Condition] | None = None
    message: str | None = None
    reason: str | None = None
    nominated_node_name: str | None = None
    host_ip: str | None = field(default=None, name="hostIP")
    pod_ip: str | None = field(default=None, name="podIP")
    start_time: Time | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    container_statuses: list[ContainerStatus] | None = None
    qos_class: str | None = None

    def __post_init__(self) -> None:
        check_time(self.start_time)
        if self.message:
            self.message = without_echoes(self.message)

    def containers(self) -> list[ContainerStatus]:
        return [*(self.init_container_statuses or ()), *(self.container_statuses or ())]

    def times(self) -> list[datetime | None]:
        times = [condition.last_transition_time for condition in self.conditions or ()]
        times.append(self.start_time)
        for container in self.containers():
            if run := container.state.running or container.state.terminated or container.last_state.terminated:
                times.append(run.finished_at or run.started_at)
        return times


class Pod(KubeObject):
    """A pod, or a pod template, which is a pod without a status."""

    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus | None = None

    def times(self) -> list[datetime | None]:
        return self.status.times() if self.status else []
