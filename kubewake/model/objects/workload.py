"""Controllers, and Tekton's runs without their params, results and scripts."""

from datetime import datetime

from msgspec import Raw, field

from kubewake.model.objects.meta import ABSENT, Condition, Fields, Int32, KubeObject, Named, Time, condition_times
from kubewake.model.objects.pod import Container, Pod
from kubewake.model.objects.storage import Claim, PodVolume


class TaskSpec(Fields):
    steps: list[Container] | None = None
    sidecars: list[Container] | None = None
    step_template: Container | None = None


class JobTemplate(Fields):
    spec: "WorkloadSpec | None" = None


class WorkloadSpec(Fields):
    replicas: Int32 | None = None
    selector: Raw = ABSENT
    template: Pod | None = None
    strategy: Raw = ABSENT
    update_strategy: Raw = ABSENT
    paused: Raw = ABSENT
    min_ready_seconds: Raw = ABSENT
    progress_deadline_seconds: Raw = ABSENT
    pod_management_policy: Raw = ABSENT
    volume_claim_templates: list[Claim] | None = None
    # Jobs and CronJobs
    parallelism: Int32 | None = None
    completions: Raw = ABSENT
    backoff_limit: Raw = ABSENT
    active_deadline_seconds: Raw = ABSENT
    suspend: bool | None = None
    schedule: Raw = ABSENT
    concurrency_policy: Raw = ABSENT
    job_template: JobTemplate | None = None
    # Tekton
    pipeline_ref: Named | None = None
    task_ref: Named | None = None
    task_spec: TaskSpec | None = None
    step_specs: list[Container] | None = None
    compute_resources: Raw = ABSENT
    service_account_name: Raw = ABSENT
    workspaces: list[PodVolume] | None = None
    timeout: Raw = ABSENT
    timeouts: Raw = ABSENT
    status: Raw = ABSENT


class WorkloadStatus(Fields):
    observed_generation: Raw = ABSENT
    replicas: Raw = ABSENT
    ready_replicas: Int32 | None = None
    available_replicas: Raw = ABSENT
    updated_replicas: Raw = ABSENT
    current_revision: Raw = ABSENT
    update_revision: Raw = ABSENT
    collision_count: Int32 | None = None
    conditions: list[Condition] | None = None
    # DaemonSets
    desired_number_scheduled: Int32 | None = None
    number_ready: Int32 | None = None
    # Jobs, CronJobs and Tekton
    active: Raw = ABSENT
    succeeded: Raw = ABSENT
    failed: Raw = ABSENT
    start_time: Time | None = None
    completion_time: Time | None = None
    last_schedule_time: Time | None = None
    pod_name: Raw = ABSENT
    task_spec: TaskSpec | None = None


class Workload(KubeObject):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)

    def times(self) -> list[datetime | None]:
        status = self.status
        return [*condition_times(status.conditions), status.start_time, status.completion_time]
