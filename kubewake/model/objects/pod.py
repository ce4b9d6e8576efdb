"""Pods, without env values, commands, args, probe headers or termination messages (Tekton keeps results there)."""

from datetime import datetime

from msgspec import Raw, field

from kubewake.model.objects.meta import ABSENT, Condition, Fields, Int32, KubeObject, Time
from kubewake.model.objects.storage import PodVolume, Unread


class EnvVar(Fields):
    name: Raw = ABSENT
    value_from: Raw = ABSENT


class HttpGet(Fields):
    path: str | None = None
    port: Raw = ABSENT
    scheme: Raw = ABSENT

    def __post_init__(self) -> None:
        if self.path and "?" in self.path:  # a query may carry a token
            self.path = self.path.partition("?")[0]


class Probe(Fields):
    exec: Unread | None = None
    http_get: HttpGet | None = None
    tcp_socket: Raw = ABSENT
    grpc: Raw = ABSENT
    initial_delay_seconds: Raw = ABSENT
    timeout_seconds: Raw = ABSENT
    period_seconds: Raw = ABSENT
    success_threshold: Raw = ABSENT
    failure_threshold: Raw = ABSENT


class Container(Fields):
    name: str | None = None
    image: str | None = None
    image_pull_policy: Raw = ABSENT
    ports: Raw = ABSENT
    env_from: Raw = ABSENT
    env: list[EnvVar] | None = None
    resources: Raw = ABSENT
    compute_resources: Raw = ABSENT  # the name in a Tekton step
    restart_policy: str | None = None
    volume_mounts: Raw = ABSENT
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    startup_probe: Probe | None = None
    security_context: Raw = ABSENT


class PodSpec(Fields):
    volumes: list[PodVolume] | None = None
    init_containers: list[Container] | None = None
    containers: list[Container] | None = None
    restart_policy: Raw = ABSENT
    termination_grace_period_seconds: Raw = ABSENT
    active_deadline_seconds: Raw = ABSENT
    node_selector: Raw = ABSENT
    service_account_name: Raw = ABSENT
    node_name: str | None = None
    host_network: Raw = ABSENT
    host_pid: Raw = field(default=ABSENT, name="hostPID")
    host_ipc: Raw = field(default=ABSENT, name="hostIPC")
    security_context: Raw = ABSENT
    image_pull_secrets: Raw = ABSENT
    affinity: Raw = ABSENT
    scheduler_name: Raw = ABSENT
    tolerations: Raw = ABSENT
    priority_class_name: Raw = ABSENT
    priority: Int32 | None = None
    preemption_policy: Raw = ABSENT
    readiness_gates: Raw = ABSENT
    runtime_class_name: Raw = ABSENT
    overhead: Raw = ABSENT
    topology_spread_constraints: Raw = ABSENT
    os: Raw = ABSENT
    scheduling_gates: Raw = ABSENT
    resource_claims: Raw = ABSENT
    resources: Raw = ABSENT


class Waiting(Fields):
    reason: str | None = None
    message: Raw = ABSENT


class Run(Fields):
    """One run of a container, running or terminated."""

    exit_code: Int32 | None = None
    signal: Raw = ABSENT
    reason: str | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Fields):
    waiting: Waiting | None = None
    running: Run | None = None
    terminated: Run | None = None


class ContainerStatus(Fields):
    name: Raw = ABSENT
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)
    ready: Raw = ABSENT
    restart_count: Int32 = 0
    image: Raw = ABSENT
    image_id: Raw = field(default=ABSENT, name="imageID")
    started: Raw = ABSENT


class PodStatus(Fields):
    phase: str | None = None
    conditions: list[Condition] | None = None
    message: Raw = ABSENT
    reason: str | None = None
    nominated_node_name: Raw = ABSENT
    host_ip: Raw = field(default=ABSENT, name="hostIP")
    pod_ip: Raw = field(default=ABSENT, name="podIP")
    start_time: Time | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    container_statuses: list[ContainerStatus] | None = None
    qos_class: Raw = ABSENT

    def containers(self) -> list[ContainerStatus]:
        return [*(self.init_container_statuses or ()), *(self.container_statuses or ())]


class Pod(KubeObject):
    """Also a pod template, which is a pod without a status."""

    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus | None = None

    def times(self) -> list[datetime | None]:
        if self.status is None:
            return []
        times = [condition.last_transition_time for condition in self.status.conditions or ()]
        times.append(self.status.start_time)
        for container in self.status.containers():
            if run := container.state.running or container.state.terminated or container.last_state.terminated:
                times.append(run.finished_at or run.started_at)
        return times
