"""The changes in a lake, read a window at a time."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import polars as pl

from kubewake.analytics.history.changes import SCHEMA, change_frame
from kubewake.analytics.history.shards import Shard, narrowed, shards
from kubewake.analytics.history.window import open_window
from kubewake.analytics.investigate.timeline.target import Target
from kubewake.lake.extent import Extent
from kubewake.lake.reading import retrying
from kubewake.lake.store import Store
from kubewake.model.errors import InputError
from kubewake.model.times import rfc3339


def list_changes(
    store: Store,
    extents: Sequence[Extent],
    target: Target | None,
    *,
    since: datetime | None,
    until: datetime | None,
    by: str | None,
) -> pl.DataFrame:
    """Newest first. A Namespace as the target stands for everything in it, and a target without a kind for any kind."""
    if since and until and since > until:
        raise InputError(f"since ({rfc3339(since)}) is after until ({rfc3339(until)})")
    namespace, kind, name = target or (None, "", "")
    if kind == "Namespace":
        kind = name = ""

    def read(shard: Shard) -> pl.DataFrame:
        with open_window(narrowed(store, shard, since) if since else shard) as window:
            kinds, names = [kind] if kind else None, [name] if name else None
            found = change_frame(window, namespace=namespace, kinds=kinds, names=names, since=since, until=until)
            return found.select(pl.lit(window.cluster).alias("cluster"), pl.all())

    wanted = [each for extent in extents for each in shards(store, extent, since)]
    frames = [retrying(store, partial(read, each)) for each in wanted if not until or each.first_day <= until.date()]
    # Where windows overlap, the earlier window's row is kept, since that window holds more of the preceding versions.
    identity = pl.struct("cluster", "uid", "action", pl.when(action="changed").then("version_order"))
    found = pl.concat([pl.DataFrame(schema={"cluster": pl.String(), **SCHEMA}), *frames])
    found = found.filter(identity.is_first_distinct())
    if by:
        found = found.filter(pl.col("by").str.to_lowercase().str.contains(by.lower(), literal=True))
    newest_first = found.reverse().sort("at", "cluster", descending=[True, False], maintain_order=True)
    return newest_first.drop("routine", "uid", "version_order")
