"""How recent each cluster's data is, by the wall clock. For findings, "now" is only the end of the data."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from kubewake.analytics.findings.wording import listing
from kubewake.lake.extent import Extent
from kubewake.lake.streams import STALE_AFTER, Gap, is_stall
from kubewake.model.times import now

_NEVER = datetime.min.replace(tzinfo=UTC)


class Freshness(NamedTuple):
    cluster: str
    until: datetime
    age: timedelta
    imported: bool  # the data ends with an import, so nothing is expected to follow
    gaps: list[Gap]

    @property
    def is_stale(self) -> bool:
        return self.age > STALE_AFTER

    @property
    def stalls(self) -> list[Gap]:
        """The watches that have stopped while other data goes on arriving, the oldest first."""
        return [gap for gap in self.gaps if is_stall(gap)]

    @property
    def stalled_kinds(self) -> str:
        return listing(dict.fromkeys(str(gap.kind) for gap in self.stalls))


def freshness(extents: Iterable[Extent]) -> list[Freshness]:
    """One for each cluster that has data, the oldest first."""
    time = now()
    found = [
        Freshness(it.cluster, it.end, time - it.end, it.end <= (it.imported_until or _NEVER), it.gaps) for it in extents
    ]
    return sorted(found, key=lambda each: each.until)
