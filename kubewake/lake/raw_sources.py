"""Points the `_raw_` names of a reused database at the rows that its next borrower wants."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from kubewake.lake.store import Entry

_MOST_SPARE = 24  # the tables of a few windows, since a question goes over its windows several times


class RawSource(NamedTuple):
    """`_raw_TABLE` over some files. Equal sources hold the same rows."""

    query: str
    files: tuple[Entry, ...]


class RawSources:
    """Each method gives statements, which the caller must run. A table in memory is kept for a later borrower."""

    def __init__(self) -> None:
        self._current: dict[str, RawSource] = {}  # by table
        self._in_memory: set[str] = set()
        self._spare: dict[RawSource, str] = {}  # the name of each, least recently used first
        self._names = (f"_spare_{number}" for number in count())

    def switch_to(self, sources: Mapping[str, RawSource], to_copy: set[str]) -> Iterator[str]:
        """The tables `to_copy` are read into memory. The others are views, unless their rows are there already."""
        for table, source in sources.items():
            if source != self._current.get(table) or (table in to_copy and table not in self._in_memory):
                yield from self._vacate(table)
                yield self._define(table, source, copy=table in to_copy)
        yield from self.drop_spare(keep=_MOST_SPARE)

    def drop_spare(self, keep: int = 0) -> Iterator[str]:
        while len(self._spare) > keep:
            yield f"drop table {self._spare.pop(next(iter(self._spare)))};"

    def _vacate(self, table: str) -> Iterator[str]:
        if table in self._in_memory:
            self._in_memory.remove(table)
            name = self._spare[self._current[table]] = next(self._names)
            yield f"alter table _raw_{table} rename to {name};"
        elif table in self._current:
            yield f"drop view _raw_{table};"

    def _define(self, table: str, source: RawSource, *, copy: bool) -> str:
        self._current[table] = source
        if not copy and source not in self._spare:  # deferred, so that it opens no file until a query reads it
            return f"create view _raw_{table} with (defer_binding) as {source.query};"
        self._in_memory.add(table)
        if name := self._spare.pop(source, None):
            return f"alter table {name} rename to _raw_{table};"
        return f"create table _raw_{table} as {source.query};"
