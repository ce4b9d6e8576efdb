"""One object as it was at a moment, and how two such states differ."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from kubewake.analytics.findings.field_change import FieldChange
from kubewake.analytics.history.shards import Shard, shards
from kubewake.analytics.history.stored_objects import stored_object
from kubewake.analytics.history.window import open_window
from kubewake.analytics.investigate.timeline.target import Target
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.kinds import KINDS

_LIST_KEYS = ("name", "type", "key")  # a list is compared by the first of these that tells all its items apart
_NOISE = "metadata.resourceVersion"


@dataclass(frozen=True)
class ObjectState:
    """What `Lake.object_at` returns. Other versions are looked for only within the same day."""

    at: datetime
    object: dict[str, Any] | None  # as redacted; None if no version from before `at` is known, or it was deleted
    since: datetime | None  # when this version came about, or when the object was deleted
    previous_at: datetime | None  # when the version before it came about
    next_at: datetime | None

    def diff(self, later: "ObjectState") -> list[FieldChange]:
        """Each field that differs in `later`, status included. A change to a redacted value does not show here."""
        before, after = (dict(_fields(each.object or {})) for each in (self, later))
        paths = [path for path in after | before if before.get(path) != after.get(path) and path != _NOISE]
        return [FieldChange(path, before.get(path), after.get(path)) for path in paths]


def object_state(store: Store, extent: Extent, target: Target, at: datetime) -> ObjectState | None:
    """None if the window that holds `at` has no version of the object."""
    shard = shards(store, extent, min(at, extent.end))[0]
    return retrying(store, partial(_read, shard, target, at))


def _read(shard: Shard, target: Target, at: datetime) -> ObjectState | None:
    table = KINDS[target.kind].table if target.kind in KINDS else "objects"
    with open_window(shard) as window:
        found = window.run("history/object_at", raw=f"_raw_{table}", at=at, **target._asdict()).fetchall()
    [(text, since, previous_at, next_at)] = found
    if since is None and next_at is None:
        return None
    return ObjectState(at, dict(stored_object(text)) if text else None, since, previous_at, next_at)


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each scalar with its path, written as in the view `changes`."""
    if isinstance(value, dict) and (value or not path):
        for key, each in value.items():
            is_word = key.isidentifier() and not path.endswith(("labels", "Labels", "limits", "requests"))
            yield from _fields(each, f"{path}.{key}".lstrip(".") if is_word else f"{path}[{key}]")
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        keys = ([str(each[key]) for each in value if key in each] for key in _LIST_KEYS)
        names = next((each for each in keys if len(set(each)) == len(value)), map(str, range(len(value))))
        for name, each in zip(names, value, strict=True):
            yield from _fields(each, f"{path}[{name}]")
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
