"""What a Parquet file's footer says of each column chunk.

pyarrow has this too, but asking it about a damaged chunk ends the process. The footer is in Thrift's
compact protocol, where a struct is a run of numbered fields.
"""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

# Numbers of fields and of encodings, from parquet.thrift.
_ROW_GROUPS, _COLUMNS, _DETAILS, _ENCODINGS, _VALUE_COUNT, _SIZE = 4, 1, 3, 2, 5, 6
_DICTIONARY_ENCODINGS = {2, 8}
_PREFIX_ENCODING = 7
# Thrift's types.
_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _STRUCT = 1, 2, 3, 7, 8, 12
_INTEGERS, _LISTS = (4, 5, 6), (9, 10)


class Chunk(NamedTuple):
    position: int  # of its column, among the schema's leaves
    values: int
    size: int  # in bytes, uncompressed but still encoded
    has_dictionary: bool
    shares_prefixes: bool  # a value may start with all of the one before it


def column_chunks(file: BinaryIO) -> Iterator[Chunk]:
    file.seek(-8, io.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(-8 - size, io.SEEK_END)
    for group in _value(io.BytesIO(file.read(size)), _STRUCT)[_ROW_GROUPS]:
        for position, column in enumerate(group[_COLUMNS]):
            details = column[_DETAILS]
            yield Chunk(
                position,
                max(details[_VALUE_COUNT], 0),
                max(details[_SIZE], 0),
                not _DICTIONARY_ENCODINGS.isdisjoint(details[_ENCODINGS]),
                _PREFIX_ENCODING in details[_ENCODINGS],
            )


def _value(data: BinaryIO, kind: int) -> Any:
    if kind in _INTEGERS:
        number = _unsigned(data)
        return number >> 1 ^ -(number & 1)
    if kind in _LISTS:
        count, item_kind = divmod(data.read(1)[0], 16)
        return [_value(data, item_kind) for _ in range(_unsigned(data) if count == 15 else count)]
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := data.read(1)[0]:
            step, field_kind = divmod(head, 16)
            number = number + step if step else _value(data, _INTEGERS[0])
            fields[number] = None if field_kind in (_TRUE, _FALSE) else _value(data, field_kind)
        return fields
    size = _unsigned(data) if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
    if len(data.read(size)) < size:
        raise ValueError("the footer is cut short")
    return None


def _unsigned(data: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = data.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number
