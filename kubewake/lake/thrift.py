"""Thrift's compact protocol, in which Parquet writes its footer and page headers.

A value stays encoded unless the caller asks for it, so what kubewake does not know is written back as it was. For a
small file, decoding every value would also cost more than encoding its rows. Bytes that are not valid raise ValueError
or IndexError.
"""

from collections.abc import Mapping
from typing import Any

Field = tuple[int, Any]
"""Its type, and its encoded value. An opened field has a Struct instead, or a list of them."""

Struct = dict[int, Field]  # by the fields' numbers
Opened = Mapping[int, "Opened"]

_TRUE, _FALSE, _BYTE, _I16, I32, I64, _DOUBLE, _BINARY, LIST, _SET, _MAP, STRUCT = range(1, 13)


def read_struct(data: bytes, at: int, opened: Opened) -> tuple[Struct, int]:
    """The struct that starts `at`, and its end. `opened` has the fields to open, each with those to open inside it."""
    struct: Struct = {}
    number = 0
    while header := data[at]:
        kind, start = header & 15, at + 1
        if header > 15:
            number += header >> 4
        else:
            number, start = _read_signed(data, start)
        if number in opened:
            value, at = _read_opened(data, start, kind, opened[number])
            struct[number] = kind, value
        else:
            at = start if kind <= _FALSE else _end_of_value(data, start, kind)  # a boolean's type is its value
            struct[number] = kind, data[start:at]
    return struct, at + 1


def _read_opened(data: bytes, at: int, kind: int, opened: Opened) -> tuple[Struct | list[Struct], int]:
    if kind == STRUCT:
        return read_struct(data, at, opened)
    count, item_kind, at = _read_list_header(data, at)
    if kind != LIST or (count and item_kind != STRUCT):
        raise ValueError("a part of Parquet's metadata has the wrong type")
    items = []
    for _ in range(count):
        item, at = read_struct(data, at, opened)
        items.append(item)
    return items, at


def _end_of_value(data: bytes, at: int, kind: int) -> int:
    if _I16 <= kind <= I64:
        while data[at] > 127:
            at += 1
        return at + 1
    if kind == STRUCT:
        while header := data[at]:
            at = at + 1 if header > 15 else _end_of_value(data, at + 1, _I16)
            if header & 15 > _FALSE:
                at = _end_of_value(data, at, header & 15)
        return at + 1
    if kind == _BINARY:
        length, at = _read_unsigned(data, at)
        return at + length
    if kind in (LIST, _SET):
        count, item_kind, at = _read_list_header(data, at)
        for _ in range(count):
            at = _end_of_value(data, at, item_kind)
        return at
    if kind in (_TRUE, _FALSE, _BYTE, _DOUBLE):
        return at + (8 if kind == _DOUBLE else 1)
    raise ValueError(f"Parquet's metadata has no values of type {kind}")


def _read_list_header(data: bytes, at: int) -> tuple[int, int, int]:
    """The number of items, their type, and where they start."""
    count, item_kind, at = data[at] >> 4, data[at] & 15, at + 1
    if count == 15:
        count, at = _read_unsigned(data, at)
    if count > len(data):
        raise ValueError("a list in Parquet's metadata is longer than the metadata")
    return count, item_kind, at


def _read_signed(data: bytes, at: int) -> tuple[int, int]:
    zigzag, at = _read_unsigned(data, at)
    return (zigzag >> 1) ^ -(zigzag & 1), at


def _read_unsigned(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[at]) > 127:
        value |= (byte & 127) << shift
        shift += 7
        at += 1
    return value | byte << shift, at + 1


def integer_in(field: Field) -> int:
    return _read_signed(field[1], 0)[0]


def first_string_in(field: Field) -> bytes:
    """Of a list of strings."""
    data: bytes = field[1]
    length, at = _read_unsigned(data, _read_list_header(data, 0)[2])
    return data[at : at + length]


def integer_field(kind: int, value: int) -> Field:
    return kind, _encode_unsigned((value << 1) ^ (value >> 63))


def encode_struct(struct: Struct) -> bytearray:
    output, previous = bytearray(), 0
    for number in sorted(struct):
        kind, value = struct[number]
        if 0 < number - previous < 16:
            output.append((number - previous) << 4 | kind)
        else:
            output.append(kind)
            output += integer_field(_I16, number)[1]
        if isinstance(value, bytes):
            output += value
        else:
            output += encode_struct(value) if kind == STRUCT else _encode_list(value)
        previous = number
    output.append(0)
    return output


def _encode_list(items: list[Struct]) -> bytes:
    header = bytes([min(len(items), 15) << 4 | STRUCT])
    return b"".join([header, _encode_unsigned(len(items)) if len(items) >= 15 else b"", *map(encode_struct, items)])


def _encode_unsigned(value: int) -> bytes:
    output = bytearray()
    while value > 127:
        output.append(value & 127 | 128)
        value >>= 7
    output.append(value)
    return bytes(output)
