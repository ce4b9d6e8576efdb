"""Copies the pages of Parquet files without decoding them, to join row groups and to add and check checksums.

polars encodes the pages, but it cannot append a row group to a file, and neither it nor DuckDB writes or checks the
checksum that the format allows each page. pyarrow does all that, and would add 190 MB to an installation.
"""

import io
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import IO, NamedTuple

from kubewake.lake.thrift import (
    I32,
    I64,
    LIST,
    STRUCT,
    Opened,
    Struct,
    encode_struct,
    first_string_in,
    integer_field,
    integer_in,
    read_struct,
)

_MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # the footer's length, and the magic
# Parquet gives its footer no checksum, so ours stands between the last page and the footer, where no reader looks.
_CHECKSUM_LABEL = b"kubewake.crc32"
_CHECKSUM_BYTES = len(_CHECKSUM_LABEL) + 4

# The field numbers in parquet.thrift: of FileMetaData, RowGroup, ColumnChunk, ColumnMetaData and PageHeader.
_FILE_ROWS, _FILE_ROW_GROUPS, _FILE_KEY_VALUES = 3, 4, 5
_GROUP_CHUNKS, _GROUP_RAW_BYTES, _GROUP_ROWS = 1, 2, 3
_CHUNK_OFFSET, _CHUNK_COLUMN = 2, 3
_COLUMN_PATH, _COLUMN_RAW_BYTES, _COLUMN_BYTES, _COLUMN_DATA_OFFSET = 3, 6, 7, 9
_COLUMN_DICTIONARY_OFFSET, _COLUMN_STATISTICS = 11, 12
_PAGE_RAW_BYTES, _PAGE_BYTES, _PAGE_CHECKSUM, _PAGE_DICTIONARY = 2, 3, 4, 7
_DOWN_TO_COLUMNS: Opened = {_FILE_ROW_GROUPS: {_GROUP_CHUNKS: {_CHUNK_COLUMN: {}}}}
_NO_OFFSET = integer_field(I64, 0)


class Page(NamedTuple):
    header: Struct
    content: bytes

    def checksum(self) -> int:
        return int.from_bytes(zlib.crc32(self.content).to_bytes(4), signed=True)


class RowGroup(NamedTuple):
    metadata: Struct
    pages: dict[bytes, list[Page]]  # by the name of the column, in the order of the schema

    def damaged_column(self) -> str | None:
        """The first column with a page that does not match its checksum."""
        for name, pages in self.pages.items():
            if any(
                _PAGE_CHECKSUM in page.header and integer_in(page.header[_PAGE_CHECKSUM]) != page.checksum()
                for page in pages
            ):
                return name.decode(errors="replace")
        return None


def footer_only(source: IO[bytes]) -> bytes:
    """The file without its pages, which is enough to read its schema. Raises ValueError without a sound footer."""
    size = source.seek(0, io.SEEK_END)
    source.seek(max(size - _TRAILER_BYTES, 0))
    trailer = source.read(_TRAILER_BYTES)
    length = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != _MAGIC or len(_MAGIC) + length + _TRAILER_BYTES > size:
        raise ValueError("it does not end in a Parquet footer")
    start = size - _TRAILER_BYTES - length
    checksum = source.read(start - source.seek(max(start - _CHECKSUM_BYTES, 0)))
    footer = source.read(length)
    if checksum.startswith(_CHECKSUM_LABEL) and checksum != _footer_checksum(footer):  # release 1 wrote none
        raise ValueError("its footer does not match its checksum")
    return _MAGIC + footer + trailer


def _footer_checksum(footer: bytes | bytearray) -> bytes:
    return _CHECKSUM_LABEL + zlib.crc32(footer).to_bytes(4, "little")


def read_footer(source: IO[bytes]) -> Struct:
    return read_struct(footer_only(source), len(_MAGIC), _DOWN_TO_COLUMNS)[0]


def read_row_groups(source: IO[bytes], footer: Struct) -> Iterator[RowGroup]:
    for group in footer[_FILE_ROW_GROUPS][1]:
        columns = [chunk[_CHUNK_COLUMN][1] for chunk in group[_GROUP_CHUNKS][1]]
        yield RowGroup(group, {first_string_in(each[_COLUMN_PATH]): _read_pages(source, each) for each in columns})


def _read_pages(source: IO[bytes], column: Struct) -> list[Page]:
    start, size = integer_in(column[_COLUMN_DATA_OFFSET]), integer_in(column[_COLUMN_BYTES])
    if _COLUMN_DICTIONARY_OFFSET in column:
        start = integer_in(column[_COLUMN_DICTIONARY_OFFSET]) or start
    if size and not 0 < start < start + size <= source.seek(0, io.SEEK_END):
        raise ValueError("a column lies outside the file")
    source.seek(start if size else 0)
    chunk, end, pages = source.read(size), 0, []
    while end < size:
        header, start = read_struct(chunk, end, {})
        end = start + integer_in(header[_PAGE_BYTES])
        if not start <= end <= size:
            raise ValueError("a page lies outside its column")
        pages.append(Page(header, chunk[start:end]))
    return pages


def write_file(
    target: IO[bytes], footer: Struct, groups: Iterable[RowGroup], *, without_statistics: Collection[bytes] = ()
) -> int:
    """Writes the row groups under the schema of `footer`, with every checksum. Returns the number of rows."""
    target.write(_MAGIC)
    written = [_write_row_group(target, group, without_statistics) for group in groups]
    rows = sum(integer_in(group[_GROUP_ROWS]) for group in written)
    footer = footer | {_FILE_ROW_GROUPS: (LIST, written), _FILE_ROWS: integer_field(I64, rows)}
    footer.pop(_FILE_KEY_VALUES, None)  # polars' copy of the schema
    encoded = encode_struct(footer)
    target.write(_footer_checksum(encoded) + encoded + len(encoded).to_bytes(4, "little") + _MAGIC)
    return rows


def _write_row_group(target: IO[bytes], group: RowGroup, without_statistics: Collection[bytes]) -> Struct:
    """Returns the group's metadata for its new place. Optional fields that hold offsets are left out."""
    chunks = []
    for chunk, (name, pages) in zip(group.metadata[_GROUP_CHUNKS][1], group.pages.items(), strict=True):
        column = dict(chunk[_CHUNK_COLUMN][1])
        column.pop(_COLUMN_DICTIONARY_OFFSET, None)
        if name in without_statistics:
            column.pop(_COLUMN_STATISTICS, None)
        column |= _write_pages(target, pages)
        chunks.append({_CHUNK_OFFSET: _NO_OFFSET, _CHUNK_COLUMN: (STRUCT, column)})
    return {field: group.metadata[field] for field in (_GROUP_RAW_BYTES, _GROUP_ROWS)} | {_GROUP_CHUNKS: (LIST, chunks)}


def _write_pages(target: IO[bytes], pages: list[Page]) -> Struct:
    """Returns the fields of the column's metadata that say where its pages are."""
    start = end = target.tell()
    place, raw_bytes = {_COLUMN_DATA_OFFSET: start}, 0
    for page in pages:
        header = encode_struct(page.header | {_PAGE_CHECKSUM: integer_field(I32, page.checksum())})
        end += target.write(header) + target.write(page.content)
        raw_bytes += len(header) + integer_in(page.header[_PAGE_RAW_BYTES])
        if _PAGE_DICTIONARY in page.header:
            place = {_COLUMN_DICTIONARY_OFFSET: start, _COLUMN_DATA_OFFSET: end}
    place |= {_COLUMN_RAW_BYTES: raw_bytes, _COLUMN_BYTES: end - start}
    return {field: integer_field(I64, value) for field, value in place.items()}
