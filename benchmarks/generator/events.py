"""Events, as the old recorder (kubelet, controllers) and the new one (scheduler) write them."""

from functools import partial
from typing import NamedTuple

from benchmarks.generator.apps import fields_of, managed_by
from benchmarks.generator.changes import Change, Dice, Object, moment, stamp, version_at
from kubewake.model.kinds import KINDS

_WARNINGS = {"BackOff", "Failed", "FailedCreate", "FailedScheduling", "OutOfcpu", "Unhealthy"}
_FIELDS = fields_of(
    dict.fromkeys(["count", "firstTimestamp", "involvedObject", "lastTimestamp", "message", "reason", "source", "type"])
)


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str

    def as_owner(self) -> Object:
        named = {"apiVersion": KINDS[self.kind].api_version, "kind": self.kind, "name": self.name, "uid": self.uid}
        return named | {"controller": True, "blockOwnerDeletion": True}


class Report(NamedTuple):
    about: Ref
    component: str
    reason: str
    message: str
    host: str | None = None
    container: str | None = None


def event(dice: Dice, report: Report, *times: float) -> list[Change]:
    """One Event, which counts up at each time after the first."""
    uid, name = dice.uid(), f"{report.about.name}.18f4{dice.getrandbits(48):012x}"
    make = partial(_make, report, name, uid, times[0])
    return [
        Change(at, "MODIFIED" if count > 1 else "ADDED", "Event", uid, partial(make, at, count))
        for count, at in enumerate(times, start=1)
    ]


def _make(report: Report, name: str, uid: str, first_at: float, at: float, count: int) -> Object:
    about = report.about
    involved = about._asdict() | {
        "apiVersion": KINDS[about.kind].api_version,
        "resourceVersion": str(version_at(at) - 1),
    }
    if report.container:
        involved["fieldPath"] = f"spec.containers{{{report.container}}}"
    made: Object = {
        "metadata": {
            "name": name,
            "namespace": about.namespace,
            "uid": uid,
            "creationTimestamp": stamp(first_at),
            "managedFields": [managed_by(report.component, stamp(at), _FIELDS)],
        },
        "involvedObject": involved,
        "reason": report.reason,
        "message": report.message,
        "type": "Warning" if report.reason in _WARNINGS else "Normal",
        "reportingComponent": report.component,
        "reportingInstance": report.host or "",
    }
    if report.component == "default-scheduler":
        precise = f"{moment(at):%Y-%m-%dT%H:%M:%S.%fZ}"
        return made | {
            "source": {},
            "firstTimestamp": None,
            "lastTimestamp": None,
            "eventTime": precise,
            "action": "Binding",
        }
    source = {"component": report.component} | ({"host": report.host} if report.host else {})
    return made | {
        "source": source,
        "firstTimestamp": stamp(first_at),
        "lastTimestamp": stamp(at),
        "count": count,
        "eventTime": None,
    }
