"""Defines a view only when a query names it: defining them all takes longer than most queries on a small lake."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from kubewake import sql
from kubewake.lake.catalog import checkpoint_macro, view_statements
from kubewake.lake.databases import defined_views
from kubewake.lake.layout import checkpoint_days
from kubewake.lake.reading import Connection
from kubewake.lake.store import Store

_COMMENT = re.compile(r"^\s*--.*", re.MULTILINE)
_DEFINITION = re.compile(r"^(create (?:view|macro) (\w+).*?;)$", re.MULTILINE | re.DOTALL)


class LazyViews:
    def __init__(self, connection: Connection, store: Store, clusters: Iterable[str]) -> None:
        """For a connection that was opened without views, over files of these clusters."""
        self._connection, self._defined = connection, defined_views(connection)
        connection.execute(_kept(checkpoint_macro({cluster: checkpoint_days(store, cluster) for cluster in clusters})))

    def define_for(self, query: str) -> None:
        """Defines each view whose name is a word of the query, even in a string, since an unused view is harmless."""
        for name in _names_in(query):
            if name not in self._defined:
                self._defined.add(name)
                self.define_for(_definitions()[name])
                self._connection.execute(_definitions()[name])


@lru_cache(maxsize=512)
def _names_in(query: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"\w+", _COMMENT.sub("", query).lower()))
    return [word for word in words if word in _definitions()]


@cache
def _definitions() -> dict[str, str]:
    """The statement for each view and macro by name, without the basic macros that every connection has."""
    found = _DEFINITION.findall(_COMMENT.sub("", view_statements().replace(sql.read("views/00_macros"), "")))
    return {name: _kept(statement) for statement, name in found}


def _kept(statement: str) -> str:
    """The same definition in the catalog that a reused database keeps. A view is not bound until a query reads it."""
    statement = re.sub(r"^create view (\w+)", r"create view \1 with (defer_binding)", statement)
    return re.sub(r"^create (?:or replace )?(view|macro) ", r"create or replace \1 memory.main.", statement)
