import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import urllib3
from playwright.sync_api import expect, sync_playwright

from kubewake.api import confined_worker
from tests.alerts.helpers import Alertmanager, Receiver
from tests.harness import manifests, wait_for
from tests.harness.kubelet import behave
from tests.serve.test_confined_sql import ENDLESS
from tests.services.helpers import Probes, wait_until_current

TOKEN = "s3cret-token"


def test_during_a_slow_query_a_change_is_recorded_and_its_alert_leads_to_the_finding_and_the_pod_as_it_was(
    control_plane, kubelet, namespace, chromium, service, tmp_path
):
    api, pool, probes = control_plane.api, {"pool": uuid.uuid4().hex[:8]}, Probes()
    kubelet.add_node(f"serve-{pool['pool']}", labels=pool)
    pod = {"nodeSelector": pool, "annotations": behave("image_pull", unless="web:good")}
    web = manifests.deployment(
        "web", strategy={"type": "Recreate"}, containers=[manifests.container(image="web:good")], **pod
    )
    (tmp_path / "quick.toml").write_text('[container_failure]\nmin_duration = "1s"\n')

    readers = ThreadPoolExecutor(1)
    with Receiver() as pager, Alertmanager(pager.url) as manager, sync_playwright() as playwright:
        run = service(
            *("run", "--kubeconfig", control_plane.kubeconfig, "-n", namespace, "--lake", tmp_path / "lake"),
            *("--config", tmp_path / "quick.toml", "--heartbeat=1s", "--interval=4s", "--alertmanager", manager.url),
            *("--ui", "--sql-timeout=10m", *probes.flags, f"--external-url=http://{probes.address}/kubewake"),
            env={"KUBEWAKE_TOKEN": TOKEN},
        )
        api.create(web, namespace)
        [good] = wait_for(
            lambda: [each for each in api.list("Pod", namespace) if each["status"]["phase"] == "Running"], "the pod"
        )
        probes.wait_until_ready(run)
        wait_until_current(tmp_path / "lake", run)
        # All that follows is recorded, judged, sent and shown while a reader's query runs.
        slow = readers.submit(
            urllib3.request,
            "POST",
            f"http://{probes.address}/api/v1/sql",
            json={"query": ENDLESS},
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=600,
            retries=False,
        )
        workers = psutil.Process(run.pid).children
        wait_for(lambda: any(confined_worker.__name__ in it.cmdline() for it in workers()), "the query", alive=[run])
        control_plane.kubectl("-n", namespace, "set", "image", "deployment/web", "*=web:typo")

        def link_of_alert():
            alerts = [each for page in pager.accepted for each in page["alerts"] if each["labels"]["name"] == "web"]
            return alerts and alerts[0]["generatorURL"]

        link = wait_for(link_of_alert, "the alert", 90, alive=[run])
        browser = playwright.chromium.launch(executable_path=chromium)
        page, noise = browser.new_page(), []
        page.goto(link)
        page.get_by_label("Token").fill(TOKEN)
        # From here on, since Chromium logs the login page's status 401.
        for event in ("console", "pageerror", "dialog"):
            page.on(event, noise.append)
        page.get_by_role("button", name="Log in").click()

        expect(page.get_by_role("heading", level=1)).to_contain_text("web")
        assert page.url == link
        trigger = page.locator("section", has=page.get_by_role("heading", name="Trigger"))
        expect(trigger).to_contain_text(re.compile("kubectl-set.*web:typo", re.DOTALL))
        trigger.get_by_role("link").first.click()
        expect(page.get_by_role("region", name="Differences")).to_contain_text(
            re.compile("web:good.*web:typo", re.DOTALL)
        )

        # The pod that ran before the change has been deleted.
        page.get_by_role("searchbox").fill(good["metadata"]["name"])
        page.keyboard.press("Enter")
        page.get_by_role("link", name=good["metadata"]["name"]).click()
        expect(page.get_by_role("region", name="The object as YAML")).to_contain_text("image: web:good")
        assert good["metadata"]["name"] not in [each["metadata"]["name"] for each in api.list("Pod", namespace)]

        browser.close()
        assert noise == []
        assert not slow.done()
        assert (run.stop(), slow.result().status) == (0, 503)
    assert TOKEN not in run.output()
    assert "Traceback" not in run.output()
    assert "has no cluster named" not in run.output()  # an empty lake is no error at the first start
