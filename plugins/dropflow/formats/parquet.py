"""Parquet, with each of its types written as text that loses nothing."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.damage import refusing_damage
from dropflow.formats.json_text import hex_text, json_text
from dropflow.formats.parquet_footer import Chunk, column_chunks
from dropflow.formats.raw import (
    BLOCK_SIZE,
    ROWS_PER_BLOCK,
    Block,
    DeclaredTypes,
    RawTable,
    RowFault,
    needs_decimal_comma,
    shown,
    text_bytes,
)
from dropflow.settings import FeedSettings

_MAX_LIST_VALUES = limits.MAX_CELL_BYTES // 2  # each takes a character and a comma
_BINARY = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_fixed_size_binary,
    pa.types.is_binary_view,
)


def read_parquet(file: BinaryIO, limit: int, settings: FeedSettings) -> RawTable:
    with refusing_damage("Parquet"):
        parquet = _open(file)
        schema, metadata = parquet.schema_arrow, parquet.metadata
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        # A few bytes can say that one value comes a billion times, so each counts as a byte at least.
        chunks = list(column_chunks(file))
        _check_size(max(size, metadata.num_rows, sum(chunk.values for chunk in chunks)), limit)
        repeats = _longest_values(file, metadata, chunks, limit)
        if _has_far_moments(file, metadata):
            parquet = _open(file, coerce_int96_timestamp_unit="us")
    rows_per_block = min(metadata.num_rows * BLOCK_SIZE // max(size, 1), 4 * BLOCK_SIZE // max(repeats, 1))
    rows_per_block = max(1, min(ROWS_PER_BLOCK, rows_per_block))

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


def _open(file: BinaryIO, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        buffer_size=limits.MIB,
        pre_buffer=False,
        page_checksum_verification=True,
        **options,
    )


def _has_far_moments(file: BinaryIO, metadata: pq.FileMetaData) -> bool:
    """Spark's INT96 is read as nanoseconds, which wrap around outside the years 1677 to 2262."""
    columns = map(metadata.schema.column, range(metadata.num_columns))
    paths = [column.path for column in columns if column.physical_type == "INT96"]
    if not paths:
        return False
    batches = _open(file, coerce_int96_timestamp_unit="ms").iter_batches(columns=paths, use_threads=False)
    leaves = (leaf for batch in batches for column in batch.columns for leaf in _leaves(column))
    return any(
        (pc.max(pc.abs(leaf.cast(pa.int64()))).as_py() or 0) >= 2**63 // 10**6
        for leaf in leaves
        if pa.types.is_timestamp(leaf.type)
    )


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BadFile(
            f"The file unpacks to more than {limits.in_mib(limit)}, the limit for a Parquet file of its "
            "size. If it is genuine, write it without compression and without dictionaries."
        )


def _longest_values(file: BinaryIO, metadata: pq.FileMetaData, chunks: list[Chunk], limit: int) -> int:
    """About the most bytes that one row takes from dictionaries, which the declared sizes do not count.

    The dictionaries are read unexpanded, and a file that they would blow up is refused.
    """
    suspects, fixed, longest = set(), 0, 0
    for chunk in chunks:
        column = metadata.schema.column(chunk.position)
        if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
            fixed += chunk.values * column.length
            longest = max(longest, column.length)
        elif column.physical_type == "BYTE_ARRAY" and chunk.has_dictionary:
            suspects.add(column.path)
        if column.max_repetition_level and chunk.values > _MAX_LIST_VALUES * max(metadata.num_rows, 1):
            raise BadFile(f"Column {shown(column.path)} has lists that are larger than the limit for a cell.")
    size = fixed
    if suspects:
        packed = _open(file, read_dictionary=sorted(suspects))
        for batch in packed.iter_batches(ROWS_PER_BLOCK, columns=sorted(suspects), use_threads=False):
            sizes = [_expanded(each) for column in batch.columns for each in _leaves(column)]
            size += sum(total for total, _ in sizes)
            longest = max(longest, sum(most for _, most in sizes))
            _check_size(size, limit)
    _check_size(size, limit)
    return longest


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    if isinstance(values.type, pa.BaseExtensionType):
        yield from _leaves(values.storage)
    elif pa.types.is_nested(values.type):
        for inner in values.flatten() if pa.types.is_struct(values.type) else [values.values]:
            yield from _leaves(inner)
    else:
        yield values


def _expanded(values: pa.Array) -> tuple[int, int]:
    """The bytes of all the values of a dictionary array, and of its longest."""
    if not pa.types.is_dictionary(values.type) or pa.types.is_decimal(values.type.value_type):
        return 0, 0
    lengths = pc.binary_length(values.dictionary).take(values.indices)
    return pc.sum(lengths).as_py() or 0, pc.max(lengths).as_py() or 0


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
