"""Copies one stored hour to any other hour, with new names, uids, versions and times, and no loop over its rows.

All that differs between two hours has a fixed width. So the text is prepared once, with a byte above ASCII standing for
each such character, and one `bytes.translate` of a column's buffer then makes a copy.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.generator.changes import HOUR, START, VERSIONS_PER_HOUR, moment, stamp, tag_of, version_at
from kubewake.model.spec_summaries import pod_spec_hash, spec_hash

TAGS = ("^^^", "~~~")
"""For the objects of the hour to copy. No other text holds these."""


def _varying(hour: int, tags: tuple[str, str]) -> list[str]:
    start = START + hour * HOUR
    hours = [stamp(start + offset)[:13] for offset in (-HOUR, 0, HOUR)]  # a deletion's deadline may be in the next
    return [*tags, *hours, f'"resourceVersion":"{version_at(start) // VERSIONS_PER_HOUR}']


_ORIGINALS = _varying(0, TAGS)
_STAND_INS = bytes(range(128, 128 + len("".join(_ORIGINALS))))


class Tile:
    def __init__(self, path: str) -> None:
        """From a file of hour 0. Its row groups stay as they are."""
        file = pq.ParquetFile(path)
        self._schema = file.schema_arrow
        self._groups, self._specs = [], []
        for number in range(file.num_row_groups):
            rows = file.read_row_group(number)
            self._groups.append({name: _prepared(rows[name].combine_chunks()) for name in rows.column_names})
            self._specs.append(_distinct_specs(rows) if "spec_hash" in rows.column_names else None)

    def row_groups(self, hour: int) -> Iterator[pa.Table]:
        for group, specs in zip(self._groups, self._specs, strict=True):
            columns = {name: _copy(column, text, hour) for name, (column, text) in group.items()}
            columns["version_order"] = pc.add(columns["version_order"], hour * VERSIONS_PER_HOUR)
            columns["resource_version"] = columns["version_order"].cast(pa.string())
            if specs:
                columns["spec_hash"] = _spec_hashes(specs, hour)
            yield pa.table(columns, self._schema)


class _Specs(NamedTuple):
    distinct: tuple[pa.Array, bytes | None]  # as `_prepared` gives them
    indices: pa.Array  # of each row's spec
    hash_of: Callable[[bytes], int]


class _WithSpec(msgspec.Struct):
    spec: msgspec.Raw = msgspec.Raw(b"{}")


def _distinct_specs(rows: pa.Table) -> _Specs:
    hashes = rows["spec_hash"].combine_chunks().dictionary_encode()
    first_rows = pc.index_in(hashes.dictionary, rows["spec_hash"])
    objects = rows["object"].take(first_rows).to_pylist()
    specs = pa.array([bytes(msgspec.json.decode(each, type=_WithSpec).spec).decode() for each in objects])
    return _Specs(_prepared(specs), hashes.indices, pod_spec_hash if "phase" in rows.column_names else spec_hash)


def _spec_hashes(specs: _Specs, hour: int) -> pa.Array:
    """A spec may hold names that differ from hour to hour, such as an image's tag."""
    copies = _copy(*specs.distinct, hour).cast(pa.binary()).to_pylist()
    return pa.array(map(specs.hash_of, copies), pa.int64()).take(specs.indices)


def _prepared(column: pa.Array) -> tuple[pa.Array, bytes | None]:
    """The column; and its text with stand-ins, if it needs any."""
    if not pa.types.is_string(column.type):
        return column, None
    validity, offsets, data = column.buffers()
    text, used = data.to_pybytes(), 0
    for original in _ORIGINALS:
        text = text.replace(original.encode(), _STAND_INS[used : used + len(original)])
        used += len(original)
    if text.isascii():
        return column, None
    return pa.Array.from_buffers(column.type, len(column), [validity, offsets, pa.py_buffer(text)]), text


def _copy(column: pa.Array, text: bytes | None, hour: int) -> pa.Array:
    if text is not None:
        table = bytes.maketrans(_STAND_INS, "".join(_varying(hour, (tag_of(hour - 1), tag_of(hour)))).encode())
        return pa.Array.from_buffers(
            column.type, len(column), [*column.buffers()[:2], pa.py_buffer(text.translate(table))]
        )
    if pa.types.is_timestamp(column.type):
        is_recent = pc.greater_equal(column, moment(START - HOUR))
        return pc.if_else(is_recent, pc.add(column, timedelta(hours=hour)), column)
    return column
