"""Finds the object in the data that a name in kubectl's style stands for."""

from collections.abc import Callable, Sequence

from kubewake.analytics.history.shards import shards
from kubewake.analytics.investigate.suggestions import known_names, matches, rank, suggestion
from kubewake.api.finding_ids import is_id
from kubewake.lake.extent import Extent
from kubewake.lake.store import Store
from kubewake.model.errors import InputError, NotFound
from kubewake.model.kinds import kind_spelled
from kubewake.model.subjects import Target, readings

_MOST_NAMED = 5


def full_name(
    store: Store,
    extents: Sequence[Extent],
    text: str,
    namespace: str | None,
    usual_namespace: str | None,
    notify: Callable[[str], None] | None,
) -> str:
    """See `Lake.resolve`. Of several namespaces that have the name, `usual_namespace` is chosen."""
    possible = readings(text, namespace)
    name = possible[0].name

    def chosen(known: Sequence[Target]) -> str | None:
        for reading in possible:
            if found := [each for each in known if matches(reading, each)]:
                return _one_of(found, text, usual_namespace)
        return None

    # A Service's name may also be that of a workload which only its pods show, so it cannot end the search here.
    recorded = known_names(store, extents, possible)
    if (possible[-1].kind or any(rank(each) == 0 for each in recorded)) and (found := chosen(recorded)):
        return found
    if is_id(text) and len(text) > 3:  # fewer digits are likelier a name such as db, which gets suggestions
        return text
    similar = known_names(store, extents, possible, nearly=True)
    if found := chosen(similar):
        return found
    # Without pods and ReplicaSets, a workload shows only in the names of the pods that Events are about.
    meant = possible[-1]
    has_pods = any(each.namespace == meant.namespace and each.name.startswith(f"{name}-") for each in similar)
    if (
        meant.namespace
        and meant.kind
        and has_pods
        and not all(each.has("Pod") and each.has("ReplicaSet") for each in extents)
    ):
        return str(meant)
    typed = f"{text} in namespace {namespace}" if namespace and meant.namespace == namespace else text
    hint = suggestion(possible, similar)
    if any(len(shards(store, extent)) > 1 for extent in extents):
        if notify and hint:
            notify(f"There is no {typed} on the last day{hint} Searching the earlier days.")
        if found := chosen(known_names(store, extents, possible, earlier=True)):
            return found
    raise NotFound(f"there is no {typed} in the data{hint}")


def _one_of(found: list[Target], text: str, usual_namespace: str | None) -> str:
    found = [each for each in found if each.namespace == usual_namespace is not None] or found
    best = min(map(rank, found))
    likeliest = [each for each in found if rank(each) == best]
    if len({each.namespace for each in likeliest}) > 1 or (best > 1 and len(likeliest) > 1):
        named = sorted(map(str, likeliest))
        more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        raise InputError(f"{text} may mean {', '.join(named[:_MOST_NAMED])}{more}; name one, or its namespace with -n")
    namespace, kind, name = likeliest[0]
    if namespace is None:
        return f"{kind}/{name}"
    # Without a kind, each question takes the name in its own way: `changes` for every object that has it.
    is_shared = sum(each.namespace == namespace for each in found) > 1
    if is_shared and best == 0 and not kind_spelled(namespace):
        return f"{namespace}/{name}"
    return f"{namespace}/{kind}/{name}"
