"""The table on one sheet."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from dropflow.errors import BadFile
from dropflow.formats.columns import check_width
from dropflow.formats.damage import refusing_damage
from dropflow.formats.faults import Refusal
from dropflow.formats.layout import SAMPLE_ROWS, Layout, Row, body_blocks, find_layout
from dropflow.formats.raw import (
    ROWS_PER_BLOCK,
    UNSTORABLE,
    Block,
    DeclaredTypes,
    RawTable,
    RowFault,
    needs_decimal_comma,
    shown,
    text_bytes,
)
from dropflow.formats.workbook.cell_text import cell_text, column_text
from dropflow.formats.workbook.sheet import Merge, Sheet, column_letters
from dropflow.settings import FeedSettings

KIND = "a workbook"
_LEAST_ROWS = 100
_CELLS_PER_BLOCK = 24_000  # few enough for the processor's cache


def is_blank(values: Sequence[Any]) -> bool:
    return (nones := values.count(None)) == len(values) or nones + values.count("") == len(values)


def read_sheet(sheet: Sheet, settings: FeedSettings, known: Collection[str], suffix: str) -> RawTable:
    with refusing_damage(KIND):
        sample = list(islice(_text_rows(sheet, settings.header_row or 1), SAMPLE_ROWS))
    if not sample:
        raise BadFile(
            f"Sheet {shown(sheet.name)} has no header: there is nothing from row {settings.header_row or 1} "
            "on. Send it again with column names, or correct the feed's `sheet` or `header_row`."
        )
    left, right = _extent(sample)
    layout = find_layout([_cut(row, left, right) for row in sample], settings, known, "row")
    if settings.header_rows is None and layout.header_rows:
        _check_merged_header(sheet, sample, layout.start_number)
    # A title may stand to the left of the table.
    left, right = _extent([row for row in sample if row.number >= layout.start_number])
    if settings.columns:
        right = left + len(settings.columns)
    check_width(right - left)
    layout = _within(layout, sheet, sample, left, right)
    reader = _Reader(sheet, layout, settings, left, right)
    notes = list(layout.notes)
    return RawTable(
        layout.headings(settings),
        lambda types: body_blocks(lambda: reader.blocks(types), layout, settings, notes),
        "sheet",
        reader.native,
        bool(layout.header_rows),
        notes,
        suffix,
    )


def _check_merged_header(sheet: Sheet, sample: Sequence[Row], number: int) -> None:
    """A heading that is merged downwards shows how far the header reaches."""
    last = max((merge.bottom + 1 for merge in sheet.merges if merge.top + 1 == number), default=number)
    count = sum(number <= row.number <= last for row in sample)
    if count > 1:
        raise Refusal(
            f"Row {number} has headings that are merged down to row {last}. Set `header_rows: {count}` for "
            "the feed if all those rows are the header, or `header_rows: 1` if only the first is.",
            {"header_rows": count},
        )


def _text_rows(sheet: Sheet, first_number: int) -> Iterator[Row]:
    after_gap = False
    for number, values in islice(enumerate(sheet.rows(), 1), first_number - 1, None):
        row = None if is_blank(values) else Row(number, list(map(cell_text, values)), after_gap)
        if row and row.filled:
            yield row
        after_gap = not (row and row.filled)


def _extent(rows: Sequence[Row]) -> tuple[int, int]:
    filled = {position for row in rows for position, cell in enumerate(row.cells) if cell.strip()}
    return min(filled), max(filled) + 1


def _cut(row: Row, left: int, right: int) -> Row:
    cells = list(row.cells[left:right])
    return Row(row.number, cells + [""] * (right - left - len(cells)), row.after_gap)


def _within(layout: Layout, sheet: Sheet, sample: Sequence[Row], left: int, right: int) -> Layout:
    """The layout in the table's own columns, with the merged cells of its header filled."""
    by_number = {row.number: row for row in sample}
    with refusing_damage(KIND):
        top = islice(
            _filled_rows(sheet, layout.start_number - 1, right), layout.body_number - layout.start_number
        )
        filled = dict(enumerate(top, layout.start_number))
    header = [
        _cut(Row(row.number, list(map(cell_text, filled[row.number])), row.after_gap), left, right)
        for row in layout.header_rows
    ]
    if UNSTORABLE.search("".join(cell for row in header for cell in row.cells)):
        raise BadFile(f"The header of sheet {shown(sheet.name)} holds a NUL character. Remove it.")
    body = [_cut(by_number[row.number], left, right) for row in layout.body.rows]
    return replace(layout, header_rows=header, body=replace(layout.body, rows=body))


def _filled_rows(sheet: Sheet, first: int, right: int) -> Iterator[list[Any]]:
    """The rows from this index on, with a merged cell's value in each of its places left of `right`."""
    return _with_merges(sheet, first, right) if sheet.merges else islice(sheet.rows(), first, None)


def _with_merges(sheet: Sheet, first: int, right: int) -> Iterator[list[Any]]:
    starting: dict[int, list[Merge]] = defaultdict(list)
    for merge in sheet.merges:
        if merge.top >= first and 0 <= merge.left - sheet.left < min(right, sheet.width):
            starting[merge.top].append(merge)
    active: dict[int, tuple[int, int, object]] = {}  # by first column: the last row, the end, the value
    for index, values in islice(enumerate(sheet.rows()), first, None):
        for merge in starting.get(index, ()):
            start = merge.left - sheet.left
            # A remark across the whole table must not look like a row of data.
            is_banner = merge.right > merge.left and is_blank(values[:start] + values[start + 1 :])
            if values[start] is not None and not is_banner:
                end = min(max(merge.right, merge.left) - sheet.left + 1, right, sheet.width)
                active[start] = merge.bottom, end, values[start]
        reached = 0
        for start, (bottom, end, value) in sorted(active.items()):
            if start >= reached:
                values[start:end], reached = [value] * (end - start), end
            if bottom <= index:
                del active[start]
        yield values


class _Reader:
    def __init__(self, sheet: Sheet, layout: Layout, settings: FeedSettings, left: int, right: int) -> None:
        self._sheet = sheet
        self._layout = layout
        self._settings = settings
        self._left, self._right = left, right
        self.native: set[int] = set()

    def blocks(self, types: DeclaredTypes) -> Iterator[Block]:
        commas = [needs_decimal_comma(declared, self._settings) for declared in types]
        size = max(_LEAST_ROWS, min(ROWS_PER_BLOCK, _CELLS_PER_BLOCK // self._sheet.width))
        number = self._layout.body_number
        with refusing_damage(KIND):
            rows = _filled_rows(self._sheet, number - 1, self._right)
            while some := list(islice(rows, size)):
                yield self._block(some, number, commas)
                number += len(some)

    def _block(self, rows: list[list[Any]], first_number: int, commas: list[bool]) -> Block:
        left, right, faults = self._left, self._right, {}

        def fault(index: int, position: int, kind: str, said: str) -> None:
            cell = f"{column_letters(self._sheet.left + position)}{first_number + index}"
            faults[index] = RowFault(
                kind, f": cell {cell} holds {shown(cell_text(rows[index][position]))}, {said}"
            )

        if left or right < self._sheet.width:
            for index, row in enumerate(rows):
                if not is_blank(row[:left] + row[right:]):
                    outside = (at for at, value in enumerate(row) if not left <= at < right)
                    position = next((at for at in outside if cell_text(row[at]).strip()), None)
                    if position is not None:
                        fault(index, position, "outside", "outside the table. Name its column, or remove it.")
        found = list(islice(zip(*rows, strict=True), left, right))
        found += [(None,) * len(rows)] * (right - left - len(found))
        columns = []
        for position, values in enumerate(found):
            text, has_numbers = column_text(values, commas[position])
            if has_numbers:
                self.native.add(position)
            if b"\0" in text_bytes(text):
                for index in (at for at, value in enumerate(values) if "\0" in cell_text(value)):
                    fault(
                        index,
                        left + position,
                        "NUL",
                        "with a character that Postgres cannot store. Remove it.",
                    )
            columns.append(text)
        name = shown(self._sheet.name)
        return Block(columns, lambda index: f"Row {first_number + index} of sheet {name}", faults)
