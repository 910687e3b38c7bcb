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
    index = 0
    for position, row in enumerate(rows):
        if position and _is_header_under_title(rows, position):
            index = position
            break
        if row.filled == width or (row.filled > 1 and not _ends_title(rows, position)):
            break
    header, *body = rows[index:]
    if header.filled == width:
        return index

    # Some column has no name. If a fuller row of names follows, the header may well be that one.
    fullest = next(position for position, row in enumerate(body) if row.filled == width)
    has_figures = any(map(_FIGURE.fullmatch, body[fullest].cells))
    if len(header.cells) >= width and not has_figures and _heads_figures(body[fullest], body[fullest + 1 :]):
        return None
    # One name over two columns: pandas leaves its index unnamed, and a row of figures is no header.
    is_pair = width == 2 and (not header.cells[0].strip() or (has_figures and len(header.cells) == 2))
    return index if header.filled > 1 or is_pair else None


def _ends_title(rows: Sequence[Row], index: int) -> bool:
    """`Stock, 3 May` is a title if a gap and a wider line follow. Two such lines could be a table."""
    if any(row.filled > 1 for row in rows[:index]) or not rows[index].cells[0].strip():
        return False
    wider = next((later for later in range(index + 1, len(rows)) if rows[later].filled > 1), None)
    return wider is not None and rows[wider].filled > rows[index].filled and _is_set_apart(rows, wider)


def _is_header_under_title(rows: Sequence[Row], index: int) -> bool:
    titles, header, body = rows[:index], rows[index], rows[index + 1 :]
    if header.filled <= max(title.filled for title in titles):
        return False
    if header.filled * 2 <= max((row.filled for row in body), default=0) or _ends_title(rows, index):
        return False
    if body and 2 * sum(len(row.cells) > 1 for row in body) <= len(body):
        return False
    figures = [cell for cell in header.cells if _FIGURE.fullmatch(cell)]
    reads_as_prose = all(cell.startswith(" ") for cell in header.cells[1:])
    if _is_set_apart(rows, index):
        is_names = not figures or 1 < len(figures) < header.filled  # years may head all but the first column
        return is_names and (bool(body) or not reads_as_prose)
    if figures or not body or not titles[0].cells[0].strip():
        return False
    words = sum(len(cell.split()) for cell in titles[0].cells)
    is_phrase = words >= 3 or (words == 2 and header.filled >= 3)
    is_padded = len(titles[0].cells) >= 3
    return is_padded or _heads_figures(header, body) or (is_phrase and not reads_as_prose)


def _is_set_apart(rows: Sequence[Row], index: int) -> bool:
    """A blank line above means nothing in a file that has one after every row."""
    return _follows_blank(rows, index) and not (index + 1 < len(rows) and _follows_blank(rows, index + 1))


def _follows_blank(rows: Sequence[Row], index: int) -> bool:
    above = rows[index - 1]
    return rows[index].number > above.number + 1 + sum(cell.count("\n") for cell in above.cells)


def _heads_figures(header: Row, body: Sequence[Row]) -> bool:
    for position in range(len(header.cells)):
        below = [row.cells[position] for row in body if position < len(row.cells) and row.cells[position]]
        if below and all(_FIGURE.fullmatch(cell) for cell in below):
            return True
    return False
