"""CSV and its kin.

The file is cut into pieces at the ends of rows. Arrow parses a piece that is well formed, with no Python
for each row. Arrow forgives bad quoting and knows no line numbers, so any other piece goes to the standard
library's strict parser, which reads it or finds the fault.
"""

import csv
import io
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.dialect import Dialect, detect_dialect
from dropflow.formats.raw import Block, DeclaredTypes, RawTable, block_of_rows, shown
from dropflow.formats.text import TextFile
from dropflow.settings import FeedSettings

_BYTE_ORDER_MARK = "\ufeff".encode()


def read_delimited(text: TextFile, settings: FeedSettings, *, named_tsv: bool) -> RawTable:
    start = next(text.blocks(), b"")
    dialect = detect_dialect(start.decode(), settings, named_tsv=named_tsv)
    reader = _Reader(text, start, dialect, settings.allow_short_rows)
    return RawTable(reader.header, reader.blocks, "delimited")


class _Reader:
    def __init__(self, text: TextFile, start: bytes, dialect: Dialect, allow_short_rows: bool) -> None:
        self._text = text
        self._dialect = dialect
        self._allow_short_rows = allow_short_rows
        title = sum(len(line.encode()) for line in islice(_lines(start), dialect.header_line - 1))
        _, self._body_offset, self.header = next(self._records(start[title:], title, is_last=True))
        if self._body_offset == len(start) and start[-1:] not in b"\r\n":
            self._check_nothing_follows(len(start))
        check_width(len(self.header))

    def _check_nothing_follows(self, size: int) -> None:
        if sum(map(len, islice(self._text.blocks(), 2))) > size:
            raise BadFile(
                f"The header does not end within the first {limits.in_mib(size)}. "
                "Check that this is a table, with a line of column names and then a line for each row."
            )

    def blocks(self, _: DeclaredTypes) -> Iterator[Block]:
        blocks = self._text.blocks()
        offset, pending, left_over = self._body_offset, b"", 0
        for more in chain([next(blocks)[offset:]], blocks):
            pending += more
            if len(pending) < min(2 * left_over, limits.MAX_ROW_BYTES):
                continue  # parsing a huge row again after every block would take quadratic time
            block, used = self._parse(pending, offset, is_last=False)
            if block:
                yield block
            offset, pending = offset + used, pending[used:]
            left_over = len(pending)
            if left_over > limits.MAX_ROW_BYTES:
                raise BadFile(
                    f"The row on line {self._text.line_at(offset)} is longer than the limit of "
                    f"{limits.in_mib(limits.MAX_ROW_BYTES)}. Look for an unclosed quote there, or shorten it."
                )
        block, _used = self._parse(pending, offset, is_last=True)
        if block:
            yield block

    def _parse(self, data: bytes, offset: int, *, is_last: bool) -> tuple[Block | None, int]:
        """The whole rows at the start of `data`, and how many bytes they take."""
        lines = data if is_last else data[: _after_last_line_end(data, len(data))]
        if not lines:
            return None, 0
        piece = lines if is_last else _without_open_quote(lines)
        if columns := self._parse_with_arrow(piece):
            return Block(columns, partial(self._locate, piece, offset)), len(piece)

        rows, end = [], offset
        for start, end, cells in self._records(lines, offset, is_last=is_last):  # noqa: B007
            if row := self._fitted(cells, start):
                rows.append((start, row))
        block = block_of_rows(rows, self._line) if rows else None
        return block, end - offset

    def _parse_with_arrow(self, piece: bytes) -> list[pa.Array] | None:
        separator = self._dialect.separator
        # Arrow would drop a U+FEFF that happens to start the piece.
        if self._dialect.spaced or not piece or piece.startswith(_BYTE_ORDER_MARK):
            return None
        has_quotes = b'"' in piece
        if has_quotes and not _is_well_quoted(piece, separator):
            return None
        names = [str(position) for position in range(len(self.header) + self._dialect.closed)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(piece),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
        if self._dialect.closed and columns.pop().null_count < len(table):
            return None
        return columns

    def _records(self, data: bytes, offset: int, *, is_last: bool) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's start, end and cells. A row left open at the end is a fault only in the last piece."""
        start = end = line_start = offset
        ran_out = False

        def lines() -> Iterator[str]:
            nonlocal end, line_start, ran_out
            for line in _lines(data):
                line_start, end = end, end + len(line.encode())
                yield line
            ran_out = True

        dialect = self._dialect
        reader = csv.reader(
            lines(), delimiter=dialect.separator, skipinitialspace=dialect.spaced, strict=True
        )
        try:
            for cells in reader:
                yield start, end, cells
                start = end
        except csv.Error as error:
            if ran_out and not is_last:
                return
            row = shown(data[start - offset : end - offset].decode().rstrip("\r\n"))
            first, last = self._text.line_at(start), self._text.line_at(line_start)
            if ran_out:
                raise BadFile(
                    f"The row on line {first} has an unclosed quote: {row}. "
                    "If the file was cut short, send it again; otherwise close the quote."
                ) from error
            opened = f" in the row that starts on line {first}" if first != last else ""
            raise BadFile(
                f"Line {last} has text after a closing quote{opened}: {row}. "
                'Put the whole cell in quotes, and write each quote inside it twice ("").'
            ) from error

    def _fitted(self, cells: list[str], start: int) -> list[str] | None:
        """The row at the header's width, or None for a blank line."""
        width = len(self.header)
        if len(cells) == width:
            return cells
        if not "".join(cells).strip():
            return None
        if self._dialect.closed and len(cells) == width + 1 and not cells[-1].strip():
            return cells[:-1]
        if len(cells) > width:
            fault = f"The first one too many is {shown(cells[width])}. Quote cells that hold the separator."
        elif self._allow_short_rows or self.header[len(cells) :] == [""]:  # a separator ends the header only
            return cells + [""] * (width - len(cells))
        else:
            fault = (
                f"It ends at {shown(cells[-1])}, before column {shown(self.header[len(cells)])}. Complete or "
                "remove it or, if the sender leaves out empty cells, set `allow_short_rows: true`."
            )
        fields = "1 field" if len(cells) == 1 else f"{len(cells)} fields"
        raise BadFile(
            f"{self._line(start)} has {fields}, but the header has {width}. "
            f"{fault} If line {self._dialect.header_line} is not the header, set `header_row` for the feed."
        )

    def _locate(self, piece: bytes, offset: int, index: int) -> str:
        starts = (start for start, _, cells in self._records(piece, offset, is_last=True) if cells)
        return self._line(next(islice(starts, index, None)))

    def _line(self, offset: int) -> str:
        return f"Line {self._text.line_at(offset)}"


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _after_last_line_end(data: bytes, before: int) -> int:
    line_feed = data.rfind(b"\n", 0, before)
    return max(line_feed, data.rfind(b"\r", line_feed + 1, before)) + 1


def _without_open_quote(lines: bytes) -> bytes:
    """Drop last lines until the quotes pair up, which is the end of a row in all but unusual files."""
    end = len(lines)
    unpaired = b'"' in lines and lines.count(b'"') % 2
    while unpaired:
        previous = _after_last_line_end(lines, lines.rfind(b'"', 0, end))
        unpaired ^= lines.count(b'"', previous, end) % 2
        end = previous
    return lines[:end]


def _is_well_quoted(piece: bytes, separator: str) -> bool:
    """Whether each cell that opens with a quote closes with one. Arrow's regular expressions run in C."""
    ends = rf"\x{ord(separator):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    matches = pc.match_substring_regex(pa.array([piece], pa.binary()), rf"\A{cell}(?:[{ends}]{cell})*\z")
    return bool(matches[0].as_py())
