"""How recent each cluster's data is, by the wall clock. For findings, "now" is only the end of the data."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from kubewake.lake.extent import Extent, Gap
from kubewake.model.times import now

STALE_AFTER = timedelta(minutes=5)  # several heartbeats, and the delay of a busy consumer
_NEVER = datetime.min.replace(tzinfo=UTC)


class Freshness(NamedTuple):
    cluster: str
    until: datetime
    age: timedelta
    imported: bool  # the data ends with an import, so nothing is expected to follow
    gaps: list[Gap]
    pods_until: datetime

    @property
    def is_stale(self) -> bool:
        return self.age > STALE_AFTER

    @property
    def has_stale_pods(self) -> bool:
        """Other kinds go on arriving, and pods do not. That becomes a gap only when they come back."""
        return not self.imported and self.until - self.pods_until > STALE_AFTER


def freshness(extents: Iterable[Extent]) -> list[Freshness]:
    """One for each cluster that has data, the oldest first."""
    time = now()
    found = [
        Freshness(it.cluster, it.end, time - it.end, it.end <= (it.imported_until or _NEVER), it.gaps, it.pods_end)
        for it in extents
    ]
    return sorted(found, key=lambda each: each.until)
