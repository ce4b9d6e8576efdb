"""Infers the deletes that no watch reported: what the lake holds as alive, and a later complete list lacks, is gone.

Because the lake does this and not the watcher, it needs no memory of uids and works across restarts, for `snapshot`,
and for a watcher that has no saved state.
"""

from collections.abc import Iterable
from datetime import date, datetime
from functools import cache, partial
from typing import NamedTuple

from kubewake import sql
from kubewake.lake.horizon import first_recent_day
from kubewake.lake.layout import DataFile, files_between, first_day_for, new_key
from kubewake.lake.parquet import FAST
from kubewake.lake.rewriting import rewrite, upkeep_connection
from kubewake.lake.store import Store
from kubewake.lake.writer import Batch
from kubewake.model.kinds import is_kind, kind_named
from kubewake.model.marks import Mark

_TOMBSTONES = """(
    select raw.* replace (
        list.resource_version as resource_version, greatest(list.version_order, raw.version_order) as version_order,
        true as deleted, 'inferred' as origin, list.listed_at as observed_at, list.listed_at as changed_at,
        null::varchar as audit_user
    )
    from _raw_{table} as raw
    semi join (from scope where vanished) using (uid, version_order)
    cross join list
)"""


class Listing(NamedTuple):
    kind: str
    namespace: str | None
    listed_at: datetime
    resource_version: str | None
    version_order: int | None
    objects: int | None


def unreconciled(store: Store, cluster: str) -> list[Listing]:
    """Recent lists whose deletes are still to be inferred."""
    return _listings(store, cluster, first_recent_day(store, "coverage", cluster), "upkeep/unreconciled_lists")


def _listings(store: Store, cluster: str, first_day: date, query: str) -> list[Listing]:
    files = files_between(store, cluster, first_day, tables=["coverage"])
    if not files:
        return []
    store.prefetch(file.key for file in files)
    with upkeep_connection(store, files) as connection:
        rows = connection.execute(sql.read(query)).fetchall()
    return [Listing(*row) for row in rows if is_kind(row[0] or "")]


def infer_deletes(store: Store, cluster: str) -> int:
    """Infers the deletes of each unreconciled list, and returns their number."""
    listings, done = unreconciled(store, cluster), Batch()
    inferred = _reconcile_all(store, cluster, listings)
    for listing in listings:
        done.add(Mark(cluster, "reconciled", listing.listed_at, listing.listed_at, listing.kind, listing.namespace))
    done.write(store)
    return inferred


def infer_deletes_of_imports(store: Store, cluster: str) -> int:
    """Applies lists that are already reconciled to older objects that an import has added since."""
    return _reconcile_all(store, cluster, _listings(store, cluster, date.min, "upkeep/lists_after_imports"))


def _reconcile_all(store: Store, cluster: str, listings: Iterable[Listing]) -> int:
    """Skips a list if nothing of its kind was seen before it, as for each of the many kinds of a first snapshot."""
    first_seen = cache(partial(_first_seen, store, cluster))
    inferred = 0
    for listing in listings:
        seen_at = first_seen(kind_named(listing.kind).table, listing.listed_at.date()).get(listing.kind)
        if seen_at and seen_at < listing.listed_at:
            inferred += _reconcile(store, cluster, listing)
    return inferred


def _first_seen(store: Store, cluster: str, table: str, day: date) -> dict[str, datetime]:
    """The earliest observation of each kind in the files that a list of that day is compared with."""
    if not (files := _compared_files(store, cluster, table, day)):
        return {}
    with upkeep_connection(store, files) as connection:
        return dict(connection.execute(f"select kind, min(observed_at) from _raw_{table} group by kind").fetchall())


def _compared_files(store: Store, cluster: str, table: str, day: date) -> list[DataFile]:
    return files_between(store, cluster, first_day_for(store, cluster, day), day, [table])


def _reconcile(store: Store, cluster: str, listing: Listing) -> int:
    table, day = kind_named(listing.kind).table, listing.listed_at.date()
    files = [*_compared_files(store, cluster, table, day), *files_between(store, cluster, day, day, ["coverage"])]
    with upkeep_connection(store, files) as connection:
        of_list = {"kind": listing.kind, "listed_at": listing.listed_at}
        left_out = [name for (name,) in connection.execute(sql.read("upkeep/left_out_objects"), of_list).fetchall()]
        scope = {name: getattr(listing, name) for name in ("kind", "namespace", "listed_at", "version_order")}
        connection.execute(
            f"create temp table scope as {sql.read('upkeep/listed_objects')}",
            {"raw_table": f"_raw_{table}", "left_out": left_out, **scope},
        )
        [(listed, vanished)] = connection.sql("select count_if(listed), count_if(vanished) from scope").fetchall()
        # Every partition has delivered the list's mark, so a listed object that is neither stored nor named by a gap
        # was lost in transit. Nothing is inferred from such a list, since the lost object would be taken for deleted.
        if not vanished or listing.objects is None or (listed or 0) + len(left_out) < listing.objects:
            return 0
        connection.execute(
            "create temp table list as select ? as resource_version, ? as version_order, ? as listed_at",
            [listing.resource_version or "", listing.version_order or 0, listing.listed_at],
        )
        key = new_key(table, cluster, day, f"{listing.listed_at.hour:02}")
        rewrite(store, connection, table, _TOMBSTONES.format(table=table), key, FAST)
    return int(vanished)
