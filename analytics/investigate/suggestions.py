"""Names to offer when the one that was typed is not in the data."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from kubewake import sql
from kubewake.analytics.history.shards import shards
from kubewake.lake.extent import Extent
from kubewake.lake.layout import files_between
from kubewake.lake.reading import connect, retrying
from kubewake.lake.statements import execute
from kubewake.lake.store import Store
from kubewake.model.kinds import KINDS, kind_spelled, kinds_spelled_like
from kubewake.model.nearest import nearest, offer
from kubewake.model.subjects import Target

_MOST_OFFERED = 3


def known_names(
    store: Store, extents: Sequence[Extent], readings: Sequence[Target], *, nearly: bool = False, earlier: bool = False
) -> list[Target]:
    """The objects of the readings' name in each cluster's last window, or with `earlier` in the windows before it.

    Without `nearly` or `earlier`, only the objects that were recorded themselves are looked at, which is quick.
    """

    def read(extent: Extent) -> list[tuple[str | None, str, str]]:
        *before, last = shards(store, extent)
        if earlier and not before:
            return []
        days = (date.min, before[-1].last_day) if earlier else (last.first_day, last.last_day)
        namespaces = {each.namespace for each in readings}
        values = {
            "name": readings[0].name,
            "nearly": nearly,
            "mentioned": nearly or earlier,
            "namespace": namespaces.pop() if len(namespaces) == 1 else None,
        }
        files = files_between(store, extent.cluster, *days)
        with connect(store, files, views=False, reads_little=not values["mentioned"]) as connection:
            return execute(connection, sql.read("history/names"), values).fetchall()

    rows = (row for extent in extents for row in retrying(store, partial(read, extent)))
    # An Event about a node is kept in a namespace, though the node is in none.
    return list(dict.fromkeys(Target(None if _is_cluster_wide(row[1]) else row[0], *row[1:]) for row in rows))


def did_you_mean(store: Store, extents: Sequence[Extent], target: Target) -> str:
    """The end of an error message, or nothing. Only each cluster's last window is searched."""
    return suggestion([target], known_names(store, extents, [target], nearly=True))


def suggestion(readings: Sequence[Target], known: Sequence[Target]) -> str:
    """Offers the same name in another namespace or of another kind, and then similar names that are otherwise right."""
    name = readings[0].name
    namesakes = [each for each in known if each.name == name and not any(matches(it, each) for it in readings)]
    meant_kinds = [kind for each in readings for kind in kinds_spelled_like(each.kind or each.namespace or "")]
    meant = {found.name for kind in meant_kinds if (found := kind_spelled(kind))}
    named = readings[-1].namespace or ""
    namespaces = (
        [named]
        if any(each.namespace == named for each in namesakes)
        else nearest(named, (each.namespace or "" for each in namesakes))
    )
    fitting = [each for each in known if any(matches(reading, each._replace(name=name)) for reading in readings)]
    if any(rank(each) < 2 for each in fitting):
        fitting = [each for each in fitting if rank(each) < 2]
    similar = nearest(name, (each.name for each in fitting))
    offered = [
        *sorted(namesakes, key=lambda each: (each.kind not in meant, each.namespace not in namespaces, rank(each)))[:2],
        *(min((each for each in fitting if each.name == near), key=rank) for near in similar),
    ]
    with_kind = any(each.kind for each in readings) or bool(meant)
    return offer(list(dict.fromkeys(_spelled(each, with_kind=with_kind) for each in offered))[:_MOST_OFFERED])


def matches(reading: Target, known: Target) -> bool:
    """A kind that is not built in may be written in any case, and without its group."""
    kinds = ("", known.kind.casefold(), known.kind.partition(".")[0].casefold() * (reading.kind not in KINDS))
    in_namespace = reading.namespace in (None, known.namespace)
    return reading.name == known.name and reading.kind.casefold() in kinds and in_namespace


def rank(known: Target) -> int:
    """A name without a kind means a pod, workload or node before it means, say, the Service named after it."""
    if known.kind in KINDS:
        return 0 if KINDS[known.kind].table != "objects" else 2
    return 1


def _is_cluster_wide(kind: str) -> bool:
    return kind in KINDS and not KINDS[kind].namespaced


def _spelled(known: Target, *, with_kind: bool) -> str:
    kind = known.kind.lower() if known.kind in KINDS else known.kind
    return "/".join(
        filter(None, [known.namespace, kind * (with_kind or not known.namespace or rank(known) > 1), known.name])
    )
