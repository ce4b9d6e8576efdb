import json
import os
import shutil
import threading
from datetime import timedelta

import pytest

from kubewake.analytics.alerts.sinks import parse_sinks
from kubewake.cli.app import build_app
from kubewake.lake.create import create_lake
from kubewake.lake.layout import files_between
from kubewake.model.errors import InputError
from kubewake.model.times import now
from tests import story
from tests.alerts.helpers import Alertmanager, Feed, Receiver
from tests.harness import ControlPlane, Kubelet, manifests, wait_for
from tests.harness.cli import kubewake
from tests.services.helpers import Probes, rows
from tests.watch.watching import event


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--follow", "--since", "1h"], "--follow does not take --since"),
        (["--slack", "http://127.0.0.1:1"], "--slack needs --follow"),
        (["--follow", "--interval", "0"], "--interval must lie between 1s and 1h"),
        (["--follow", "--detector", "absent.sql"], "cannot read the detector"),
        (["--follow", "--cluster", "a/b"], "cannot name a cluster"),
    ],
)
def test_bad_usage_is_refused_at_the_start(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    create_lake("lake")
    with pytest.raises(InputError, match=cause):
        build_app()(["detect", *arguments], standalone_mode=False)


@pytest.mark.parametrize(
    "source", ["hooks.test/s3cret", "ftp://a.test/s3cret", "http:///s3cret", "http://a.test:s3cret", "http://[s3cret"]
)
def test_a_bad_url_is_refused_without_being_quoted(source):
    with pytest.raises(InputError, match="--slack") as refusal:
        parse_sinks({"slack": [source]})
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("ending", ["", "/", "/api/v2/alerts"])
def test_an_alertmanager_is_named_with_or_without_its_api_path(ending):
    [sink] = parse_sinks({"alertmanager": [f"http://a.test/prefix{ending}"]})
    assert sink.url() == "http://a.test/prefix/api/v2/alerts"


def test_a_fleet_is_followed_past_a_hung_sink_a_damaged_cluster_a_kill_and_a_missing_lake(tmp_path, service):
    start = now().replace(microsecond=0) - timedelta(seconds=300)
    lake, probes, release = tmp_path / "lake", Probes(), threading.Event()
    feeds = {}
    for name in ("broken", "east", "late"):
        feeds[name] = Feed(lake, history := story.Story(name, start=start))
        node = history.nodes(2, prefix=name)[0]
        history.node_down(0, node)
        history.node_up(310, node)
    feeds["broken"].until(300)
    feeds["east"].until(300)
    damaged = lake / files_between(feeds["broken"].store, "broken", tables=["coverage"])[0].key
    intact = damaged.read_bytes()
    damaged.write_bytes(b"not parquet")

    with Receiver(lambda _: release.wait(60) and 500) as slack, Receiver() as hook:
        flags = ["--lake", lake, "--interval=1s", "--resolve-after=10s", "--slack", slack.url, *probes.flags]
        detector = service("detect", "--follow", *flags, env={"KUBEWAKE_WEBHOOK": hook.url})
        wait_for(lambda: hook.told and slack.attempts, "the first alert", alive=[detector])
        assert probes.metric("kubewake_alert_failures_total", sink="slack") == 0, "it waited for Slack to time out"
        release.set()
        probes.wait_for_complaint(detector, "status --verify")
        wait_for(lambda: probes.metric("kubewake_open_findings", cluster="east", detector="node_failure"), "metrics")
        wait_for(lambda: feeds["east"].store.files("alerts/east/webhook"), "the ledger")

        detector.kill()
        damaged.write_bytes(intact)
        feeds["east"].until(320)
        detector.start()
        wait_for(lambda: len(hook.told) == 3, "the resolve", alive=[detector])
        feeds["late"].until(300)
        wait_for(lambda: len(hook.told) == 4, "the alert of a cluster that joins", alive=[detector])
        probes.wait_until_ready(detector)
        away = lake.rename(tmp_path / "unmounted")
        probes.wait_for_complaint(detector, "there is no lake")
        shutil.copytree(away, lake, dirs_exist_ok=True, ignore=shutil.ignore_patterns("kubewake.json"))
        shutil.copy(away / "kubewake.json", lake)
        probes.wait_until_ready(detector)
        silent_since = probes.metric("kubewake_evaluated_until_timestamp_seconds", cluster="broken")
        assert detector.stop() == 0
    assert hook.told == [("firing", "east1"), ("firing", "broken1"), ("resolved", "east1"), ("firing", "late1")]
    assert silent_since == history.at(300).timestamp()
    assert "s3cret" not in detector.output()


def test_run_alerts_on_a_dead_node_and_its_storm_after_an_event_from_2099_and_stray_files(live, tmp_path, service):
    planted = "planted-marker"
    secretive = manifests.container(env=[{"name": "TOKEN", "value": planted}], args=[planted])
    runner = manifests.deployment(
        "runner",
        nodeName="edge",
        tolerations=manifests.tolerate_down_node(1),
        annotations={"example.test/token": planted},
        containers=[secretive],
    )
    with (
        ControlPlane(scheduler=False) as cluster,
        Kubelet(cluster) as kubelet,
        Receiver() as hook,
        Receiver() as slack,
        Receiver() as pager,
        Alertmanager(pager.url) as manager,
    ):
        for name in ("edge", "other"):
            kubelet.add_node(name)
        namespace, probes = cluster.namespace(), Probes()
        cluster.api.create(runner, namespace)
        (tmp_path / "slack").write_text(slack.url)
        sinks = ["--alertmanager", manager.url, "--webhook", hook.url, "--slack", tmp_path / "slack"]
        pace = ["--heartbeat=1s", "--interval=3s", "--resolve-after=2s", *probes.flags]
        lake, earlier = tmp_path / "lake", story.Story()
        earlier.nodes(1, "retired")
        earlier.listed(lake, 0)
        run = service("run", "--kubeconfig", cluster.kubeconfig, "--lake", lake, "--retain=20y", *sinks, *pace)
        probes.wait_until_ready(run)
        wait_for(lambda: rows(lake, "from pods"), "the first pod", alive=[run])
        history = rows(lake, "select uid, resource_version from node_versions")

        future = dict.fromkeys(["firstTimestamp", "lastTimestamp"], "2099-06-01T12:00:00Z")
        cluster.api.create(event("from-2099", namespace=namespace, **future), namespace)
        strays = [
            lake / "retired/.DS_Store",
            lake / "staging/notes.txt",
            next(lake.glob("pods/cluster=default/*")) / "x.parquet",
        ]
        for stray in strays:
            stray.parent.mkdir(exist_ok=True)
            stray.write_bytes(b"\xff not ours")
            os.utime(stray, (0, 0))
        wait_for(lambda: rows(lake, "from events where name = 'from-2099'"), "the Event", alive=[run])
        kubewake("compact", "--lake", lake, "--retain=20y")

        kubelet.node_down("edge")
        wait_for(lambda: hook.accepted and slack.accepted and pager.accepted, "the alert", 90, alive=[run])
        [alert] = manager.active()
        cluster.api.patch("Deployment", "runner", namespace, {"spec": {"replicas": 0}})
        kubelet.node_up("edge")
        wait_for(lambda: all(each.accepted[1:] for each in (hook, slack, pager)), "the resolve", 90, alive=[run])
        assert run.stop() == 0

    assert hook.told == [("firing", "edge"), ("resolved", "edge")]
    assert [each["cause"] for each in hook.accepted[0]["folded"]] == ["pinned_to_down_node"]
    assert [message["text"].partition(":")[0] for message in slack.accepted] == ["CRITICAL", "RESOLVED"]
    assert [page["status"] for page in pager.accepted] == ["firing", "resolved"]
    assert alert["labels"]["alertname"] == "KubewakeNodeFailure"
    assert f"storm {namespace}/Deployment/runner" in alert["annotations"]["folded"]
    ended = rows(tmp_path / "lake", "select detector from findings where ended_at is not null order by all")
    assert ended == [{"detector": "node_failure"}, {"detector": "storm"}]
    kept = rows(lake, "select uid, resource_version from node_versions")
    assert history
    assert all(version in kept for version in history)
    assert {stray.read_bytes() for stray in strays} == {b"\xff not ours"}
    everything = json.dumps([hook.accepted, slack.accepted, pager.accepted]) + run.output()
    assert planted not in everything
    assert "s3cret" not in everything
