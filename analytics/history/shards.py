"""Cuts a cluster's history at its checkpoints: into days, and a busy day into hours."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from kubewake.lake.extent import Extent
from kubewake.lake.hourly_checkpoints import LARGE_TABLES, checkpoint_times, is_busy, stored_checkpoint
from kubewake.lake.layout import DataFile, checkpoint_days, days, files_between, midnight
from kubewake.lake.periods import LOOKBACK, Period, periods
from kubewake.lake.store import Store

DAWN = datetime(1970, 1, 1, tzinfo=UTC)
INSTANT = timedelta(microseconds=1)
LATE = timedelta(minutes=10)  # a watch that resumes delivers changes this long after the times in them


@dataclass(frozen=True)
class Shard:
    """Names a window in plain data, so that another process can open it."""

    lake: str
    extent: Extent
    first_day: date
    last_day: date
    since: datetime  # this window does not report episodes that ended before this time
    at: datetime | None  # the moment after which changes are ignored
    watched_only: bool = False  # objects that only an import has seen are left out
    after: datetime | None = None  # it begins with this hourly checkpoint, and not with its first day
    before: datetime | None = None  # it ends at this one
    namespaces: frozenset[str] = frozenset()  # if there are any, the pods and workloads of others are left out

    @property
    def start(self) -> datetime:
        return self.after or max(midnight(self.first_day), DAWN)

    @property
    def news_from(self) -> datetime:
        """What ended after this time no earlier window has seen end. After a gap, a list dates things back into it."""
        gaps = self.extent.gaps if self.since == self.start else ()
        return min([self.since, *(gap.since for gap in gaps if gap.until >= self.start - LATE)])

    @property
    def end(self) -> datetime:
        last = self.before - INSTANT if self.before else midnight(self.last_day) + (timedelta(days=1) - INSTANT)
        return min(self.extent.end, last)

    @property
    def is_last(self) -> bool:
        return self.end >= self.extent.end


def shards(
    store: Store, extent: Extent, since: datetime | None = None, at: datetime | None = None, watched_only: bool = False
) -> list[Shard]:
    """The cluster's days in order of time. The last shard reaches to the end of the extent."""
    stored = days(store, "pods", extent.cluster) or days(store, "nodes", extent.cluster)
    return [
        Shard(store.root, extent, first, last, max(midnight(first), since or DAWN), at, watched_only)
        for first, last in periods(checkpoint_days(store, extent.cluster), stored, extent.end.date())
        if since is None or last >= since.date()
    ]


def shard_files(store: Store, shard: Shard) -> list[DataFile]:
    """The files of the shard's days, with those of the hour before if they are needed."""
    if shard.after or shard.before or shard.since < midnight(shard.first_day) + LOOKBACK:
        return _period_files(store, shard)
    return files_between(store, shard.extent.cluster, shard.first_day, shard.last_day)


def _period_files(store: Store, shard: Shard) -> list[DataFile]:
    period = Period(shard.first_day, shard.last_day)
    return period.select(files_between(store, shard.extent.cluster, period.eve, period.last_day))


def split(store: Store, shard: Shard) -> list[Shard]:
    """The parts between a day's hourly checkpoints that reach past `since`. A quiet day has none, and stays whole."""
    times = _checkpoint_times(store, shard)
    parts = [replace(shard, after=after, before=before) for after, before in pairwise([None, *times, None])]
    return [
        replace(part, since=max(part.since, part.start)) for part in parts if part.end >= min(shard.since, shard.end)
    ]


def narrowed(store: Store, shard: Shard, since: datetime) -> Shard:
    """The shard from its last hourly checkpoint before `since`, if that is stored. Making one would not pay."""
    time = max((each for each in _checkpoint_times(store, shard) if each <= since), default=None)
    if time and stored_checkpoint(store, _period_files(store, shard), time):
        return replace(shard, after=time, since=max(shard.since, time))
    return shard


def _checkpoint_times(store: Store, shard: Shard) -> list[datetime]:
    # Two tables show that a day is quiet, and an object store charges for each listing.
    if not is_busy(files_between(store, shard.extent.cluster, shard.first_day, shard.last_day, LARGE_TABLES)):
        return []
    return [time for time in checkpoint_times(_period_files(store, shard), shard.first_day) if time <= shard.end]
