"""What each kind of workbook hands over: sheets of Python values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.raw import shown


class Merge(NamedTuple):
    """Rows and columns count from 0, and the last ones belong to the range."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Sheet:
    """:param rows: from the sheet's first row, each a new list of `width` values from column `left` on."""

    name: str
    rows: Callable[[], Iterator[list[Any]]]
    width: int
    left: int = 0
    merges: Sequence[Merge] = ()


class Book(Protocol):
    sheets: dict[str, bool]  # by name, whether it is visible

    def read(self, name: str) -> Sheet: ...


@dataclass
class Survey:
    """What a sheet would take in memory, and the values that python-calamine would not give right."""

    name: str
    text_limit: int
    rows: int = 0
    columns: int = 0
    cells: int = 0
    text_bytes: int = 0
    values: dict[int, list[tuple[int, object]]] = field(default_factory=dict)  # by row, with the column

    def add_cell(self, row: int, column: int) -> None:
        self.cells += 1
        if row >= self.rows:
            self.rows = row + 1
        if column >= self.columns:
            self.columns = column + 1

    def set_value(self, row: int, column: int, value: object) -> None:
        self.values.setdefault(row, []).append((column, value))

    def check(self) -> None:
        allowed = max(limits.SHEET_ALLOWANCE, self.cells * limits.MAX_SHEET_SPARSENESS)
        if self.rows > limits.MAX_SHEET_ROWS or self.rows * self.columns > allowed:
            raise BadFile(
                f"Sheet {shown(self.name)} reaches to row {self.rows:,} and column "
                f"{column_letters(self.columns - 1)}, which is past the limit for a sheet with so few cells. "
                "Delete the cells that lie far outside the table, or save the sheet as CSV."
            )
        if self.text_bytes > self.text_limit:
            raise BadFile(
                f"The text of sheet {shown(self.name)} unpacks to more than "
                f"{limits.in_mib(self.text_limit)}, the limit for a workbook of this size. "
                "If it is genuine, save the sheet as CSV."
            )


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def cell_place(sheet: str, row: int, column: int) -> str:
    return f"Cell {column_letters(column)}{row + 1} of sheet {shown(sheet)}"


def unsaved_formula(place: str, formula: str) -> BadFile:
    quoted = f", {shown(formula)}," if formula.strip("=") else ""
    return BadFile(
        f"{place} holds a formula{quoted} with no saved result. "
        "Open the workbook in a spreadsheet program and save it, or write values instead."
    )
