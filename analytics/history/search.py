"""Finds the windows in which a name occurs, so that a look-up does not open every day of the lake in turn."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from kubewake import sql
from kubewake.analytics.history.shards import Shard
from kubewake.lake.layout import files_between
from kubewake.lake.reading import connect, retrying
from kubewake.lake.statements import execute
from kubewake.lake.store import Store


def shards_to_search(store: Store, shards: Sequence[Shard], query: str, /, **parameters: object) -> Iterator[Shard]:
    """The last shard, then from newest to oldest those that read a day which the `.sql` file `query` returns.

    Most look-ups end in the last shard, so the other days are scanned only if the caller asks for a second one.
    """
    yield from shards[-1:]
    earlier = shards[:-1]
    if not earlier:
        return

    def scan() -> list[date]:
        files = files_between(store, earlier[-1].extent.cluster, last=earlier[-1].last_day)
        with connect(store, files, at=earlier[-1].at, views=False) as connection:
            return [day for (day,) in execute(connection, sql.read(query), parameters).fetchall()]

    # A window also reads the last hour of the day before it.
    days = {day + timedelta(days=later) for day in retrying(store, scan) for later in (0, 1)}
    yield from (shard for shard in reversed(earlier) if any(shard.first_day <= day <= shard.last_day for day in days))
