"""Injects faults into `watch`, Kafka and `consume` while pods churn, then holds the lake against the audit log."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import psutil

from kubewake.model.times import now
from tests.harness import Broker, ControlPlane, kubewake, start_kubewake, wait_for
from tests.services.churn import Churn
from tests.services.helpers import Probes, column, gaps, rows, wait_until_current
from tests.watch.proxy import Proxy

UPSTREAM = ("kill_watcher", "restart_api_server", "expire_versions", "freeze_connections", "run_second_watcher")
DOWNSTREAM = ("kill_consumer", "kill_compactor", "add_and_remove_consumer")
FAULTS = (*UPSTREAM, *DOWNSTREAM, "restart_broker")
PATIENCE = 180


@dataclass
class Verdict:
    faults: Counter
    pods: int
    versions: int
    pods_missed_inside_gaps: int
    deletes_inferred: int
    pod_gaps: int
    gap_seconds: float
    wrong: dict = field(default_factory=dict)  # empty when all is well


class Pipeline:
    """Each fault is a method, which returns once the fault is over."""

    def __init__(self, stack, folder, seed):
        self._stack, self._folder, self._random = stack, folder, random.Random(seed)
        self.lake, self._outage_was_noticed = folder / "lake", False
        self.expiries, self.guest_pids = [], []
        self.broker = stack.enter_context(Broker())
        self.plane = stack.enter_context(ControlPlane(scheduler=False, controllers=False, audit=True))
        self.proxy = stack.enter_context(Proxy(self.plane.port))
        self.namespace = self.plane.namespace()
        self.probes, self.consumer_probes = Probes(), Probes()
        self.watcher = self._watcher("watcher", self.plane.write_kubeconfig(server=self.proxy.url), self.probes)
        self.consumer = self._consumer("consumer", self.consumer_probes)
        wait_until_current(self.lake, self.watcher, self.consumer, timeout=PATIENCE)

    def _start(self, name, *arguments):
        return self._stack.enter_context(start_kubewake(*arguments, log=self._folder / f"{name}.log"))

    def _watcher(self, name, kubeconfig, probes):
        cluster = ("--kubeconfig", kubeconfig, "--state", self._folder / name, "--heartbeat", "3s")
        return self._start(name, "watch", "--kafka", self.broker.address, *cluster, *probes.flags)

    def _consumer(self, name, probes):
        return self._start(name, "consume", "--kafka", self.broker.address, "--lake", self.lake, *probes.flags)

    def _linger(self, most=1.0):
        time.sleep(self._random.uniform(0, most))  # not a wait: it varies the moment at which a fault strikes

    def inject(self, faults):
        for fault in faults:
            self._linger()
            getattr(self, fault)()
            if fault not in DOWNSTREAM:
                self.probes.wait_until_ready(self.watcher, PATIENCE)

    def kill_watcher(self):
        self.watcher.kill()
        self.watcher.start()

    def kill_consumer(self):
        self.consumer_probes.wait_until_ready(self.consumer, PATIENCE)
        self._linger(2)
        self.consumer.kill()
        self.consumer.start()

    def kill_compactor(self):
        compactor = self._start("compactor", "compact", "--lake", self.lake)

        def at_work():
            with suppress(psutil.Error):
                return any(file.path.endswith(".tmp") for file in psutil.Process(compactor.pid).open_files())

        wait_for(lambda: at_work() or not compactor.running, "the compactor to write", PATIENCE, interval=0.005)
        self._linger(0.05)
        compactor.kill()

    def restart_broker(self):
        self.consumer_probes.wait_until_ready(self.consumer, PATIENCE)
        self.broker.stop() if self._random.random() < 0.5 else self.broker.kill()
        if not self._outage_was_noticed:  # once: most outages should be too short for the clients to give up
            self.probes.wait_for_complaint(self.watcher, "kafka: cannot use Kafka")
            self.consumer_probes.wait_for_complaint(self.consumer, "kafka: cannot use Kafka")
            self._outage_was_noticed = True
        self.broker.start()

    def restart_api_server(self):
        """Its watch cache starts empty, so this expires the history too."""
        began = now()
        self.plane.restart_api_server(graceful=self._random.random() < 0.5)
        self.expiries.append((began, now()))
        self._wait_for_watcher()

    def expire_versions(self):
        self.proxy.refusing = True
        self.proxy.cut()
        self.probes.wait_for_complaint(self.watcher, "api_server: cannot reach")
        began = now()
        self.plane.expire_resource_versions()
        self.expiries.append((began, now()))
        self.proxy.refusing = False
        self._wait_for_watcher()

    def freeze_connections(self):
        self.proxy.freeze()
        self._wait_for_watcher()

    def _wait_for_watcher(self):
        began = time.monotonic()

        def caught_up():
            return 0 < self.probes.metric("kubewake_watch_lag_seconds", kind="Pod") < time.monotonic() - began - 0.5

        wait_for(caught_up, "the watcher to catch up", PATIENCE, interval=0.2, alive=[self.watcher])

    def add_and_remove_consumer(self):
        guest = self._consumer("guest-consumer", probes := Probes())
        probes.wait_until_ready(guest, PATIENCE)
        self._linger(2)
        assert guest.stop(PATIENCE) == 0, guest.tail()

    def run_second_watcher(self):
        """It keeps its positions, so from its second turn on it resumes or reports a gap of its own."""
        guest = self._watcher("guest-watcher", self.plane.kubeconfig, probes := Probes())
        self.guest_pids.append(guest.pid)
        probes.wait_until_ready(guest, PATIENCE)
        self._linger(2)
        assert guest.stop(PATIENCE) == 0, guest.tail()


def run_faults(folder, *, seed, count, on_round=lambda so_far: True):
    """Each round has every kind of fault once, in a seeded order. `on_round` may end the run by returning False.

    Faults on the two sides of the broker overlap. Its own restart comes alone, since no service starts without it.
    """
    order, injected = random.Random(seed), Counter()
    with ExitStack() as stack, ThreadPoolExecutor(2) as sides:
        pipeline = Pipeline(stack, folder, seed)
        with Churn(pipeline.plane.api, pipeline.namespace, seed=seed) as churn:
            while injected.total() < count and on_round(injected.total()):
                list(sides.map(pipeline.inject, [order.sample(side, len(side)) for side in (UPSTREAM, DOWNSTREAM)]))
                pipeline.inject(["restart_broker"])
                injected.update(FAULTS)
        wait_until_current(pipeline.lake, pipeline.watcher, pipeline.consumer, timeout=PATIENCE)
        assert (pipeline.watcher.stop(PATIENCE), pipeline.consumer.stop(PATIENCE)) == (0, 0)
        kubewake("compact", "--lake", pipeline.lake, timeout=PATIENCE)
        return judge(pipeline, churn, injected)


def judge(pipeline, churn, faults):
    lake, plane = pipeline.lake, pipeline.plane
    audited, alive = plane.audited_pods("create"), {pod["metadata"]["uid"] for pod in plane.api.list("Pod")}
    pods = rows(lake, "select uid, name, removed_at, removal_inferred from pods")
    versions = Counter(tuple(row.values()) for row in rows(lake, "select uid, resource_version from pod_versions"))
    live_versions = Counter(column(lake, "select uid || resource_version from pod_versions where not deleted"))
    stored, all_gaps = Counter(pod["uid"] for pod in pods), gaps(lake)
    # The second watcher is off most of the time. Its gaps are true, but would excuse almost any loss.
    excuses = [gap for gap in all_gaps if not any(f"-{pid}-" in gap["source"] for pid in pipeline.guest_pids)]
    pod_gaps = [gap for gap in excuses if gap["kind"] in ("Pod", None)]

    def in_gap(earliest, latest):
        return any(gap["since"] <= latest and earliest <= gap["until"] for gap in pod_gaps)

    def created_in_gap(metadata):
        second = datetime.fromisoformat(metadata["creationTimestamp"])
        return in_gap(second, second + timedelta(seconds=1))

    def follows_an_expiry(gap):
        return any(gap["since"] <= ended and began <= gap["until"] for began, ended in pipeline.expiries)

    missing = {uid: metadata for uid, metadata in audited.items() if uid not in stored}
    # A killed API server may have created a pod, and even confirmed it, without logging it.
    known = {*audited, *(uid for uid, _ in churn.versions)}
    wrong = {
        "lost pods": [each["name"] for uid, each in missing.items() if uid in alive or not created_in_gap(each)],
        "lost versions": [key for key, when in churn.versions.items() if key not in versions and not in_gap(*when)],
        "doubled": [key for counts in (stored, live_versions) for key, times in counts.items() if times > 1],
        "invented": [pod["name"] for pod in pods if pod["uid"] not in known and pod["name"] not in churn.unanswered],
        "wrongly alive or deleted": [pod["name"] for pod in pods if (pod["uid"] in alive) == bool(pod["removed_at"])],
        "needless gaps": [gap for gap in all_gaps if gap["kind"] in ("Event", None) or not follows_an_expiry(gap)],
    }
    return Verdict(
        faults=faults,
        pods=len(audited),
        versions=len(churn.versions),
        pods_missed_inside_gaps=len(missing) - len(wrong["lost pods"]),
        deletes_inferred=sum(pod["removal_inferred"] for pod in pods),
        pod_gaps=len(pod_gaps),
        gap_seconds=round(sum((gap["until"] - gap["since"]).total_seconds() for gap in pod_gaps), 1),
        wrong={what: found for what, found in wrong.items() if found},
    )
