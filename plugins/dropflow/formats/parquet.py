"""Parquet, with each of its types written as text that loses nothing."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats.damage import refusing_damage
from dropflow.formats.json_text import hex_text, json_text
from dropflow.formats.parquet_opening import open_parquet
from dropflow.formats.raw import (
    Block,
    DeclaredTypes,
    RawTable,
    RowFault,
    needs_decimal_comma,
    shown,
    text_bytes,
)
from dropflow.settings import FeedSettings

_BINARY = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_fixed_size_binary,
    pa.types.is_binary_view,
)


def read_parquet(file: BinaryIO, limit: int, settings: FeedSettings) -> RawTable:
    with refusing_damage("Parquet"):
        parquet, rows_per_block = open_parquet(file, limit)
        schema = parquet.schema_arrow

    def blocks(types: DeclaredTypes) -> Iterator[Block]:
        rows_before = 0
        with refusing_damage("Parquet"):
            for batch in parquet.iter_batches(rows_per_block, use_threads=False):
                batch.validate(full=True)  # nothing else checks that its text is UTF-8
                locate = partial(_locate, rows_before)
                columns = [_cells(*each, settings) for each in zip(batch.columns, types, strict=True)]
                faults = {
                    index: RowFault(
                        "NUL",
                        f", column {shown(heading)}: {shown(cells[index].as_py())} holds a NUL byte, which "
                        "Postgres cannot store. Remove it.",
                        spoils_row_only=True,
                    )
                    for heading, cells in zip(schema.names, columns, strict=True)
                    if b"\0" in text_bytes(cells)
                    for index in pc.indices_nonzero(pc.match_substring(cells, "\0")).to_pylist()
                }
                yield Block(columns, locate, faults)
                rows_before += batch.num_rows

    is_number = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    native = {at for at, kind in enumerate(schema.types) if any(test(kind) for test in is_number)}
    return RawTable(schema.names, blocks, "parquet", native)


def _locate(rows_before: int, index: int) -> str:
    return f"Row {rows_before + index + 1}"


def _cells(values: pa.Array, declared: str | None, settings: FeedSettings) -> pa.Array:
    text = _as_text(values)
    is_fraction = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    if is_fraction and needs_decimal_comma(declared, settings):
        return pc.replace_substring(text, ".", ",")
    return pc.if_else(pc.equal(text, ""), None, text)


def _as_text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _as_text(values.dictionary_decode())
    if isinstance(kind, pa.UuidType):
        return _each(str, values)
    if isinstance(kind, pa.BaseExtensionType):
        return _as_text(values.storage)
    if pa.types.is_nested(kind):
        return _each(json_text, values.cast(_with_times_as_text(kind)))
    if any(is_binary(kind) for is_binary in _BINARY):
        return _each(hex_text, values)
    if pa.types.is_duration(kind):
        places = {"s": 0, "ms": 3, "us": 6, "ns": 9}[kind.unit]
        return _each(lambda count: f"{Decimal(count).scaleb(-places):f} seconds", values.cast(pa.int64()))
    text = values.cast(pa.string())
    if pa.types.is_temporal(kind) and b"out of range" in text_bytes(text):  # Arrow writes that, and goes on
        raise BadFile("The file holds a date or a time that is out of range. Correct it.")
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring_regex(text, r"\.0+(\D|$)", r"\1")
    if pa.types.is_decimal(kind) and pc.any(pc.match_substring(text, "E")).as_py():
        return _each(json_text, values)  # Arrow writes a zero with ten places as 0E-10
    return text


def _each(write: Callable[[Any], str], values: pa.Array) -> pa.Array:
    items = values.to_pylist(maps_as_pydicts="strict")
    return pa.array([None if item is None else write(item) for item in items], pa.string())


def _with_times_as_text(kind: pa.DataType) -> pa.DataType:
    """Python's own times have no nanoseconds, so Arrow writes those inside a nested value."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_times_as_text(kind.key_type), _with_times_as_text(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.large_list(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
