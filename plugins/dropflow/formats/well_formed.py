"""Split a piece of delimited text into columns with no Python for each row, if it is well formed.

Arrow forgives bad quoting and knows no line numbers, so it gets only the pieces that have no fault.
"""

import csv
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropflow.formats.dialect import ONE_COLUMN, Dialect, lines_of
from dropflow.formats.text import line_ends

MAX_CELLS = 1 << 21  # in one block; blank lines under a wide header could fill memory
_SMALL_BYTES = 1 << 14  # Python splits this much in less time than Arrow's reader takes to start
_BYTE_ORDER_MARK = "\ufeff".encode()
_RARE = "\x1f"  # Arrow's separator for a single column


def split_columns(
    piece: bytes, dialect: Dialect, width: int, *, distrusts_quotes: bool
) -> list[pa.Array] | None:
    """A blank line gives a row of nulls. None if the strict parser must read the piece."""
    separator = _RARE if dialect.separator == ONE_COLUMN else dialect.separator
    # Arrow would drop a U+FEFF that happens to start the piece.
    if dialect.spaced or not piece or piece.startswith(_BYTE_ORDER_MARK):
        return None
    if (dialect.escapes and b"\\" in piece) or (dialect.separator == ONE_COLUMN and ord(_RARE) in piece):
        return None
    quote = dialect.quote if dialect.quote and ord(dialect.quote) in piece else None
    if len(piece) < _SMALL_BYTES and not (quote and distrusts_quotes):
        small = _parse_small(piece, dialect, width) if quote else _split_small(piece, separator, width)
        if small:
            return small
    if quote and not _is_well_quoted(piece, separator, quote, distrusts_quotes):
        return None
    if width > 20 and line_ends(piece) * width > max(MAX_CELLS, 2 * len(piece)):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                newlines_in_values=bool(quote),
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]


def _split_small(piece: bytes, separator: str, width: int) -> list[pa.Array] | None:
    between = separator.encode()
    lines = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in piece else piece
    lines = lines.removesuffix(b"\n")
    frame = lines.translate(None, _all_bytes_but(between + b"\n")) + b"\n"
    if frame != (between * (width - 1) + b"\n") * (len(frame) // width):
        return None
    cells = lines.replace(b"\n", between).split(between)
    values = cells if all(cells) else [cell or None for cell in cells]
    return [pa.array(values[position::width], pa.binary()).view(pa.string()) for position in range(width)]


@cache
def _all_bytes_but(kept: bytes) -> bytes:
    return bytes(range(256)).translate(None, kept)


def _parse_small(piece: bytes, dialect: Dialect, width: int) -> list[pa.Array] | None:
    try:
        rows = list(dialect.parse(lines_of(piece)))
    except csv.Error:
        return None
    if set(map(len, rows)) != {width}:
        return None
    return [pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)]


def _is_well_quoted(piece: bytes, separator: str, quote: str, distrusts_quotes: bool) -> bool:
    """Whether each cell that opens with a quote closes with one. Arrow's regular expressions run in C."""
    between = rf"\x{ord(separator):02x}"
    ends = rf"{between}\r\n"
    inside = rf"(?:[^{quote}]|{quote * 2})*"
    if distrusts_quotes:  # a cell may hold separators or line ends, but not both
        inside = rf"(?:(?:[^{quote}{between}]|{quote * 2})*|(?:[^{quote}\r\n]|{quote * 2})*)"
    cell = rf"(?:{quote}{inside}{quote}|[^{quote}{ends}][^{ends}]*)?"
    matches = pc.match_substring_regex(pa.array([piece], pa.binary()), rf"\A{cell}(?:[{ends}]{cell})*\z")
    return bool(matches[0].as_py())
