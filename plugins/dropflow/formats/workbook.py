"""One sheet of an xlsx workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.styles.numbers import is_date_format, is_datetime
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.damage import refusing_damage
from dropflow.formats.header import SAMPLE_ROWS, Row, find_header
from dropflow.formats.raw import (
    UNSTORABLE,
    Block,
    DeclaredTypes,
    RawTable,
    blocks_of_rows,
    needs_decimal_comma,
    shown,
)
from dropflow.settings import FeedSettings

_KIND = "an xlsx workbook"
_DIGIT_MASK = re.compile(r"0[0 -]*0")  # the format of a postcode or an account number: 00000, 000-00-0000

# They are about styles and drawings that saving would lose, and we never save.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


def read_workbook(file: BinaryIO, settings: FeedSettings) -> RawTable:
    with refusing_damage(_KIND):
        _check_unpacked_size(file)
        book = _Book(file)
        sheet = _chosen_sheet(book, settings.sheet)
        texts = (Row(number, list(map(_text, cells))) for number, cells in book.rows(sheet))
        sample = list(islice((r for r in texts if r.number >= (settings.header_row or 1)), SAMPLE_ROWS))
    if not sample:
        raise BadFile(
            f"Sheet {shown(sheet)} has no header: there is nothing from row {settings.header_row or 1} on. "
            "Send it again with column names, or correct the feed's `sheet` or `header_row`."
        )
    header = sample[0] if settings.header_row else _header(sample, sheet)
    left, right = _extent([row for row in sample if row.number >= header.number])

    native: set[int] = set()

    def rows(types: DeclaredTypes) -> Iterator[tuple[int, list[str]]]:
        commas = [needs_decimal_comma(declared, settings) for declared in types]
        with refusing_damage(_KIND):
            for number, cells in book.rows(sheet):
                if number <= header.number:
                    continue
                for cell in cells[:left] + cells[right:]:
                    if _text(cell):
                        raise BadFile(
                            f"{_place(cell)} holds {shown(_text(cell))}, outside the table. "
                            f"Give its column a name in row {header.number}, or remove it."
                        )
                native.update(
                    at for at, cell in enumerate(cells[left:right]) if type(cell.value) in (int, float)
                )
                row = list(map(_text, cells[left:right], commas))
                yield number, row + [""] * (right - left - len(row))

    def blocks(types: DeclaredTypes) -> Iterator[Block]:
        return blocks_of_rows(rows(types), lambda number: f"Row {number} of sheet {shown(sheet)}")

    return RawTable(_cut(header, left, right), blocks, "sheet", native)


def _check_unpacked_size(file: BinaryIO) -> None:
    limit = min(limits.unpacked_limit(file.seek(0, io.SEEK_END)), limits.MAX_WORKBOOK_BYTES)
    with zipfile.ZipFile(file) as archive:  # it never unpacks more than a member declares
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise BadFile(
                f"The workbook unpacks to more than {limits.in_mib(limit)}, the limit for one of its size. "
                "If it is genuine, save the sheet as CSV."
            )


class _Book:
    """openpyxl shows a formula or its saved result, never both, so a sheet with formulas is read twice."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._formulas = self._open(data_only=False)
        self._results: Any = None
        self.sheets: list[str] = [sheet.title for sheet in self._formulas.worksheets]

    def is_empty(self, sheet: str) -> bool:
        return all(cell.value in (None, "") for _, row in _numbered(self._formulas[sheet]) for cell in row)

    def rows(self, sheet: str) -> Iterator[tuple[int, list[Any]]]:
        """The rows that hold something, by number, with each formula's result in its place."""
        results = None
        for number, cells in _numbered(self._formulas[sheet]):
            if any(cell.data_type == "f" for cell in cells):
                self._results = self._results or self._open(data_only=True)
                results = results or _numbered(self._results[sheet])
                saved = next(row for each, row in results if each == number)
                cells = list(map(_result, cells, saved))
            while cells and cells[-1].value in (None, ""):
                cells.pop()
            if cells:
                yield number, cells

    def _open(self, *, data_only: bool) -> Any:
        return openpyxl.load_workbook(self._file, read_only=True, data_only=data_only, keep_links=False)


def _numbered(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # some programs declare too small a sheet, which would hide rows
    return enumerate(map(list, sheet.iter_rows()), 1)


def _result(cell: Any, saved: Any) -> Any:
    if cell.data_type == "f" and saved.value is None and saved.data_type != "str":
        formula = f", {shown(cell.value)}," if isinstance(cell.value, str) else ""
        raise BadFile(
            f"{_place(cell)} holds a formula{formula} with no saved result. "
            "Open the workbook in a spreadsheet program and save it, or write values instead."
        )
    return saved


def _chosen_sheet(book: _Book, wanted: str | None) -> str:
    if wanted:
        for sheet in book.sheets:
            if sheet.strip().lower() == wanted.strip().lower():
                return sheet
        raise BadFile(
            f"The workbook has no sheet {shown(wanted)}, which the feed's `sheet` setting names. "
            f"Its sheets are: {', '.join(map(shown, book.sheets))}. Rename one, or change the setting."
        )
    filled = [sheet for sheet in book.sheets if not book.is_empty(sheet)]
    if len(filled) > 1:
        raise BadFile(
            f"The workbook has data on {len(filled)} sheets: {', '.join(map(shown, filled))}. "
            "Name the one to load in the feed's `sheet` setting, or send each as a file of its own."
        )
    return (filled or book.sheets)[0]


def _header(sample: list[Row], sheet: str) -> Row:
    left, right = _extent(sample)
    rows = [row for row in sample if row.filled] or sample
    index = find_header([Row(row.number, _cut(row, left, right)) for row in rows])
    if index is None:
        raise BadFile(
            f"Row {rows[0].number} of sheet {shown(sheet)}, {shown(' '.join(rows[0].cells))}, names only "
            "some columns, so it may be a title or the header. "
            "Give the header's row in the feed's `header_row` setting."
        )
    return rows[index]


def _extent(rows: list[Row]) -> tuple[int, int]:
    left = min(next(position for position, cell in enumerate(row.cells) if cell) for row in rows)
    return left, max(len(row.cells) for row in rows)


def _cut(row: Row, left: int, right: int) -> list[str]:
    cells = list(row.cells[left:right])
    return cells + [""] * (right - left - len(cells))


def _place(cell: Any) -> str:
    return f"Cell {get_column_letter(cell.column)}{cell.row}"


def _text(cell: Any, decimal_comma: bool = False) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            number = _number(value, cell.number_format)
            return number.replace(".", ",") if decimal_comma else number
        case datetime() if value.time() == time() and is_datetime(cell.number_format.lower()) == "date":
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' * (value.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
        case "#VALUE!" if cell.data_type == "e" and is_date_format(cell.number_format):
            # openpyxl puts this in place of a number that is too large for a date.
            raise BadFile(f"{_place(cell)} is formatted as a date but does not hold one. Correct it.")
    text: str = unescape(value) if "_x" in value else value
    if UNSTORABLE.search(text):
        raise BadFile(
            f"{_place(cell)}, {shown(text)}, holds a character that Postgres cannot store. Remove it."
        )
    return text


def _number(value: float, number_format: str) -> str:
    """The whole value, not the rounded one on display, but with the leading zeros that are displayed."""
    digits = f"{Decimal(repr(value)):f}".removesuffix(".0")
    mask = number_format.replace("\\", "").replace('"', "")
    if digits.isdigit() and _DIGIT_MASK.fullmatch(mask) and len(digits) <= mask.count("0"):
        return mask.replace("0", "{}").format(*digits.zfill(mask.count("0")))
    return digits
