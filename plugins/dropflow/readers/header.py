"""Tell a table's header from the title lines above it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

SAMPLE_ROWS = 40
_FIGURE = re.compile(r"\s*[-+$€£]?\.?\d[\d\s.,:/%+TZ-]*")  # a number, an amount, a date or a time


class Row(NamedTuple):
    number: int  # of its first line, from 1
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_header(rows: Sequence[Row]) -> int | None:
    """The header's index among a file's first rows that are not blank, or None if that is not plain.

    Passing over a line that was really the header would lose a row without a word, so every line above
    the header must look like a title, and the header must look like names.
    """
    width = max(row.filled for row in rows)
    for index, row in enumerate(rows):
        if index and _is_header_under_title(rows, index):
            return index
        if row.filled == width or (row.filled > 1 and not _is_in_title_block(rows, index)):
            break
    first = rows[0]
    if first.filled > 1 or width == 1:
        return 0
    # One name over two columns: pandas leaves its index unnamed, and figures below it are no header.
    if len(first.cells) == 2 and (not first.cells[0].strip() or any(map(_FIGURE.fullmatch, rows[1].cells))):
        return 0
    return None


def _is_in_title_block(rows: Sequence[Row], index: int) -> bool:
    """`Printed on,3 May` is part of a title if a blank line and then something wider follow."""
    for later in range(index + 1, len(rows) - 1):
        if _follows_blank(rows, later) and not _follows_blank(rows, later + 1):
            wider = rows[later].filled > max(row.filled for row in rows[:later])
            # The header of a table with an unnamed first column is narrower than its rows too.
            if wider and all(row.cells[0].strip() for row in rows[:later] if row.filled > 1):
                return True
    return False


def _is_header_under_title(rows: Sequence[Row], index: int) -> bool:
    titles, header, body = rows[:index], rows[index], rows[index + 1 :]
    if header.filled <= max(title.filled for title in titles):
        return False
    if header.filled * 2 <= max((row.filled for row in body), default=0) or _is_in_title_block(rows, index):
        return False
    if body and 2 * sum(len(row.cells) > 1 for row in body) <= len(body):
        return False
    figures = [cell for cell in header.cells if _FIGURE.fullmatch(cell)]
    reads_as_prose = all(cell.startswith(" ") for cell in header.cells[1:])
    if _follows_blank(rows, index) and not (body and _follows_blank(rows, index + 1)):
        is_names = not figures or 1 < len(figures) < header.filled  # years may head all but the first column
        return is_names and (bool(body) or not reads_as_prose)
    if figures or not body or not titles[0].cells[0].strip():
        return False
    words = sum(len(cell.split()) for cell in titles[0].cells)
    is_phrase = words >= 3 or (words == 2 and header.filled >= 3)
    is_padded = len(titles[0].cells) >= 3
    return is_padded or _heads_figures(header, body) or (is_phrase and not reads_as_prose)


def _follows_blank(rows: Sequence[Row], index: int) -> bool:
    above = rows[index - 1]
    return rows[index].number > above.number + 1 + sum(cell.count("\n") for cell in above.cells)


def _heads_figures(header: Row, body: Sequence[Row]) -> bool:
    for position in range(len(header.cells)):
        below = [row.cells[position] for row in body if position < len(row.cells) and row.cells[position]]
        if below and all(_FIGURE.fullmatch(cell) for cell in below):
            return True
    return False
