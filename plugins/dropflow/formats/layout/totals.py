"""Whether a row's figures are the sums of the rows above it."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats.layout.cells import is_figure, is_number, is_placeholder
from dropflow.formats.layout.rows import Profile
from dropflow.formats.raw import Block

# A quick search for these comes before the slower test of each cell.
LABEL_HINTS = tuple(hint.encode() for hint in ("tota", "sum", "gesamt", "som", "计", "計"))
LABEL = (
    r"(?i)^\W*(?:(?:grand|sub|end|zwischen)[- ]?)?(?:totals?|totaal|totale|totalt|sum|summe|summa|suma|somme"
    r"|gesamt(?:summe|betrag)?|insgesamt)(?:$|[^a-z])|\stotal\W*$|^\s*[合总総小][计計]\s*$"
    r"|^\s*(?:overall|all|alle)\s*$"
)
is_label = re.compile(LABEL).search
_is_never_a_name = re.compile(r"(?i)\W*(?:grand|sub|gesamt|summe|totals|sum\b)|.*:\s*$").match

_MANY_ROWS = 2_000  # from here on, Arrow adds up a column of plain numbers
Verdict = Literal["total", "doubt", "data"]
Sums = dict[tuple[int, str], float]  # by position and decimal mark, as either mark may be the file's


class Totals:
    """Follows a reader at a distance. Most files have no row to judge, and then nothing is added up."""

    def __init__(
        self, blocks: Callable[[], Iterator[Block]], body: Profile, left_out: Container[int]
    ) -> None:
        self._blocks = blocks()
        self._body = body
        self._left_out = left_out
        self._block: Block | None = None
        self._block_start = self._added = 0
        self._rows = 0
        self._all: Sums = {}
        self._group: Sums = {}  # since the last row of totals
        self.data_labels: set[str] = set()
        self._total_labels: set[str] = set()

    def judge(self, cells: Sequence[str], order: int, *, is_last: bool) -> Verdict:
        """`order` is the row's place among the blocks' rows. It must rise from call to call."""
        label = next((cell.strip() for cell in cells if is_label(cell)), "")
        figures = {at: cells[at] for at in self._body.figures if at < len(cells) and is_number(cells[at])}
        if not figures or label in self.data_labels:
            return "data"
        self._add_up_to(order)
        matches = max(
            sum(_equals(cell, mark, sums.get((at, mark)), self._rows) for at, cell in figures.items())
            for sums in (self._all, self._group)
            for mark in ".,"
        )
        # A firm called Total has a country of its own. A currency that every row has says nothing.
        has_own_text = any(
            cell.strip() != label
            and not is_placeholder(cell)
            and set(self._body.column(at)) != {cell.strip()}
            for at, cell in enumerate(cells)
            if at not in figures
        )
        verdict = self._verdict(label, matches, len(figures), has_own_text, cells, is_last)
        if verdict == "total":
            self._group = {}
            self._total_labels.add(label)
        elif verdict == "data" and label:
            if label in self._total_labels:
                return "doubt"  # leaving out only some rows of one kind would be wrong either way
            self.data_labels.add(label)
        return verdict

    def _verdict(
        self, label: str, matches: int, figures: int, has_own_text: bool, cells: Sequence[str], is_last: bool
    ) -> Verdict:
        if not label:
            if has_own_text or self._rows < 2 or matches < figures:
                return "data"
            # Zeros, or 1 and 2 before 3, add up by chance.
            sums = {cell for cell in cells if is_number(cell) and re.search("[1-9]", cell)}
            return "total" if len(sums) > 1 else "doubt" if sums and self._rows > 2 else "data"
        if self._rows < 2 and not _is_never_a_name(label) and len(label.split()) > 1:
            return "data"  # `Total sales` may equal `Total orders` by chance
        if not has_own_text and (matches == figures or (is_last and matches * 2 >= figures)):
            return "total"
        if matches and (is_last or not has_own_text) and (is_last or not all(map(str.strip, cells))):
            return "doubt" if self._rows > 1 or not has_own_text else "data"
        if has_own_text or not self._rows:
            return "data"
        is_unlike_rows = any(
            (at in self._body.figures and cell.strip() == label)
            or (not cell.strip() and len(self._body.column(at)) >= min(self._rows, 20) and self._rows > 1)
            for at, cell in enumerate(cells)
        )
        is_near = any(
            abs(_value(cells[at], mark) - total) < abs(total) / 50
            for (at, mark), total in self._all.items()
            if is_number(cells[at]) and self._rows > 1
        )
        return "doubt" if _is_never_a_name(label) or (is_last and (is_unlike_rows or is_near)) else "data"

    def _add_up_to(self, order: int) -> None:
        while self._added < order:
            if self._block is None or self._added == self._block_start + len(self._block):
                self._block, self._block_start = next(self._blocks), self._added
            start, end = self._added, min(order, self._block_start + len(self._block))
            counted = pa.array([each not in self._left_out for each in range(start, end)], pa.bool_())
            rows = 0
            for at in self._body.figures:
                if at < len(self._block.columns):
                    values = self._block.columns[at].slice(start - self._block_start, end - start)
                    values = values.filter(counted).drop_null()
                    rows = max(rows, len(values))
                    for mark, amount in _sums(values).items():
                        for sums in (self._all, self._group):
                            sums[at, mark] = sums.get((at, mark), 0) + amount
            self._rows += rows
            self._added = end


def _sums(values: pa.Array) -> dict[str, float]:
    if len(values) >= _MANY_ROWS:
        with suppress(pa.ArrowInvalid):
            return dict.fromkeys(".,", pc.sum(values.cast(pa.float64())).as_py())
    if not len(values) or (is_figure(values[0].as_py()) and not is_number(values[0].as_py())):
        return {}  # dates
    counted = pc.value_counts(values)
    pairs = zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True)
    numbers = [(cell, count) for cell, count in pairs if is_number(cell)]
    return {mark: sum(_value(cell, mark) * count for cell, count in numbers) for mark in ".,"}


def _value(cell: str, mark: str) -> float:
    with suppress(ValueError):
        if mark == ".":
            return float(cell)
    whole, _, fraction = cell.partition(mark)
    number = float(re.sub(r"\D", "", whole) + "." + re.sub(r"\D", "", fraction) + "0")
    return -number if re.search(r"[-−(]", cell) else number


def _equals(cell: str, mark: str, total: float | None, rows: int) -> bool:
    """Rounded figures may miss their rounded sum by a little in the last place."""
    if total is None:
        return False
    places = len(re.sub(r"\D", "", cell.partition(mark)[2]))
    rounding = min(10.0**-places * min(rows / 2, 5), abs(total) / 200) if places else 0
    return abs(_value(cell, mark) - total) <= rounding + abs(total) * 1e-11
