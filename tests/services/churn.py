"""Creates, changes and deletes pods in the background, and notes each version that the API server confirms."""

import itertools
import random
import threading
from contextlib import suppress

from kubewake.model.times import now
from tests.harness.api import UNREACHABLE, ApiError
from tests.watch.watching import idle_pod


class Churn:
    def __init__(self, api, namespace, *, seed, steps_per_second=20, alive=25):
        self._api, self._namespace, self._random = api, namespace, random.Random(seed)
        self._pause, self._most_alive = 1 / steps_per_second, alive
        self._names, self._alive = (f"pod-{number}" for number in itertools.count()), []
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run)
        self.versions = {}  # (uid, resourceVersion): when it was asked for, and when confirmed
        self.unanswered = set()  # names of pods that may or may not have been created

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(self._pause):
            with suppress(ApiError, *UNREACHABLE):  # the API server is restarting
                self._step()

    def _step(self):
        asked_at, roll = now(), self._random.random()
        if roll > len(self._alive) / self._most_alive / 1.5:
            self.unanswered.add(name := next(self._names))
            pod = self._api.create(idle_pod(name), self._namespace)
            self.unanswered.remove(name)
            self._alive.append(name)
        else:
            # Mostly a young one, so that many pods live for less than a second.
            name = self._alive[-1 if self._random.random() < 0.5 else self._random.randrange(len(self._alive))]
            if self._random.random() < 0.7:
                self._api.delete("Pod", name, self._namespace)
                self._alive.remove(name)
                return
            pod = self._api.patch("Pod", name, self._namespace, {"metadata": {"labels": {"roll": f"{roll:.9f}"}}})
        self.versions[pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]] = (asked_at, now())
