"""One file, folder or archive. Its rows can be dated only once all of it has been read.

| saved as               | changed_at                          | observed_at, which picks the day folder           |
| a watch stream         | the newest time up to its version   | that, or the newest time before it in its kind    |
| a list, or one object  | its own newest time                 | the end of the dump                               |
| an Event or audit entry| its own time                        | its own time                                      |
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from kubewake.ingest.importers.items import Form, Found, Listed
from kubewake.ingest.importers.spool import Spool, Ticket
from kubewake.ingest.importers.stream_clock import Steps, StreamClock
from kubewake.lake.parquet import to_arrow
from kubewake.model.kinds import KINDS
from kubewake.model.marks import Mark
from kubewake.model.observation import observe
from kubewake.model.rows import Row, observation_row

# Stands for the end of the dump until that is known. `observe` also puts it in place of a time that cannot be true.
_END = datetime(2100, 1, 1, tzinfo=UTC)
_START = datetime(2000, 1, 1, tzinfo=UTC)
_TIME = pa.timestamp("us", tz="UTC")
_ROWS_PER_CHUNK = 1024
_BYTES_PER_CHUNK = 8 * 2**20
_OBJECT_COLUMN = 12
_STREAMS = ("watch", "exporter", "audit")


@dataclass
class _Series:
    """The rows of one kind in one form."""

    rows: list[Row] = field(default_factory=list)
    size_bytes: int = 0
    tickets: list[Ticket] = field(default_factory=list)
    count: int = 0
    namespaces: set[str | None] = field(default_factory=set)
    oldest: datetime = _END
    newest: datetime = _START
    first_change: int | None = None  # the lowest version that a watch did not replay at its start


class Dump:
    def __init__(self, spool: Spool, captured_at: datetime | None) -> None:
        self._spool, self._captured_at = spool, captured_at
        self.furthest_ahead: datetime | None = None  # of the times in a snapshot that lie after `captured_at`
        self._series: defaultdict[tuple[str, str, Form], _Series] = defaultdict(_Series)
        self._listed: defaultdict[str, set[str | None]] = defaultdict(set)
        self._clock = StreamClock()

    def add(self, found: Found, cluster: str) -> None:
        """Raises BadRecord, and stays as it was, if the object cannot be stored."""
        kind, form, deleted = found.kind, found.form, found.change == "DELETED"
        latest = found.at or _END
        seen = observe(kind, found.object, cluster=cluster, origin="import", observed_at=latest, deleted=deleted)
        meta, time = seen.object.metadata, seen.object_time
        if form == "watch" and not (meta.resource_version or "").isdigit():
            form = "object"  # it has no place in line
        series = self._series[cluster, kind.name, form]
        if form in ("list", "object") and self._captured_at and self._captured_at < time < _END:
            self.furthest_ahead = max(time, self.furthest_ahead or time)
            time = seen.object_time = seen.changed_at = self._captured_at
        if form == "audit":
            time = latest
            if deleted or not meta.deletion_timestamp:  # a repeated delete returns the version that the first made
                seen.changed_at = latest
        elif form == "watch" and time is not _END:
            seen.observed_at = max(time, series.newest)
        elif kind.name == "Event":
            seen.observed_at = time
        row = observation_row(seen)

        if time is not _END:
            if time > series.newest:
                series.newest = time
            if time < series.oldest:
                series.oldest = time
            if form == "watch":
                self._clock.note(kind.name == "Event", seen.version_order, time)
        if form == "watch" and found.change != "ADDED" and seen.version_order < (series.first_change or 2**63):
            series.first_change = seen.version_order
        if found.at and found.at > series.newest:
            series.newest = found.at
        if len(series.namespaces) < 2:
            series.namespaces.add(meta.namespace or None)
        series.count += 1
        series.rows.append(row)
        series.size_bytes += len(row[_OBJECT_COLUMN])
        if len(series.rows) == _ROWS_PER_CHUNK or series.size_bytes > _BYTES_PER_CHUNK:
            self._seal(kind.table, series)

    def note_list(self, listed: Listed) -> None:
        self._listed[listed.kind].add(listed.namespace)

    def _seal(self, table: str, series: _Series) -> None:
        if series.rows:
            series.tickets.append(self._spool.put(to_arrow(table, series.rows)))
            series.rows, series.size_bytes = [], 0

    def newest(self) -> datetime | None:
        """The last moment that the data itself speaks of."""
        newest = max(
            (series.newest for (_, _, form), series in self._series.items() if form != "table"), default=_START
        )
        return newest.astimezone(UTC) if newest > _START else None

    def needs_a_time(self) -> bool:
        """Whether it holds objects, and none of them has a timestamp."""
        return not self.newest() and any(each.count for (_, _, form), each in self._series.items() if form != "table")

    def finish(self, end: datetime) -> list[Mark]:
        """Dates the rows, hands them to the spool, and says what they cover."""
        of_events, of_objects = self._clock.steps()
        filled = {key: series for key, series in self._series.items() if series.count}
        changes = [
            (of_events if kind == "Event" else of_objects).time_at(series.first_change)
            for (_, kind, _), series in filled.items()
            if series.first_change
        ]
        watched_since = min(filter(None, changes), default=None)
        marks = []
        for (cluster, kind, form), series in filled.items():
            table = KINDS[kind].table
            self._seal(table, series)
            steps = of_events if kind == "Event" else of_objects
            self._spool.file_by_day(table, cluster, self._dated(series, steps if form == "watch" else None, end))
            marks += self._marks(cluster, kind, form, series, watched_since, end)
        return marks

    def _marks(
        self, cluster: str, kind: str, form: Form, series: _Series, watched_since: datetime | None, end: datetime
    ) -> list[Mark]:
        until = series.newest if form == "table" else end
        if kind == "Event" or form == "audit":
            since = series.oldest
        else:
            since = (watched_since or end) if form == "watch" else end
        scopes = series.namespaces if len(series.namespaces) == 1 else {None}
        if form == "list":
            # A dump with a list for each of some namespaces says nothing of the others.
            listed = self._listed[kind]
            scopes = {None} if None in listed else listed or scopes
            form = form if listed else "object"
        detail = "stream" if form in _STREAMS else "snapshot"
        return [
            Mark(cluster, "imported", min(since, until), until, kind, namespace, source=form, detail=detail)
            for namespace in scopes
        ]

    def _dated(self, series: _Series, steps: Steps | None, end: datetime) -> Iterator[pa.Table]:
        # Before the first timestamp of a stream, its first timestamp is the best that we know.
        times = pa.array([(steps.times or [end])[0], *steps.times], _TIME) if steps else None
        for rows in map(self._spool.get, series.tickets):
            if steps and times:
                changed_at = times.take(steps.places(rows["version_order"].to_pylist()))
                observed_at = pc.if_else(pc.less(rows["observed_at"], changed_at), changed_at, rows["observed_at"])
                rows = _with(_with(rows, "changed_at", changed_at), "observed_at", observed_at)
            stand_in = rows["changed_at"] if steps else pa.scalar(end, _TIME)
            for name in (column.name for column in rows.schema if column.type == _TIME):
                unknown = pc.equal(rows[name], pa.scalar(_END, _TIME))
                if pc.any(unknown).as_py():
                    rows = _with(rows, name, pc.if_else(unknown, stand_in, rows[name]))
            yield rows


def _with(rows: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, values)
