"""Open a Parquet file so that it neither fills memory nor changes a date."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.parquet_footer import Chunk, column_chunks
from dropflow.formats.raw import BLOCK_SIZE, ROWS_PER_BLOCK, shown

_MAX_LIST_VALUES = limits.MAX_CELL_BYTES // 2  # each takes a character and a comma
_FEWEST_ROWS = 32  # read at a time from a column whose values may be of any size


def open_parquet(file: BinaryIO, limit: int) -> tuple[pq.ParquetFile, int]:
    """The file, and how many rows to read at a time. `limit` is how many bytes it may unpack to."""
    parquet = _open(file)
    metadata, chunks = parquet.metadata, list(column_chunks(file))
    size = sum(chunk.size for chunk in chunks)
    # A few bytes can say that one value comes a billion times, so each counts as a byte at least.
    _check_size(max(size, metadata.num_rows, sum(chunk.values for chunk in chunks)), limit)
    largest = _largest_row(file, metadata, chunks, limit)
    if _has_far_moments(file, metadata):
        parquet = _open(file, coerce_int96_timestamp_unit="us")
    rows = min(metadata.num_rows * BLOCK_SIZE // max(size, 1), 4 * BLOCK_SIZE // max(largest, 1))
    return parquet, max(1, min(ROWS_PER_BLOCK, rows))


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


def _largest_row(file: BinaryIO, metadata: pq.FileMetaData, chunks: list[Chunk], limit: int) -> int:
    """About the most bytes that a row takes from values that repeat, which the declared sizes count once.

    Such columns are read first, in ways that keep memory small, and a file that they blow up is refused.
    """
    in_dictionaries, by_prefix, size, largest, prefix_bytes = set(), set(), 0, 0, 1
    for chunk in chunks:
        column = metadata.schema.column(chunk.position)
        if column.max_repetition_level and chunk.values > _MAX_LIST_VALUES * max(metadata.num_rows, 1):
            raise BadFile(f"Column {shown(column.path)} has lists that are larger than the limit for a cell.")
        if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
            size, largest = size + chunk.values * column.length, max(largest, column.length)
        elif column.physical_type == "BYTE_ARRAY" and chunk.shares_prefixes:
            by_prefix.add(column.path)
            prefix_bytes = max(prefix_bytes, chunk.size)
        elif column.physical_type == "BYTE_ARRAY" and chunk.has_dictionary:
            in_dictionaries.add(column.path)
    _check_size(size, limit)
    few_rows = max(_FEWEST_ROWS, min(ROWS_PER_BLOCK, limits.UNPACK_ALLOWANCE // prefix_bytes))
    unexpanded = sorted(in_dictionaries - by_prefix)
    for paths, rows in ((unexpanded, ROWS_PER_BLOCK), (sorted(by_prefix), few_rows)):
        if not paths:
            continue
        reader = _open(file, read_dictionary=unexpanded)
        for batch in reader.iter_batches(rows, columns=paths, use_threads=False):
            sizes = [_expanded(each) for column in batch.columns for each in _leaves(column)]
            size += sum(total for total, _ in sizes)
            largest = max(largest, sum(most for _, most in sizes))
            _check_size(size, limit)
    return largest


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    if isinstance(values.type, pa.BaseExtensionType):
        yield from _leaves(values.storage)
    elif pa.types.is_nested(values.type):
        for inner in values.flatten() if pa.types.is_struct(values.type) else [values.values]:
            yield from _leaves(inner)
    else:
        yield values


def _expanded(values: pa.Array) -> tuple[int, int]:
    """The bytes of all the values, and of the longest."""
    is_packed = pa.types.is_dictionary(values.type)
    try:
        lengths = pc.binary_length(values.dictionary if is_packed else values)
    except pa.ArrowNotImplementedError:  # a decimal, or a number beside the text in a map
        return 0, 0
    lengths = lengths.take(values.indices) if is_packed else lengths
    return pc.sum(lengths).as_py() or 0, pc.max(lengths).as_py() or 0
