"""Keeps the versions of a story's objects, and stores them as a watcher or a snapshot would."""

import copy
import itertools
import json
import os
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from kubewake.api.lake import Lake
from kubewake.lake.create import create_lake
from kubewake.lake.store import Store
from kubewake.lake.upkeep import upkeep_after_import
from kubewake.lake.writer import Batch
from kubewake.model.errors import InputError, ServiceError
from kubewake.model.kinds import KINDS, Kind, configured_kind, is_kind
from kubewake.model.marks import Mark
from kubewake.model.observation import Observation, Origin, check_cluster_name, decode_object, observe
from kubewake.model.times import rfc3339
from kubewake.testing.manifests import Manifest
from kubewake.testing.ownership import Ownership, story_provenance

DEFAULT_START = datetime(2025, 3, 10, 12, tzinfo=UTC)
_HEARTBEAT_SECONDS = 6 * 3600  # every day of a story needs a heartbeat, and more of them would only slow tests down


class Version(NamedTuple):
    t: float
    obj: Manifest
    deleted: bool


class History:
    """The part of `Story` that works for every kind."""

    def __init__(
        self, cluster: str = "default", *, start: datetime = DEFAULT_START, namespace: str = "default"
    ) -> None:
        if start.tzinfo is None:
            raise InputError("a story's start needs a time zone, such as tzinfo=datetime.UTC")
        self.cluster, self._start, self._namespace = check_cluster_name(cluster), start.astimezone(UTC), namespace
        self._versions: list[Version] = []
        self._latest: dict[str, Manifest] = {}
        self._ownership: dict[str, Ownership] = {}
        self._serial: Iterator[int] = itertools.count(1)

    def at(self, t: float) -> datetime:
        """The time `t` seconds after the story's start."""
        return self._start + timedelta(seconds=t)

    def stamp(self, t: float) -> str:
        """The same time as Kubernetes writes it, for a field of a manifest."""
        return rfc3339(self.at(int(t)).replace(microsecond=0))

    def create(self, t: float, obj: Manifest, namespace: str | None = None, *, by: str | None = None) -> Manifest:
        """Records a new object of any recorded kind. It fills in the uid, creation time and namespace, in place.

        For a custom resource that has no namespace, pass `namespace=""`. `by` is as for `put`.
        """
        kind, metadata = _kind_of(obj), obj["metadata"]
        obj.setdefault("apiVersion", kind.api_version)
        metadata |= {"uid": f"uid-{next(self._serial)}", "creationTimestamp": self.stamp(t)}
        if kind.namespaced and namespace != "":
            metadata["namespace"] = namespace or metadata.get("namespace") or self._namespace
        return self.put(t, obj, by=by)

    def put(self, t: float, obj: Manifest, *, by: str | None = None) -> Manifest:
        """Records a copy of the object as its next version. Call it after each change to the dictionary.

        `by` is the field manager, such as `helm`, that comes to own the fields that this write sets.
        """
        stored, uid = copy.deepcopy(obj), obj["metadata"].get("uid", "")
        if by and uid not in self._ownership:
            self._ownership[uid] = Ownership(self._latest.get(uid, {}))
        if uid in self._ownership:
            stored["metadata"]["managedFields"] = self._ownership[uid].write(stored, by, self.stamp(t))
        self._latest[uid] = stored
        self._versions.append(Version(t, stored, deleted=False))
        return obj

    def remove(self, t: float, obj: Manifest) -> Manifest:
        """Records that the object is gone from the API server."""
        self._versions.append(Version(t, copy.deepcopy(obj), deleted=True))
        return obj

    def watched(self, path: str | os.PathLike[str], until: float, kinds: Collection[str] | None = None) -> Lake:
        """Writes the lake of a watcher that saw every change up to `until`, to these kinds or to all."""
        names = self._kinds() if kinds is None else kinds
        for name in names:
            _check_recorded(name)
        seen = [each for each in self._observations(until) if each.kind in names]
        return lake_of(path, [*seen, *self._heartbeats(until, names)])

    def listed(self, path: str | os.PathLike[str], t: float) -> Lake:
        """Writes the lake of one `kubewake snapshot`, taken at `t`."""
        return lake_of(path, self._listing(t, self._kinds()))

    def _kinds(self) -> list[str]:
        """The built-in kinds, and the others that the story has objects of."""
        return list(dict.fromkeys([*KINDS, *(_kind_of(each.obj).name for each in self._versions)]))

    def _numbered(self, until: float) -> list[tuple[int, Version]]:
        """The versions up to that time, in order, each with its resourceVersion."""
        past = [each for each in self._versions if each.t <= until]
        return list(enumerate(sorted(past, key=lambda each: each.t), start=1))

    def _observations(self, until: float) -> list[Observation]:
        return [self._observe(number, version, "watch") for number, version in self._numbered(until)]

    def _observe(self, number: int, version: Version, origin: Origin) -> Observation:
        t, obj, deleted = version
        kind = _kind_of(obj)
        text = json.dumps(obj | {"metadata": obj["metadata"] | {"resourceVersion": str(number)}})
        decoded = decode_object(kind, text.encode())
        return observe(
            kind,
            decoded,
            cluster=self.cluster,
            origin=origin,
            observed_at=self.at(t),
            deleted=deleted,
            provenance=story_provenance(decoded, obj),
        )

    def _listing(self, t: float, kinds: Iterable[str]) -> list[Observation | Mark]:
        """What a complete list of each kind would send at that time."""
        numbered = self._numbered(t)
        latest = {version.obj["metadata"]["uid"]: (number, version) for number, version in numbered}
        records: list[Observation | Mark] = []
        time, last = self.at(t), len(numbered)
        for kind in kinds:
            alive = [
                self._observe(number, version._replace(t=t), "list")
                for number, version in latest.values()
                if _kind_of(version.obj).name == kind and not version.deleted
            ]
            mark = Mark(
                self.cluster,
                "listed",
                time,
                time,
                kind,
                resource_version=str(last),
                version_order=last,
                objects=len(alive),
            )
            records += [*alive, mark]
        return records

    def _heartbeats(self, until: float, kinds: Collection[str]) -> list[Mark]:
        since = min((each.t for each in self._versions), default=until)
        times = [*range(int(since), int(until), _HEARTBEAT_SECONDS), until]
        return [
            Mark(self.cluster, "heartbeat", self.at(since), self.at(t), kind, source="w")
            for t in times
            for kind in kinds
        ]


def _kind_of(obj: Manifest) -> Kind:
    """A kind that is not built in is recorded as if the configuration named it."""
    name, api_version = obj["kind"], obj.get("apiVersion", "")
    if name in KINDS and (not api_version or api_version.rpartition("/")[0] == KINDS[name].group):
        return KINDS[name]
    if not api_version:
        raise InputError(f"{name} is not a built-in kind, so its manifest needs an apiVersion")
    kind = configured_kind(name, api_version, plural="", namespaced=True)
    _check_recorded(kind.name)
    return kind


def _check_recorded(name: str) -> None:
    if not is_kind(name):
        raise InputError(f"kubewake does not record the kind {name}; the built-in kinds are {', '.join(KINDS)}")


def write(store: Store, records: Iterable[Observation | Mark]) -> None:
    batch = Batch()
    for record in records:
        batch.add(record)
    batch.write(store)


def lake_of(path: str | os.PathLike[str], records: Iterable[Observation | Mark]) -> Lake:
    store = create_lake(path)
    write(store, records)
    if problems := upkeep_after_import(store).problems:
        raise ServiceError("; ".join(problems))
    return Lake(path)
