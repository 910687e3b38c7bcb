"""Whether a row names the columns below it, or is one more row of them."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, pairwise

from dropflow.formats.known import meaning
from dropflow.formats.layout import cells as looks
from dropflow.formats.layout.rows import Profile, Row

_is_fraction = re.compile(r"-?\d+[.,]\d+").fullmatch


def is_known_header(row: Row, known: Collection[str]) -> bool:
    """Whether most of its cells are headings that the feed has had, or names that its settings use."""
    if not known:
        return False
    filled = [cell for cell in map(str.strip, row.cells) if cell]
    if all(cell in known for cell in filled):
        return len(filled) > 1 or len(known) == 1
    names = {meaning(heading)[0] for heading in known}
    found = len(names.intersection(meaning(cell[:200])[0] for cell in filled))
    return found * 2 > len(filled) and found > 1


def words_over_figures(row: Row, below: Profile) -> list[str]:
    return [
        cell
        for position in below.figures
        if position < len(row.cells) and (looks.is_word(cell := row.cells[position]) or cell.strip() == "x")
    ]


def is_header(row: Row, below: Profile) -> bool:
    """Whether there is positive evidence, as it takes to leave out the lines above it."""
    if data_cell(row, below):
        return False
    is_series = _is_series([cell for cell in row.cells if looks.is_figure(cell)], below)
    return bool(words_over_figures(row, below)) or looks.reads_as_headings(row.cells) or is_series


def data_cell(row: Row, below: Profile) -> str | None:
    """A cell that makes the row look like those below it, unless more of its cells look like headings."""
    filled = {position: cell for position, cell in enumerate(map(str.strip, row.cells)) if cell}
    figures = {position: cell for position, cell in filled.items() if looks.is_figure(cell)}
    alike = [cell for position, cell in figures.items() if _fits(cell, below.column(position))]
    if alike and _is_series(list(figures.values()), below):
        alike = []
    is_named = any(map(looks.is_heading_word, filled.values()))
    if is_named and all(looks.is_year(cell) for cell in alike) and not _has_years(below):
        alike = []  # `country,2025`
    if not any(map(looks.is_moment, alike)) and looks.reads_as_headings(row.cells):
        return None
    against = words_over_figures(row, below)
    if against:  # one of them may be a remark in place of a figure, unless it is a common heading
        weight = 3 if any(map(looks.is_heading_word, against)) else 1
        return alike[0] if len(alike) >= weight * len(against) + (weight > 1) else None
    others = Profile([each for each in below.rows if each.cells != row.cells])  # a header may come again
    stems = {re.sub(r"\d+", "", cell) for cell in filled.values()}
    alike += [
        cell
        for position, cell in filled.items()
        if position not in figures and _is_like_text(cell, others.column(position), len(stems) > 1)
    ]
    return alike[0] if alike else None


def _fits(figure: str, column: list[str]) -> bool:
    """A figure over words, a date over numbers, or a year over fractions may well be a heading."""
    if column and looks.is_year(figure) and figure.isdigit() and all(map(_is_fraction, column)):
        return False
    return not column or any(
        looks.is_figure(cell) and looks.is_moment(cell) == looks.is_moment(figure) for cell in column
    )


def _is_like_text(cell: str, column: list[str], stems_differ: bool) -> bool:
    if looks.is_address(cell):
        return not column or any(map(looks.is_address, column))
    if cell.lower() in ("true", "false"):
        return bool(column) and all(each.lower() in ("true", "false") for each in column)
    if looks.is_heading_word(cell) or len(cell) < 2:
        return False
    if cell in column:
        return True
    # A code such as INV-0077, above codes of the same build. `col1,col2` are numbered headings.
    if column and len(cell) < 60 and re.search(r"\d\d" if stems_differ else r"\d{3}", cell):
        return all(_build(each) == _build(cell) for each in column)
    return False


def _build(code: str) -> str:
    return re.sub(r"[0-9a-f]", "9", re.sub(r"[A-Z]", "A", code[:60]))


def _has_years(below: Profile) -> bool:
    return any(all(map(looks.is_year, below.column(position))) for position in below.figures)


def _is_series(figures: Sequence[str], below: Profile) -> bool:
    """Years, months or steps such as 10, 20, 30, which head the columns of a wide table."""
    if len(figures) < 2 or len(set(figures)) < len(figures):
        return False
    if all(map(looks.is_moment, figures)):
        return not any(looks.is_moment(cell) for column in below.columns for cell in column) and (
            bool(below.rows) or len(figures) > 2
        )
    if all(map(looks.is_year, figures)):
        years = [float(cell) for cell in figures]
        return not _has_years(below) and sorted(years) in (years, years[::-1])
    # Counting from 0 is how pandas names columns.
    is_long = len(figures) > 2 or [cell.strip() for cell in figures] == ["0", "1"]
    has_label = len(below.figures) < len(below.columns) or figures[0].strip() == "0"
    steps_below = (_has_even_steps(list(filter(looks.is_figure, row.cells))) for row in below.rows[:3])
    if len(figures) == 2:
        return (
            is_long and bool(below.rows) and not any(map(str.isdigit, below.column(len(below.columns) - 1)))
        )
    return has_label and _has_even_steps(figures) and not all(steps_below)


def _has_even_steps(figures: Sequence[str]) -> bool:
    if not all(cell.strip().isdecimal() for cell in figures):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(figures)}
    return len(steps) == 1 and min(steps) > 0


def continues_header(header: Row, row: Row, below: Profile) -> bool:
    """Whether the row under a header looks like more of it: sub-headings, units, or the real names."""
    if (
        not below.rows
        or row.lead.startswith("#")
        or [cell.strip().lower() for cell in row.cells] == [cell.strip().lower() for cell in header.cells]
    ):
        return False
    for cell, under in zip(row.cells, below.rows[0].cells, strict=False):
        if looks.is_figure(cell) and looks.is_figure(under) and not looks.is_year(cell):
            return False
    pairs = list(zip(header.cells, row.cells, strict=False))
    fills_gaps = any(cell.strip() and not above.strip() for above, cell in pairs[1:])
    lacks_label = not row.cells[0].strip() and all(each.cells[0].strip() for each in below.rows)
    over_figures = [row.cells[at] for at in below.figures if at < len(row.cells) and row.cells[at].strip()]
    if any(map(looks.is_figure, over_figures)):
        are_years = all(map(looks.is_year, over_figures)) and not _has_years(below)
        return are_years and len(over_figures) > 1 and (fills_gaps or lacks_label)
    words = words_over_figures(row, below)
    if looks.reads_as_headings(row.cells):
        return bool(words) or not looks.reads_as_headings(header.cells)
    if any(looks.is_unit(cell) and cell.strip() not in chain(*below.columns) for cell in over_figures):
        return True
    if not words:
        return fills_gaps and lacks_label
    # One word among figures is often a remark, such as "free". So is a word that comes again below.
    if any(cell.strip() in column for cell in words for column in below.columns):
        return False
    ids, first = below.column(0), row.cells[0].strip()
    is_over_ids = len(ids) > 1 and all(map(str.isdigit, ids)) and first in words and len(first) > 2
    return is_over_ids or len(set(words)) > 1 or fills_gaps or lacks_label or looks.is_heading_word(words[0])
