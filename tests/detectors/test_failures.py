"""Refused creates, failing containers and failed nodes, each beside its harmless look-alike."""

from tests.detectors.verdicts import alarms, by_name
from tests.harness import manifests
from tests.story import DAY, HOUR, at, stamp

QUOTA = 'pods "p" is forbidden: exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2'
NO_ACCOUNT = 'pods "p" is forbidden: error looking up service account shop/default: serviceaccount "default" not found'


def refuse(story, t, owner, message, **status):
    condition = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "lastTransitionTime": stamp(t)}
    story.put(t, owner | {"status": {"conditions": [condition | {"message": message}], **status}})


def test_a_refusal_lasts_while_its_condition_does_and_one_that_a_retry_overcomes_is_none(tmp_path, story):
    refuse(story, 0, story.replica_set(0, "stuck"), QUOTA)
    raced = story.replica_set(0, "raced")
    story.event(0, raced, "FailedCreate", f"Error creating: {NO_ACCOUNT}")
    story.pod(2, raced, "n1")
    queued = story.create(0, manifests.job("queued"))
    story.event(0, queued, "FailedCreate", f"Error creating: {QUOTA}", until=200, count=6)
    story.pod(300, queued, "n1")

    found = by_name(story.watched(tmp_path, DAY).detect(), "rejected_create")

    assert {name: (each.cause, each.severity, each.ended_at) for name, each in found.items()} == {
        "stuck": ("quota_exceeded", "critical", None),
        "queued": ("quota_exceeded", "info", at(300)),
    }


def test_a_quota_that_paces_a_rollout_or_a_job_is_no_alarm_until_nothing_moves(tmp_path, story):
    story.pod(-HOUR, story.replica_set(-HOUR, "web", revision="5d8f6b7c9"), "n1")
    rollout, batch = story.replica_set(0, "web", 9), story.create(0, manifests.job("batch", 9, 9))
    refuse(story, 0, rollout, QUOTA)
    for t in (0, 90, 180):
        for owner in (rollout, batch):
            story.pod(t, owner, "n2")
            story.event(t + 1, owner, "FailedCreate", f"Error creating: {QUOTA}")
    lake = story.watched(tmp_path, 600)

    assert [each.severity for each in lake.detect(at=at(250))] == ["info", "info"]
    assert [each.severity for each in lake.detect()] == ["warning", "warning"]


def test_one_look_warns_at_once_of_a_rollout_that_a_quota_keeps_from_beginning(tmp_path, story):
    for name, wanted in (("stuck", 1), ("makes-room", 2)):
        story.create(-HOUR, manifests.deployment(name, wanted))
        story.pod(-HOUR, story.replica_set(-HOUR, name, revision="5d8f6b7c9"), "n1")
        refuse(story, 0, story.replica_set(0, name), QUOTA)
    lake = story.listed(tmp_path, 10)
    lake._is_temporary = True

    found = by_name(lake.detect(), "rejected_create")

    assert {name: each.severity for name, each in found.items()} == {"stuck": "warning"}


def test_a_rollout_with_no_room_in_its_quota_is_a_warning_unless_some_is_being_made(tmp_path, story):
    def refused_midway(namespace, used="2", available=1):
        story._namespace = namespace
        usage = {"hard": {"pods": "2"}, "used": {"pods": used}}
        story.create(-HOUR, manifests.manifest("ResourceQuota", "q", spec={"hard": usage["hard"]}, status=usage))
        story.create(-HOUR, manifests.deployment("web", 2))
        story.pod(-HOUR, story.replica_set(-HOUR, "web", revision="5d8f6b7c9"), "n1")
        new = story.replica_set(0, "web", 2)
        story.pod(0, new, "n1")
        refuse(story, 1, new, QUOTA, replicas=1, availableReplicas=available)

    refused_midway("stalled")
    refused_midway("has-room", used="1")
    refused_midway("new-pod-starts", available=0)
    refused_midway("job-runs")
    story.pod(-60, story.create(-60, manifests.job("batch")), "n1")

    found = story.watched(tmp_path, 90).detect().where(detector="rejected_create")

    assert {each.namespace: each.severity for each in found} == {
        "stalled": "warning",
        "has-room": "info",
        "new-pod-starts": "info",
        "job-runs": "info",
    }


def test_a_refusal_ends_when_the_owner_is_scaled_down_to_what_it_has(tmp_path, story):
    owner = story.create(0, manifests.stateful_set("db", 2))
    story.pod(0, owner, "n1")
    story.event(1, owner, "FailedCreate", f"create Pod db-1 in StatefulSet db failed error: {QUOTA}", until=15)
    story.scale(200, owner, 1)
    lake = story.watched(tmp_path, 300)

    assert alarms(lake.detect(at=at(199))) == [("rejected_create", "db", "quota_exceeded")]
    assert alarms(lake.detect()) == []


def test_a_cron_job_whose_jobs_are_forbidden_is_reported_and_a_repeated_create_is_not(tmp_path, story):
    forbidden = QUOTA.replace("pods ", "jobs.batch ").replace("pods=", "count/jobs.batch=")
    story.event(0, ("CronJob", "held"), "FailedCreate", f"Error creating job: {forbidden}", until=120)
    story.event(0, ("CronJob", "raced"), "FailedCreate", 'Error creating job: jobs.batch "j" already exists', until=120)

    [found] = story.watched(tmp_path, 130).detect()

    assert (found.subject.name, found.cause, "the Job" in found.summary) == ("held", "quota_exceeded", True)


def test_a_task_runs_refusal_names_the_step_and_both_quantities_even_in_old_wording(tmp_path, story):
    tight = {"requests": {"memory": "256Mi"}, "limits": {"memory": "128Mi"}}
    steps = [{"name": "clone"}, {"name": "build", "computeResources": tight}]
    run = story.create(0, manifests.manifest("TaskRun", "build", spec={"taskSpec": {"steps": steps}}))
    message = 'Invalid value: "256Mi": must be less than or equal to memory limit'
    story.event(
        1,
        run,
        "Failed",
        f'Invalid TaskSpec: Pod "build-pod" is invalid: spec.containers[1].resources.requests: {message}',
    )
    held = story.create(0, manifests.manifest("TaskRun", "held"))
    story.event(1, held, "ExceededResourceQuota", f"TaskRun Pod exceeded available resources: {QUOTA}")
    story.event(1, ("TaskRun", "broken"), "Failed", '"step-test" exited with code 1')

    found = by_name(story.watched(tmp_path, 120).detect(), "rejected_create")

    assert {name: each.cause for name, each in found.items()} == {
        "build": "request_above_limit",
        "held": "quota_exceeded",
    }
    assert all(fact in found["build"].summary for fact in ("step-build", "memory", "256Mi", "128Mi"))


def crash(story, pod, times, reason="Error", code=1, recovers=False):
    for restarts, t in enumerate(times, start=1):
        last = {"exitCode": code, "reason": reason, "startedAt": stamp(t - 2), "finishedAt": stamp(t)}
        state = {"running": {"startedAt": stamp(t)}} if recovers else {"waiting": {"reason": "CrashLoopBackOff"}}
        story.container(t, pod, state, restarts=restarts, last=last)
    return last


def test_containers_that_stay_broken_are_reported_and_those_that_stumble_are_not(tmp_path, story):
    story.nodes(1)

    def placed(name, runs=False, t=0):
        return story.pod(t, story.replica_set(t, name), "n1", runs=runs)

    story.container(5, placed("image_pull"), {"waiting": {"reason": "ImagePullBackOff"}})
    story.container(5, placed("config_error"), {"waiting": {"reason": "CreateContainerConfigError"}})
    crash(story, placed("crash_loop", runs=True), [5, 20, 45, 90, 175, 340, 640])
    crash(story, placed("oom_killed", runs=True), [5, 20, 45, 90, 175, 340, 640], "OOMKilled", 137)
    unmounted = placed("mount_failed")
    story.container(1, unmounted, {"waiting": {"reason": "ContainerCreating"}})
    story.event(2, unmounted, "FailedMount", 'secret "tls" not found', until=800, count=9)
    no_address = placed("sandbox_failed")
    story.container(1, no_address, {"waiting": {"reason": "ContainerCreating"}})
    story.event(2, no_address, "FailedCreatePodSandBox", "failed to assign an IP address", until=800, count=60)
    slow = placed("pulls-a-large-image")
    story.container(1, slow, {"waiting": {"reason": "ContainerCreating"}})
    story.event(2, slow, "FailedCreatePodSandBox", "failed to assign an IP address")
    story.event(15, slow, "Pulling", 'Pulling image "large"')
    story.container(5, placed("unsigned"), {"waiting": {"reason": "SignatureValidationFailed"}})

    retried = placed("pulled-at-last")
    story.container(5, retried, {"waiting": {"reason": "ErrImagePull"}})
    story.event(6, retried, "FailedMount", "timed out")
    story.container(25, retried, {"running": {"startedAt": stamp(25)}})
    patient = placed("waited-for-its-database", runs=True)
    last = crash(story, patient, [5, 20, 45, 90])
    story.container(130, patient, {"running": {"startedAt": stamp(130)}}, restarts=4, last=last)
    crash(
        story,
        placed("restarts-now-and-then", runs=True, t=-11 * HOUR),
        [-9 * HOUR, -6 * HOUR, -3 * HOUR, 850],
        recovers=True,
    )
    crash(story, placed("one-oom", runs=True), [850], "OOMKilled", 137, recovers=True)

    for lake in (story.watched(tmp_path / "watched", 900), story.listed(tmp_path / "listed", 900)):
        causes = ["image_pull", "config_error", "crash_loop", "oom_killed", "mount_failed", "sandbox_failed"]
        expected = [("container_failure", cause, cause) for cause in causes]
        expected.append(("container_failure", "unsigned", "image_pull"))
        assert sorted(alarms(lake.detect())) == sorted(expected)


def test_a_container_that_has_recovered_raises_no_alarm_while_its_last_crash_is_recent(tmp_path, story):
    story.nodes(1)
    pod = story.pod(0, story.replica_set(0, "web"), "n1")
    last = crash(story, pod, [5, 20, 45])
    story.container(50, pod, {"running": {"startedAt": stamp(50)}}, restarts=3, last=last)

    assert alarms(story.watched(tmp_path, 200).detect()) == []


def test_a_job_whose_every_attempt_runs_out_of_memory_is_an_alarm(tmp_path, story):
    job = story.create(0, manifests.job("hungry"))
    for t in (0, 150, 350):
        killed = {"exitCode": 137, "reason": "OOMKilled", "startedAt": stamp(t), "finishedAt": stamp(t + 100)}
        pod = story.pod(t, job, "n1")
        pod["status"] |= {"phase": "Failed", "containerStatuses": [{"name": "main", "state": {"terminated": killed}}]}
        story.put(t + 100, pod)
    lake = story.watched(tmp_path, 500)

    assert alarms(lake.detect(at=at(300))) == []
    assert alarms(lake.detect()) == [("container_failure", "hungry", "oom_killed")]


def test_only_an_unplanned_outage_that_lasts_is_an_alarm(tmp_path, story):
    dead, blip, upgraded, recovered, flapping, _ = story.nodes(6)
    story.pod(-60, story.replica_set(-60, "web"), "n1")
    story.cordon(-60, upgraded)
    for node in (dead, blip, upgraded, recovered):
        story.node_down(0, node)
    story.node_up(20, blip)
    story.node_up(400, recovered)
    for t in (0, 100, 200):
        story.node_down(t, flapping)
        story.node_up(t + 20, flapping)
    booting = story.node("booting", t=500)
    booting["status"]["conditions"][0]["status"] = "False"
    story.frames.pop()
    story.put(500, booting)

    found = by_name(story.watched(tmp_path, 700).detect(), "node_failure")

    assert {name: (each.severity, each.ended_at) for name, each in found.items()} == {
        "n1": ("critical", None),
        "n2": ("info", at(20)),
        "n3": ("info", None),
        "n4": ("warning", at(400)),
        "n5": ("warning", at(220)),
    }
    assert "shop/web" in found["n1"].summary
