"""`kubewake wait` for workloads and runs, on the shared control plane, as a user who may read one namespace."""

import base64
import json
import os
import re
import ssl
import subprocess
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from kubewake.service.wait import wait_for as wait_until_done
from kubewake.service.wait_follow import Grace
from kubewake.service.wait_subjects import parse_selection
from tests.harness import ROOT, ApiError, free_port, in_process, manifests, program, wait_for
from tests.harness.cli import KUBEWAKE
from tests.harness.environment import child_environment
from tests.harness.kubelet import behave
from tests.harness.manifests import manifest
from tests.harness.pod_status import now
from tests.harness.shop import BAD, GOOD, Shop

NO_GRACE = Grace(timedelta(0), timedelta(0))  # any verdict of blocked ends the wait
ONLY_FOR_AN_EDIT = Grace(timedelta(hours=1), timedelta(0))


@pytest.fixture
def shop(control_plane, kubelet):
    with Shop(control_plane, kubelet) as shop:
        yield shop


async def wait(shop, *words, selector=None, on=None, kubeconfig=None, grace=NO_GRACE):
    """`on` maps a cause to what is done when it is reported."""
    actions = dict(on or {})
    outcomes = await wait_until_done(
        parse_selection(words, selector, shop.name),
        kubeconfig=kubeconfig or shop.kubeconfig,
        context=None,
        patience=timedelta(minutes=2),
        grace=grace,
        report=lambda _, progress: actions.pop(progress.cause, lambda: None)(),
    )
    assert not actions, f"never reported; the wait ended with {outcomes}"
    return {f"{target.kind}/{target.name}": progress for target, progress in outcomes}


def add_quota(shop, **hard):
    shop.api.create(manifest("ResourceQuota", "team", spec={"hard": hard}), shop.name)
    wait_for(lambda: shop.api.get("ResourceQuota", "team", shop.name)["status"].get("used"), "the quota's usage", 60)


def test_the_example_in_the_docs_passes_a_good_release_and_fails_a_bad_one(shop, control_plane, tmp_path):
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    [step] = yaml.safe_load(re.search(r"```yaml\n(- name: Deploy\n.*?)```", pages, re.S)[1])
    path = os.pathsep.join([str(KUBEWAKE.parent), str(Path(program("kubectl")).parent), os.environ["PATH"]])
    env = child_environment(
        {"PATH": path, "HOME": tmp_path, "KUBECONFIG": control_plane.kubeconfig, "NAMESPACE": shop.name}
    )

    def release(image, flags=""):
        (tmp_path / "deploy.yaml").write_text(
            json.dumps(shop.manifest(manifests.deployment, "web", 2)).replace(f'"image": "{GOOD}', f'"image": "{image}')
        )
        script = step["run"].rstrip() + flags
        return subprocess.run(
            ["bash", "-ec", script], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=180
        )

    good = release(GOOD)
    assert good.returncode == 0, good.stderr
    assert f"ROLLED OUT  {shop.name}/Deployment/web" in good.stdout

    bad = release(BAD, " --timeout 50s")  # sooner than the usual grace period
    assert bad.returncode == 1, bad.stderr
    assert f"kubectl-client-side-apply changed image in container main from {GOOD} to {BAD}" in " ".join(
        bad.stdout.split()
    )


async def test_the_failing_pods_of_an_earlier_revision_do_not_fail_the_rollout_that_replaces_them(shop, kubelet):
    shop.deploy(manifests.deployment, "web", containers=[manifests.container(image=BAD)])
    shop.until("web", "waiting")
    # The new pod waits for a gate, so that the rollout is diagnosed while the old pod still fails.
    template = {"spec": {"containers": [{"name": "main", "image": GOOD}], "schedulingGates": [{"name": "a.example/b"}]}}
    shop.api.patch("Deployment", "web", shop.name, {"spec": {"template": template}}, strategic=True)

    def open_gate():
        [old] = shop.pods("web", "waiting")
        [new] = [pod for pod in shop.api.list("Pod", shop.name) if pod["metadata"]["name"] != old["metadata"]["name"]]
        shop.api.patch("Pod", new["metadata"]["name"], shop.name, {"spec": {"schedulingGates": None}})

    outcomes = await wait(shop, "deploy/web", on={"scheduling_gate": open_gate})

    assert outcomes["Deployment/web"].result == "rolled_out"


async def test_a_rollout_that_a_quota_refuses_fails_with_the_edit_though_it_has_no_pod(shop):
    add_quota(shop, cpu="1500m")
    shop.deploy(manifests.deployment, "web", requests={"cpu": "600m"})
    shop.until("web", "running")
    shop.edit("Deployment", "web", resources={"requests": {"cpu": "1"}})

    [progress] = (await wait(shop, selector="app=web", grace=ONLY_FOR_AN_EDIT)).values()

    assert (progress.result, progress.cause, progress.trigger.by) == ("failed", "quota_exceeded", "ci")
    assert progress.trigger.changes[0][1:] == ("600m", "1")


async def test_a_surge_that_a_job_keeps_out_of_a_quota_is_waited_for_unless_the_job_holds_too_little(shop, kubelet):
    add_quota(shop, cpu="2")
    shop.deploy(manifests.deployment, "web", requests={"cpu": "900m"}, annotations={})
    shop.deploy(manifests.job, "batch", requests={"cpu": "500m"})
    shop.until("web", "running")
    shop.until("batch", "running")
    [batch] = shop.pods("batch", "running")

    shop.edit("Deployment", "web", resources={"requests": {"cpu": "1200m"}})
    [hopeless] = (await wait(shop, "deploy/web", grace=ONLY_FOR_AN_EDIT)).values()
    shop.edit("Deployment", "web", resources={"requests": {"cpu": "1"}})
    finish = {"quota_exceeded": lambda: kubelet.finish(batch["metadata"]["name"], shop.name)}
    [queued] = (await wait(shop, "deploy/web", on=finish)).values()

    assert (hopeless.result, hopeless.cause, queued.result) == ("failed", "quota_exceeded", "rolled_out")


@pytest.fixture
def webhook(shop, control_plane):
    """Registers a webhook for the shop's pods, at a port of loopback, and returns once it turns a pod away."""

    def is_refused():
        try:
            return not shop.api.create(manifests.pod("probe"), shop.name, dryRun="All")
        except ApiError as error:
            return "policy.example.com" in error.message

    def register(port):
        authority = base64.b64encode(control_plane.certificate.read_bytes()).decode()
        hook = {
            "name": "policy.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": authority},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        shop.api.create(manifest("ValidatingWebhookConfiguration", shop.name, webhooks=[hook]))
        wait_for(is_refused, "the webhook to apply", 60)

    yield register
    shop.api.delete("ValidatingWebhookConfiguration", shop.name)


class Denier(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": False, "status": {"message": "unsigned"}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


async def test_a_webhook_that_denies_the_new_pods_fails_the_wait_with_its_words_and_the_edit(
    shop, webhook, control_plane
):
    shop.deploy(manifests.deployment, "web")
    shop.until("web", "running")
    [old] = shop.pods("web", "running")
    wait_for(lambda: now() > old["metadata"]["creationTimestamp"], "a second in which the edit is seen to be later")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(control_plane.certificate, control_plane.key)
    with HTTPServer(("127.0.0.1", 0), Denier) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            webhook(server.server_port)
            shop.edit("Deployment", "web", image=BAD)
            [progress] = (await wait(shop, "deploy/web", grace=ONLY_FOR_AN_EDIT)).values()
        finally:
            server.shutdown()

    assert (progress.result, progress.cause, progress.trigger.by) == ("failed", "webhook_denied", "ci")
    assert "unsigned" in progress.summary


async def test_a_webhook_that_does_not_answer_is_waited_for(shop, webhook):
    webhook(free_port())
    shop.deploy(manifests.deployment, "web")

    remove = {"webhook_unavailable": lambda: shop.api.delete("ValidatingWebhookConfiguration", shop.name)}
    outcomes = await wait(shop, "deploy/web", on=remove)

    assert outcomes["Deployment/web"].result == "rolled_out"


async def test_a_missing_secret_has_the_usual_grace_since_it_may_be_on_its_way(shop, kubelet):
    shop.deploy(manifests.deployment, "web", annotations=behave("config_error"))
    shop.until("web", "waiting")
    [pod] = shop.pods("web", "waiting")

    start = {"config_error": lambda: kubelet.set_state(pod["metadata"]["name"], shop.name, "running")}
    outcomes = await wait(shop, "deploy/web", on=start, grace=ONLY_FOR_AN_EDIT)

    assert outcomes["Deployment/web"].result == "rolled_out"


async def test_a_job_that_a_quota_queues_is_waited_for_even_if_it_is_deleted_as_it_completes(shop):
    add_quota(shop, pods="1")
    shop.api.create(manifests.pod("holder", nodeSelector={"pool": shop.name}), shop.name)
    shop.deploy(manifests.job, "migrate", annotations=behave("finished"), spec={"ttlSecondsAfterFinished": 0})

    outcomes = await wait(
        shop, "job", "migrate", on={"quota_exceeded": lambda: shop.api.delete("Pod", "holder", shop.name, grace=0)}
    )

    assert outcomes["Job/migrate"].result == "succeeded", outcomes


async def test_a_crash_fails_a_stateful_set_and_ends_the_wait_for_the_others(shop):
    shop.deploy(manifests.stateful_set, "db", breaks_as="crashed")
    shop.deploy(manifests.job, "backup")
    shop.until("db", "running")
    shop.edit("StatefulSet", "db", image=BAD)

    outcomes = await wait(shop, "job/backup", "sts/db")

    assert [(name, each.result, each.cause) for name, each in outcomes.items()] == [
        ("StatefulSet/db", "failed", "crash_loop"),
        ("Job/backup", None, None),
    ]


def test_a_job_that_has_failed_exits_1_with_its_cause(shop):
    shop.deploy(manifests.job, "migrate", backoff_limit=0, annotations=behave("finished", exit_code=127))

    result = json.loads(in_process("wait", "migrate", "-ojson", f"--kubeconfig={shop.kubeconfig}", status=1).stdout)

    assert (result["kind"], result["name"], result["result"]) == ("Job", "migrate", "failed")
    assert "127" in result["summary"]


async def test_a_pipeline_run_ends_with_its_condition(shop, control_plane):
    control_plane.install_tekton()
    shop.api.create(manifest("PipelineRun", "build", spec={}), shop.name)
    ended = {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}}

    outcomes = await wait(
        shop,
        "pr/build",
        on={None: lambda: shop.api.patch("PipelineRun", "build", shop.name, ended)},
        kubeconfig=control_plane.kubeconfig,
    )

    assert outcomes["PipelineRun/build"].result == "succeeded"


def test_a_mistyped_name_is_answered_without_waiting_and_a_timeout_exits_3(shop):
    shop.deploy(manifests.job, "backup")
    shop.api.create(manifests.pod("runner-1", nodeSelector={"pool": shop.name}), shop.name)

    def run(*arguments, status=2):
        return in_process("wait", *arguments, "--grace=1h", f"--kubeconfig={shop.kubeconfig}", status=status)

    assert f"did you mean {shop.name}/job/backup?" in run("job/bakcup", "--timeout=1m").stderr
    assert f"did you mean {shop.name}/runner-1?" in run("runer-1", "--timeout=1m").stderr
    assert "is no label selector" in run("-l", "a b c", "--timeout=1m").stderr
    assert run("job/backup", "--timeout=3s", status=3).stdout.startswith(f"TIMEOUT  {shop.name}/Job/backup")
