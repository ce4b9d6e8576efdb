"""The API requests of `wait`. They are few and small, since hundreds of runners may wait at once."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec

from kubewake.analytics.diagnosis.scheduling.autoscalers import EVENT_SELECTORS
from kubewake.analytics.diagnosis.scheduling.filters.volumes import claim_names
from kubewake.analytics.diagnosis.scheduling.state import ClusterState, Neighbour, PodContext, PodEvent
from kubewake.ingest.kube.client import Client, path_of
from kubewake.ingest.kube.replies import ApiError, decode_page
from kubewake.model.errors import ServiceError
from kubewake.model.kinds import KINDS
from kubewake.model.objects.event import Event
from kubewake.model.objects.meta import KubeObject
from kubewake.model.observation import decode_object
from kubewake.model.owners import guess_workload
from kubewake.model.selectors import REQUIRED, Object, dig, labels_of
from kubewake.model.times import now

_NODES_KEPT_SECONDS = 300  # the largest read by far, and only a blocked verdict needs it to be current
_FROM_CACHE = {"resourceVersion": "0"}  # the API server answers without asking etcd
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class Reads:
    """A forbidden read returns None and is noted in `forbidden`. Any other failure is a ServiceError."""

    def __init__(self, api: Client, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._nodes: list[Object] | None = None
        self._nodes_expire = 0.0
        self._owners: dict[tuple[str, str], Object | None] = {}
        self.forbidden: set[str] = set()

    async def one(self, kind: str, name: str) -> Object | None:
        """The object that is waited for, or None if it does not exist. A refusal is an error here."""
        try:
            return as_plain(
                decode_object(KINDS[kind], await self._api.read(path_of(KINDS[kind], self._namespace, name)))
            )
        except ApiError as error:
            # A proxy that has lost the API server may answer 404 too, and that must not pass for a deletion.
            if error.code == 404 and f'"{name}" not found' in str(error):
                return None
            raise

    async def matching(self, kind: str, selector: str, *, required: bool = False) -> list[Object] | None:
        """The objects that a label selector matches. With `required`, a refusal is an error."""
        if required:
            pages = self._api.pages(KINDS[kind], self._namespace, labelSelector=selector)
            return [as_plain(item) async for page in pages for item in page.items]
        return _all_plain(await self._list(kind, self._namespace, labelSelector=selector))

    async def owner(self, reference: Object) -> Object | None:
        """The object that an owner reference names. It is read once, however many pods it owns."""
        kind, name = reference["kind"], reference["name"]
        if (kind, name) not in self._owners:
            self._owners[kind, name] = await self.named(kind, name)
        return self._owners[kind, name]

    async def named(self, kind: str, name: str) -> Object | None:
        return (await self._get_all(kind, [name]) or {}).get(name)

    async def unfinished_pods(self, **query: str) -> list[Object] | None:
        return _all_plain(await self._list("Pod", self._namespace, fieldSelector=_UNFINISHED, **query))

    async def state(self, pod: Object, *, current: bool) -> ClusterState:
        """The cluster state that the pod's diagnosis needs. With `current`, no cache is used, ours or the server's."""
        source = {} if current else _FROM_CACHE
        if current or self._nodes is None or time.monotonic() > self._nodes_expire:
            self._nodes = _all_plain(await self._list("Node", None, **source))
            self._nodes_expire = time.monotonic() + _NODES_KEPT_SECONDS
        # Other pods are read only for pod affinity: a missing target is the only block that they can prove.
        others = None
        if dig(pod, "spec", "affinity", "podAffinity", REQUIRED):
            others = await self.unfinished_pods(**source)
        claims = await self._get_all("PersistentVolumeClaim", list(claim_names(pod)))
        bound = [name for claim in (claims or {}).values() if (name := dig(claim, "spec", "volumeName"))]
        return ClusterState(
            now(),
            self._nodes,
            None if others is None else [Neighbour.of(each) for each in others],
            None if claims is None else {(self._namespace, name): claim for name, claim in claims.items()},
            await self._get_all("PersistentVolume", bound),
            all_namespaces=False,
            complete_namespaces=frozenset([self._namespace]),
        )

    async def context(self, pod: Object, state: ClusterState) -> PodContext:
        unbound = [claim for claim in (state.claims or {}).values() if dig(claim, "status", "phase") == "Pending"]
        run = labels_of(pod).get("tekton.dev/pipelineRun")
        runs = await self._get_all("PipelineRun", [run]) if run and state.pods is not None else None
        return PodContext(workload_of(pod), await self.events(pod, *unbound), (runs or {}).get(run or ""))

    async def events(self, *subjects: Object) -> list[PodEvent]:
        events: list[KubeObject] = []
        for subject in subjects:
            selector = f"involvedObject.uid={subject['metadata']['uid']}"
            events += await self._list("Event", self._namespace, fieldSelector=selector) or ()
        return sorted((_pod_event(each) for each in events if isinstance(each, Event)), key=lambda each: each.last_at)

    async def autoscaler_seen(self) -> bool | None:
        """Whether an autoscaler has written an Event in the cluster or, if that is all we may read, the namespace."""
        kind = KINDS["Event"]
        for namespace in (None, self._namespace):
            try:
                for selector in EVENT_SELECTORS:
                    query: dict[str, str | int] = {"fieldSelector": selector, "limit": 1}
                    if decode_page(kind, await self._api.read(path_of(kind, namespace), query)).items:
                        return True
            except ApiError as error:
                if error.code != 403:
                    raise
            else:
                return False
        return None

    async def _list(self, kind: str, namespace: str | None, **query: str) -> list[KubeObject] | None:
        try:
            pages = [page async for page in self._api.pages(KINDS[kind], namespace, **query)]
        except ApiError as error:
            self._note_refusal(kind, error)
            return None
        if any(page.unreadable for page in pages):
            raise ServiceError(f"some {KINDS[kind].plural} cannot be decoded")
        self.forbidden.discard(KINDS[kind].plural)
        return [item for page in pages for item in page.items]

    async def _get_all(self, kind: str, names: Sequence[str]) -> dict[str, Object] | None:
        """The objects of these names that exist, or None if reading them is forbidden."""
        try:
            found = {name: await self._api.get(KINDS[kind], self._namespace, name) for name in names}
        except ApiError as error:
            self._note_refusal(kind, error)
            return None
        return {name: as_plain(each) for name, each in found.items() if each is not None}

    def _note_refusal(self, kind: str, error: ApiError) -> None:
        if error.code != 403:
            raise error
        self.forbidden.add(KINDS[kind].plural)


def as_plain(decoded: KubeObject) -> dict[str, Any]:
    as_json: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(decoded))
    return as_json


def _all_plain(decoded: list[KubeObject] | None) -> list[Object] | None:
    return None if decoded is None else [as_plain(each) for each in decoded]


def _pod_event(event: Event) -> PodEvent:
    about = event.involved_object
    source = event.source.component or event.reporting_component or ""
    kind, name = (about.kind, about.name) if about else (None, None)
    return PodEvent(kind or "", name or "", event.reason or "", event.message or "", source, event.last_at() or now())


def workload_of(pod: Object) -> tuple[str, str] | None:
    meta = msgspec.convert(pod, KubeObject).metadata
    kind, name = guess_workload(meta.name, meta.owner(), meta.labels or {})
    return (kind, name) if kind and name else None
