"""CSV and its kin.

The file is cut into pieces at the ends of rows. A piece that is well formed is split quickly. Any other
goes to the standard library's strict parser, which reads it or finds the fault.
"""

import csv
from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import limits, lookalikes
from dropflow.formats.columns import check_width
from dropflow.formats.dialect import Dialect, detect_dialect, lines_of
from dropflow.formats.faults import Refusal
from dropflow.formats.layout import SAMPLE_ROWS, Layout, body_blocks, find_layout
from dropflow.formats.raw import Block, RawTable, RowFault, block_of_rows, shown
from dropflow.formats.text import TextFile, line_ends
from dropflow.formats.well_formed import MAX_CELLS, split_columns
from dropflow.settings import NO_SEPARATOR, FeedSettings

_HEAD_BYTES = 1 << 20
_END_OF_FILE = b"\x1a"  # DOS programs write it after the last line
_TEXT_GUARD = r'^="((?:[^"]|"")*)"$'  # how exports keep a spreadsheet from dropping leading zeros


def read_delimited(
    text: TextFile, settings: FeedSettings, known: Collection[str], *, named_tsv: bool
) -> RawTable:
    start, is_whole = _start(text)
    if settings.separator != NO_SEPARATOR:
        lookalikes.refuse_other_kinds(start)
    dialect, sample = detect_dialect(start, settings, named_tsv=named_tsv)
    if not is_whole and len(sample) < SAMPLE_ROWS and sample[-1].last_number > line_ends(start):
        sample.pop()  # it is cut short
        if not sample:
            raise BadFile(
                f"The header does not end within the first {limits.in_mib(_HEAD_BYTES)}. "
                "Check that this is a table, with a line of column names and then a line for each row."
            )
    check_width(len(sample[0].cells))
    if settings.separator != NO_SEPARATOR and sample[0].lead not in known:
        is_single = all(len(row.cells) == 1 for row in sample)
        if is_single or len(sample) == 1:
            lookalikes.refuse_error_message(sample[0])
        if is_single:
            lookalikes.check_single_column(sample, is_stated=bool(settings.separator))
    if not settings.quote and b"'" in start:
        lookalikes.check_quotes(sample)
    layout = find_layout(sample, settings, known, "line")
    reader = _Reader(text, start, dialect, layout, settings)
    notes = list(layout.notes)
    return RawTable(
        reader.header,
        lambda _: body_blocks(reader.blocks, layout, settings, notes),
        "delimited",
        has_header=bool(layout.header_rows),
        notes=notes,
    )


def _start(text: TextFile) -> tuple[bytes, bool]:
    """The text that the layout is found from, and whether it is all."""
    start = b""
    for block in text.blocks():
        start += block
        if len(start) > _HEAD_BYTES - 8:  # a block may end before a character that would not fit
            return start, False
    return start.rstrip(_END_OF_FILE), True


class _Reader:
    def __init__(
        self, text: TextFile, start: bytes, dialect: Dialect, layout: Layout, settings: FeedSettings
    ) -> None:
        self._text = text
        self._settings = settings
        self._header_line = layout.start_number if layout.header_rows else None
        top = (layout.header_rows or layout.body.rows)[:1]
        is_spaced = any(
            row.filled > 1 and all(cell.startswith(" ") for cell in row.cells[1:] if cell) for row in top
        )
        self._dialect = replace(dialect, spaced=True) if is_spaced and dialect.separator != " " else dialect
        lines = [len(line.encode()) for line in islice(lines_of(start), layout.body_number - 1)]
        title, self._body_offset = sum(lines[: layout.start_number - 1]), sum(lines)
        self.header = layout.headings(settings)
        check_width(width := len(self.header))

        rows = layout.body.rows
        longer = [row for row in rows if len(row.cells) > width and not "".join(row.cells[width:]).strip()]
        self._extra = int(bool(rows) and len(longer) == len(rows))  # rows end with a separator
        # Where the last column may be empty, a stray separator would shift cells into it unseen.
        self._ends_filled = all(row.cells[-1].strip() for row in rows if len(row.cells) == width)
        # Such files often have no quoting, and a lone quote must not swallow the lines after it.
        self._distrusts_quotes = not settings.quote and dialect.separator in "\t|" and width > 1
        if dialect.quote and ord(dialect.quote) in start[title : self._body_offset]:
            list(self._records(start[title : self._body_offset], title, is_last=True))  # for its faults

    def blocks(self) -> Iterator[Block]:
        offset, pending, left_over, to_skip = self._body_offset, b"", 0, self._body_offset
        for more in self._text.blocks():
            pending += more[to_skip:] if to_skip else more
            to_skip = max(0, to_skip - len(more))
            if len(pending) < min(2 * left_over, limits.MAX_ROW_BYTES):
                continue  # parsing a huge row again after every block would take quadratic time
            used = yield from self._parse(pending, offset, is_last=False)
            offset, pending = offset + used, pending[used:]
            left_over = len(pending)
            if left_over > limits.MAX_ROW_BYTES:
                raise BadFile(
                    f"The row on line {self._text.line_at(offset)} is longer than the limit of "
                    f"{limits.in_mib(limits.MAX_ROW_BYTES)}. Look for an unclosed quote there, or shorten it."
                )
        yield from self._parse(pending.rstrip(_END_OF_FILE), offset, is_last=True)

    def _parse(self, data: bytes, offset: int, *, is_last: bool) -> Generator[Block, None, int]:
        """The whole rows at the start of `data`. Returns how many bytes they take."""
        # A last CR may be half of a line end.
        lines = data if is_last else data[: _after_last_line_end(data, len(data) - data.endswith(b"\r"))]
        if not lines:
            return 0
        if lines.isspace():  # many blank lines say no more than one
            yield block_of_rows([(offset, [""] * len(self.header))], self._line)
            return len(lines)
        quote = (self._dialect.quote or "\0").encode()
        piece = lines if is_last else _without_open_quote(lines, quote)
        if columns := self._split(piece):
            starts: list[int] = []
            yield self._unguarded(Block(columns, partial(self._locate, piece, offset, starts)), piece)
            return len(piece)

        rows: list[tuple[int, list[str]]] = []
        faults, end, width, fatal = {}, offset, len(self.header), None
        try:
            for start, end, cells in self._records(lines, offset, is_last=is_last):
                if fault := self._fault(cells, lines[start - offset : end - offset]):
                    faults[len(rows)] = fault
                rows.append((start, cells if len(cells) == width else (cells + [""] * width)[:width]))
                if len(rows) * width > MAX_CELLS:
                    yield self._unguarded(block_of_rows(rows, self._line, faults), lines)
                    rows, faults = [], {}
        except BadFile as error:
            fatal = error
        if rows:
            yield self._unguarded(block_of_rows(rows, self._line, faults), lines)
        if fatal:
            raise fatal
        return end - offset

    def _unguarded(self, block: Block, piece: bytes) -> Block:
        if self._dialect.quote != '"' or b'"' not in piece or b'="' not in piece:
            return block
        return replace(block, columns=list(map(_without_guards, block.columns)))

    def _split(self, piece: bytes) -> list[pa.Array] | None:
        width = len(self.header) + self._extra
        columns = split_columns(piece, self._dialect, width, distrusts_quotes=self._distrusts_quotes)
        if columns and self._extra and (extra := columns.pop()).null_count < len(extra):
            return None
        return columns

    def _records(self, data: bytes, offset: int, *, is_last: bool) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's start, end and cells. A row left open at the end is a fault only in the last piece."""
        start = end = line_start = offset
        ran_out = False

        def lines() -> Iterator[str]:
            nonlocal end, line_start, ran_out
            for line in lines_of(data):
                line_start, end = end, end + len(line.encode())
                yield line
            ran_out = True

        try:
            for cells in self._dialect.parse(lines()):
                yield start, end, cells
                start = end
        except csv.Error as error:
            if ran_out and not is_last:
                return
            row = data[start - offset : end - offset].decode().rstrip("\r\n")
            first, last = self._text.line_at(start), self._text.line_at(line_start)
            raise self._bad_quoting(row, first, None if ran_out else last) from error

    def _bad_quoting(self, row: str, first: int, last: int | None) -> Refusal:
        """`last` is the line with text after a closing quote; None if the quote is never closed."""
        if last is None:
            said = (
                f"The row on line {first} has an unclosed quote: {shown(row)}. "
                "If the file was cut short, send it again; otherwise close the quote."
            )
        else:
            opened = f" in the row that starts on line {first}" if first != last else ""
            said = (
                f"Line {last} has text after a closing quote{opened}: {shown(row)}. "
                'Put the whole cell in quotes, and write each quote inside it twice ("").'
            )
        if not self._dialect.escapes and f"\\{self._dialect.quote}" in row:
            return Refusal(f"{said} Or set `escape: backslash` for the feed.", {"escape": "backslash"})
        if self._distrusts_quotes:
            return Refusal(f"{said} If the file has no quoting, set `quote: none`.", {"quote": "none"})
        return Refusal(said)

    def _fault(self, cells: list[str], written: bytes) -> RowFault | None:
        width, separator = len(self.header), self._dialect.separator.encode()
        lines = written.splitlines() if self._distrusts_quotes and b'"' in written else []
        if len(lines) > 1 and all(line.count(separator) >= width - 1 for line in lines if line):
            return RowFault(
                "swallowed",
                f" opens a quote that takes in {len(lines)} lines, and each looks like a row. Set "
                "`quote: none` for the feed if they are rows, or `quote: double` if they are one.",
                {"quote": "none"},
            )
        if len(cells) == width or not "".join(cells).strip():
            return None
        cure: dict[str, object] = {}
        if len(cells) > width:
            if (self._extra or self._ends_filled) and not "".join(cells[width:]).strip():
                return None
            fault = f"The first one too many is {shown(cells[width])}. Quote cells that hold the separator."
            if not self._dialect.escapes and b"\\" + separator in written:
                fault, cure = f"{fault} Or set `escape: backslash`.", {"escape": "backslash"}
        elif self._settings.allow_short_rows or (self.header[len(cells) :] == [""] and self._header_line):
            return None  # in the second case, a separator ends the header only
        else:
            cure = {"allow_short_rows": True}
            column = shown(self.header[len(cells)]) if self.header[len(cells)] else len(cells) + 1
            fault = (
                f"It ends at {shown(cells[-1])}, before column {column}. Complete or remove it or, "
                "if the sender leaves out empty cells, set `allow_short_rows: true`."
            )
        fields = "1 field" if len(cells) == 1 else f"{len(cells)} fields"
        said = f" has {fields}, but the {'header' if self._header_line else 'table'} has {width}. {fault}"
        if self._header_line:
            said += f" If line {self._header_line} is not the header, set `header_row` for the feed."
        return RowFault(
            "long" if len(cells) > width else "short", said, cure, spoils_row_only=True, fields=cells
        )

    def _locate(self, piece: bytes, offset: int, starts: list[int], index: int) -> str:
        """`starts` keeps where the piece's rows start, from the first call on."""
        if not starts:
            starts += (start for start, _, _ in self._records(piece, offset, is_last=True))
        return self._line(starts[index])

    def _line(self, offset: int) -> str:
        return f"Line {self._text.line_at(offset)}"


def _without_guards(values: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(values, 2, -1), '""', '"')
    cells = pc.if_else(pc.match_substring_regex(values, _TEXT_GUARD), inner, values)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _after_last_line_end(data: bytes, before: int) -> int:
    line_feed = data.rfind(b"\n", 0, before)
    return max(line_feed, data.rfind(b"\r", line_feed + 1, before)) + 1


def _without_open_quote(lines: bytes, quote: bytes) -> bytes:
    """Drop last lines until the quotes pair up, which is the end of a row in all but unusual files."""
    end = len(lines)
    unpaired = quote in lines and lines.count(quote) % 2
    while unpaired:
        previous = _after_last_line_end(lines, lines.rfind(quote, 0, end))
        unpaired ^= lines.count(quote, previous, end) % 2
        end = previous
    return lines[:end]
