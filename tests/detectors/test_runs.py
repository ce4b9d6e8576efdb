"""Jobs, CronJobs and Tekton's runs: what fails, what only looks like it, and one finding for each problem."""

import pytest

import kubewake
from kubewake.analytics.engine.stored import store_findings
from kubewake.lake.store import open_store
from kubewake.testing import manifests
from tests.story import HOUR, Story, stamp

END = 900
BACKOFF = ("BackoffLimitExceeded", "Job has reached the specified backoff limit")
DEADLINE = ("DeadlineExceeded", "Job was active longer than specified deadline")
POLICY = "Container main for pod shop/p failed with exit code 42 matching FailJob rule at index 0"
ABOVE_LIMIT = "[User error] invalid request resource value: 1Gi must be less or equal to limit 512Mi"
TWO_CLAIMS = "[User error] more than one PersistentVolumeClaim is bound"
NO_TASK = 'Couldn\'t retrieve Task "scan": tasks.tekton.dev "scan" not found'
NO_IMAGE = (
    'the step "lint" in TaskRun "r" failed to pull the image "". The pod errored with the message: "Back-off pulling '
    'image "images.example/timeout:9": ErrImagePull: rpc error: code = NotFound desc = '
    'images.example/timeout:9: not found."'
)
QUOTA = 'pods "p" is forbidden: exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2'
TIMED_OUT = 'TaskRun "r" was cancelled. TaskRun cancelled as the PipelineRun it belongs to has timed out.'
CANCELLED = 'TaskRun "r" was cancelled. TaskRun cancelled as the PipelineRun it belongs to has been cancelled.'


def conclude(story, t, run, condition, status, reason="", message="", **fields):
    verdict = {"type": condition, "status": status, "reason": reason, "message": message}
    run["status"] = {"conditions": [verdict | {"lastTransitionTime": stamp(t)}], **fields}
    return story.put(t, run)


def job(story, t, name, owner=None, pod=None, **spec):
    spec["template"] = manifests.template(name, **pod or {})
    return story.create(t, manifests.manifest("batch/v1", "Job", name, owner=owner, spec=spec))


def cron_job(story, name, outcomes, *, every=60, takes=10, **spec):
    """Makes a Job at each due time. An outcome is True for success, False for failure and None for a run that hangs."""
    spec = {"schedule": f"*/{every // 60} * * * *"} | spec
    cron = story.create(-1, manifests.manifest("batch/v1", "CronJob", name, spec=spec, status={}))
    for index, succeeds in enumerate(outcomes):
        t = index * every
        run = job(story, t, f"{name}-{index}", cron)
        cron["status"] |= {"lastScheduleTime": stamp(t)}
        if succeeds is None:
            cron["status"]["active"] = [{"name": run["metadata"]["name"]}]
        elif t + takes < END:
            conclude(story, t + takes, run, *(("Complete", "True") if succeeds else ("Failed", "True", *BACKOFF)))
        story.put(t, cron)


def task_run(story, t, name, pipeline=None, **spec):
    labels = {"tekton.dev/pipeline": pipeline or name, "tekton.dev/pipelineTask": "build"}
    owner = story.create(t, manifests.manifest("tekton.dev/v1", "PipelineRun", name, labels=labels))
    run = manifests.manifest("tekton.dev/v1", "TaskRun", f"{name}-build", labels=labels, owner=owner, spec=spec)
    return story.create(t, run)


def fail_task(story, t, run, reason, message, **status):
    conclude(story, t, run, "Succeeded", "False", reason, message, completionTime=stamp(t), **status)


def add_jobs(story):
    exits = job(story, 0, "exits", backoffLimit=0)
    story.finish(20, story.pod(0, exits, "n1"), 3)
    conclude(story, 21, exits, "Failed", "True", *BACKOFF)
    evicted = job(story, 0, "evicted", backoffLimit=0)
    story.fail(20, story.pod(0, evicted, "n1"), "Evicted", "The node was low on resource: memory.")
    conclude(story, 21, evicted, "Failed", "True", *BACKOFF)
    conclude(story, 120, job(story, 0, "slow", activeDeadlineSeconds=120), "FailureTarget", "True", *DEADLINE)
    conclude(story, 20, job(story, 0, "policy"), "Failed", "True", "PodFailurePolicy", POLICY)
    conclude(story, 20, job(story, 0, "indexed"), "Failed", "True", "FailedIndexes", "Job has failed indexes")
    retried = job(story, 0, "retried")
    story.finish(10, story.pod(0, retried, "n1"), 1)
    conclude(story, 40, retried, "Complete", "True")
    unplaced = job(story, 0, "unplaced", pod={"nodeSelector": {"disk": "ssd"}}, activeDeadlineSeconds=200)
    pod = story.pod(0, unplaced)
    story.refuse(0, pod, "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.")
    story.delete(200, pod)
    conclude(story, 200, unplaced, "Failed", "True", *DEADLINE)

    cron_job(story, "failing", [True, False, False, False], every=240)
    cron_job(story, "stumbled", [True, False, True, True], every=240)
    cron_job(story, "piling", [True, None, None, None], every=240)
    cron_job(story, "overlapping", [True] * 15, takes=200)
    cron_job(story, "blocked", [True, None], concurrencyPolicy="Forbid")
    cron_job(story, "overdue", [True])
    cron_job(story, "suspended", [True, False], suspend=True)
    cron_job(story, "yearly", [], schedule="@yearly")


def add_tekton_runs(story):
    steps = [{"name": "fetch"}, {"name": "pack", "computeResources": {"requests": {"memory": "1024Mi"}}}]
    task = {"steps": steps, "stepTemplate": {"computeResources": {"limits": {"memory": "512Mi"}}}}
    fail_task(story, 1, task_run(story, 0, "greedy"), "TaskRunValidationFailed", ABOVE_LIMIT, taskSpec=task)
    fail_task(story, 1, task_run(story, 0, "claims"), "TaskRunValidationFailed", TWO_CLAIMS)
    fail_task(story, 1, task_run(story, 0, "no-task"), "TaskRunResolutionFailed", NO_TASK)
    for index in range(3):
        run = task_run(story, index * 100, f"pull-{index}")
        fail_task(story, index * 100 + 20, run, "TaskRunImagePullFailed", NO_IMAGE)
    for name, reason in (("killed", "OOMKilled"), ("tested", "Error")):
        states = [{"name": "pack", "terminated": {"exitCode": 137, "reason": reason}}]
        message = '"step-pack" exited with code 137'
        fail_task(story, 30, task_run(story, 0, name), "Failed", message, steps=states, taskSpec=task)
    fail_task(story, 30, task_run(story, 0, "cancelled"), "TaskRunCancelled", CANCELLED)
    waited = task_run(story, 0, "waited", podTemplate={"nodeSelector": {"disk": "ssd"}})
    fail_task(story, 300, waited, "TaskRunCancelled", TIMED_OUT, podName="waited-pod", taskSpec=task)
    ran = [{"name": "pack", "terminated": {"exitCode": 1, "reason": "TaskRunCancelled"}}]
    fail_task(story, 300, task_run(story, 0, "hung"), "TaskRunCancelled", TIMED_OUT, steps=ran, taskSpec=task)
    conclude(story, 1, task_run(story, 0, "held"), "Succeeded", "Unknown", "ExceededResourceQuota", QUOTA)
    fail_task(story, 1, task_run(story, 0, "mended-1", "mended"), "TaskRunValidationFailed", TWO_CLAIMS)
    conclude(story, 200, task_run(story, 100, "mended-2", "mended"), "Succeeded", "True")


def add_waiting_runs(story):
    for index, name in enumerate(["docs", "site"]):
        pod = manifests.pod(f"{name}-pod", labels={"tekton.dev/pipelineRun": name}, claims=["gone"])
        story.refuse(
            index, story.add_pod(index, pod), '0/2 nodes are available: persistentvolumeclaim "gone" not found.'
        )
    assistant = "affinity-assistant-0123456789"
    story.event(0, ("StatefulSet", assistant), "FailedCreate", QUOTA, until=END - 10, count=9)
    beside = {"labelSelector": {"matchLabels": {"app.kubernetes.io/instance": assistant}}}
    terms = {"requiredDuringSchedulingIgnoredDuringExecution": [beside | {"topologyKey": manifests.HOSTNAME}]}
    pod = manifests.pod("alone-pod", labels={"tekton.dev/pipelineRun": "alone"}, affinity={"podAffinity": terms})
    story.refuse(1, story.add_pod(1, pod), "0/2 nodes are available: 2 node(s) didn't match pod affinity rules.")


@pytest.fixture(scope="module", params=["watched", "listed"])
def lake(request, tmp_path_factory):
    story = Story()
    story.nodes(2)
    for add in (add_jobs, add_tekton_runs, add_waiting_runs):
        add(story)
    return getattr(story, request.param)(tmp_path_factory.mktemp("runs"), END)


@pytest.fixture(scope="module")
def alarms(lake):
    found = [each for each in lake.detect() if each.severity != "info"]
    assert len({each.subject.name for each in found}) == len(found)
    return {each.subject.name: each for each in found}


def test_each_problem_is_one_finding_and_no_look_alike_is_any(alarms):
    assert {name: each.cause for name, each in alarms.items() if name != "unplaced"} == {
        "exits": "backoff_limit",
        "evicted": "evicted",
        "slow": "deadline_exceeded",
        "policy": "pod_failure_policy",
        "indexed": "failed_indexes",
        "failing": "backoff_limit",
        "piling": "runs_pile_up",
        "blocked": "blocked_by_earlier_run",
        "overdue": "missed_schedule",
        "greedy": "request_above_limit",
        "claims": "several_claims",
        "no-task": "task_missing",
        "pull-0": "image_pull",
        "killed": "oom_killed",
        "waited": "timed_out_pending",
        "held": "quota_wait",
        "mended-1": "several_claims",
        "docs": "missing_pvc",
        "affinity-assistant-0123456789": "quota_exceeded",
    }
    assert [name for name, each in alarms.items() if each.ended_at] == ["mended-1"]


def test_summaries_give_the_facts_that_the_messages_leave_out(alarms):
    facts = {
        "exits": "container main exited with code 3",
        "slow": "activeDeadlineSeconds of 120 (2m)",
        "unplaced": "activeDeadlineSeconds of 200",
        "failing": "3 runs in a row failed",
        "piling": "3 Jobs are active at once",
        "greedy": "step pack requests 1Gi of memory, above its limit of 512Mi, which comes from the stepTemplate",
        "pull-0": "images.example/timeout:9: the registry has no such image or tag",
        "killed": "step pack was OOM-killed at its memory limit of 512Mi",
        "waited": "disk=ssd",
        "docs": "2 runs have this problem: docs and site",
        "affinity-assistant-0123456789": "assistant of alone",
    }
    assert {name: alarms[name].summary for name, fact in facts.items() if fact not in alarms[name].summary} == {}


def test_explain_takes_a_run(lake):
    expected = {"greedy": "request_above_limit", "tested-build": "step_failed", "failing": "backoff_limit"}
    assert {name: lake.explain(f"shop/{name}").cause for name in expected} == expected


def test_pipeline_waits_counts_a_task_that_a_quota_leaves_without_a_pod(lake):
    waits = lake.query("pipeline_waits").select("pipeline", "pods", "waiting_for_quota")
    assert waits.rows() == [("held", 0, 1)]


def test_a_failure_in_unknown_wording_is_quoted_as_info(tmp_path, story):
    fail_task(story, 5, task_run(story, 0, "odd"), "Failed", "init container failed")

    [found] = story.watched(tmp_path, 60).detect()

    assert (found.cause, found.severity, "init container failed" in found.summary) == ("unknown", "info", True)


def test_a_finding_keeps_its_id_as_more_runs_fail_alike(tmp_path, story):
    for index in range(2):
        run = task_run(story, index * 100, f"pull-{index}")
        fail_task(story, index * 100 + 20, run, "TaskRunImagePullFailed", NO_IMAGE)
    lake = story.watched(tmp_path, 2 * HOUR)

    [early], [late] = lake.detect(at=story.at(60)), lake.detect()

    assert (early.id, early.ended_at) == (late.id, None)
    assert (late.evidence["runs"], late.ended_at) == (2, story.at(120 + HOUR))


def test_a_stored_finding_keeps_its_id_when_its_first_run_is_out_of_view(tmp_path, story):
    for index in range(2):
        run = task_run(story, index * 3000, f"pull-{index}")
        fail_task(story, index * 3000 + 20, run, "TaskRunImagePullFailed", NO_IMAGE)
    lake = story.watched(tmp_path, 5000)
    [stored] = lake.detect(at=story.at(3100))
    store_findings(open_store(lake.path), [stored], story.at(3100))

    [late] = lake.detect(since=story.at(4000))

    assert (late.id, late.key, late.started_at, late.ended_at) == (stored.id, stored.key, story.at(20), None)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (BACKOFF[1], "backoff_limit"),
        (DEADLINE[1], "deadline_exceeded"),
        (POLICY, "pod_failure_policy"),
        ("Cannot determine if job needs to be started: too many missed start times", "missed_schedule"),
        (ABOVE_LIMIT, "request_above_limit"),
        (TWO_CLAIMS, "several_claims"),
        (NO_TASK, "task_missing"),
        (NO_IMAGE, "image_pull"),
        (TIMED_OUT, "timed_out"),
        (CANCELLED, "cancelled"),
    ],
)
def test_a_runs_message_is_explained_alone(message, cause):
    answer = kubewake.explain_text(message)
    assert (answer.type, answer.causes) == ("run", [cause])
