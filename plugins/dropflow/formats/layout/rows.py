"""A file's first rows, and what they show of each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from dropflow.formats.layout.cells import is_figure, is_placeholder, is_word
from dropflow.formats.raw import shown

SAMPLE_ROWS = 40
_PROFILED_ROWS = 20
_TELLING_CELLS = 5  # if these are of one kind, so is the column


class Row:
    """A row that is not blank. A quoted line break makes `last_number` differ from `number`."""

    __slots__ = ("after_gap", "cells", "filled", "last_number", "lead", "number")

    def __init__(self, number: int, cells: Sequence[str], after_gap: bool, last_number: int = 0) -> None:
        self.number = number
        self.last_number = last_number or number
        self.cells = cells
        self.after_gap = after_gap
        filled = list(filter(None, map(str.strip, cells)))
        self.filled = len(filled)
        self.lead = filled[0] if filled else ""


def lead_of(cells: Sequence[str]) -> str:
    """The first cell that holds something."""
    return next(filter(None, map(str.strip, cells)), "")


def quoted(cells: Sequence[str]) -> str:
    return shown(", ".join(filter(None, map(str.strip, cells))))


@dataclass(frozen=True)
class Profile:
    """The columns of some rows that are taken to be data."""

    rows: Sequence[Row]

    @cached_property
    def columns(self) -> list[list[str]]:
        """The cells that hold something, by position."""
        cells = zip_longest(*(row.cells for row in self.rows[:_PROFILED_ROWS]), fillvalue="")
        return [list(filter(None, map(str.strip, column))) for column in cells]

    @cached_property
    def figures(self) -> list[int]:
        """The positions of the columns that hold mostly numbers, dates or times."""
        return [position for position, cells in enumerate(self.columns) if _mostly_figures(cells)]

    def column(self, position: int) -> list[str]:
        return self.columns[position] if position < len(self.columns) else []


def _mostly_figures(cells: list[str]) -> bool:
    first = cells[:_TELLING_CELLS]
    if len(cells) > _TELLING_CELLS and (all(map(is_figure, first)) or all(map(is_word, first))):
        return bool(is_figure(first[0]))
    figures = len(list(filter(None, map(is_figure, cells))))
    if figures in (0, len(cells)):
        return bool(figures)
    return figures * 2 >= len(cells) - sum(map(is_placeholder, cells))


def skip_pattern(globs: Sequence[str]) -> str:
    r"""`skip_rows` as a regular expression that Python and Arrow read alike. `*` is any text, `\*` a star."""

    def translated(glob: str) -> str:
        pieces = re.split(r"(?<!\\)\*+", glob.strip())
        return ".*".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", each.replace(r"\*", "*")) for each in pieces)

    return rf"(?s)^\s*(?:{'|'.join(map(translated, globs))})\s*$"


def glob_for(cell: str) -> str:
    """A `skip_rows` entry for this cell and for the like of it in other files."""
    text = " ".join(cell.split())
    if text.startswith("# "):
        return "# *"
    literal = cell.strip().replace("*", r"\*")
    if len(text) > 60 and not literal[:40].endswith("\\"):
        return literal[:40] + "*"
    return re.sub(r"\d(?:[\d.,:/-]*\d)?", "*", literal) if re.search(r"[^\W\d]{3}", text) else literal
