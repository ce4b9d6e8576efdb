"""What a cluster's streams recorded and missed, and which of them stopped while the others went on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from kubewake.model.kinds import KINDS

STALE_AFTER = timedelta(minutes=5)  # several heartbeats, and the delay of a busy consumer
_STALLED = "stalled: its watch is silent, while other data arrives"


@dataclass(frozen=True)
class Gap:
    """A time in which changes may have been lost. A kind or namespace of None stands for all."""

    kind: str | None
    namespace: str | None
    since: datetime
    until: datetime
    reason: str

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Stream(NamedTuple):
    """A row of `history/streams.sql`."""

    kind: str
    namespace: str | None
    since: datetime
    until: datetime
    audited: bool
    imported: bool
    watcher_until: datetime | None  # the last heartbeat, of any kind, from a process that watched this stream


def is_stall(gap: Gap) -> bool:
    return gap.reason == _STALLED


def stalls(streams: Sequence[Stream], gaps: Sequence[Gap]) -> Iterator[Gap]:
    """A gap for each watch that has stopped. Its watcher can report one only when the watch works again.

    A quiet kind has heartbeats and a forbidden one has a growing gap, so neither is silent.
    """
    watched = {(each.kind, each.namespace): each.watcher_until for each in streams if each.watcher_until}
    if not watched:
        return
    end = max(each.until for each in streams)
    if any(each.imported and each.until == end for each in streams):  # nothing has to keep up with an import
        end = max(watched.values())
    recorded: list[Stream | Gap] = [*streams, *gaps]
    signs = defaultdict(list)
    for sign in recorded:
        signs[sign.kind].append(sign)
    for (kind, namespace), watcher_until in watched.items():
        # A process keeps its kinds and namespaces, but its successor may have been given others.
        if end - watcher_until <= STALE_AFTER:
            since = max(each.until for each in signs[kind] if namespace is None or each.namespace in (None, namespace))
        elif _is_always_watched(kind):
            since = max(each.until for each in signs[kind])
        else:
            continue
        if end - since > STALE_AFTER:
            yield Gap(kind, namespace, since, end, _STALLED)


def _is_always_watched(kind: str) -> bool:
    return kind in KINDS and not (KINDS[kind].crd or KINDS[kind].only_namespace)
