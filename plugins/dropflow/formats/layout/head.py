"""Where a table starts, and what its header is."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from dropflow.errors import BadFile
from dropflow.formats.faults import Refusal
from dropflow.formats.layout import cells as looks
from dropflow.formats.layout import evidence
from dropflow.formats.layout.rows import Profile, Row, quoted, skip_pattern
from dropflow.formats.raw import shown
from dropflow.settings import FeedSettings
from dropflow.settings.reading import MAX_HEADER_ROWS

_MAX_BLOCK_ROWS = 15  # a block above the table that is longer is a table itself


@dataclass(frozen=True)
class Layout:
    """:param body_number: the line or sheet row from which the body is read."""

    header_rows: Sequence[Row]
    start_number: int
    body_number: int
    body: Profile
    notes: Sequence[str]

    def headings(self, settings: FeedSettings) -> list[str]:
        """One for each column. Those of several rows are joined, as `Sales Q1`."""
        if not self.header_rows:
            widths = Counter(len(row.cells) for row in self.body.rows)
            return list(settings.columns) or [""] * max(widths, key=lambda width: widths[width], default=1)
        if len(self.header_rows) == 1:
            return list(self.header_rows[0].cells)
        headings: list[str] = []
        groups: list[str] = []
        for column in zip_longest(*(row.cells for row in self.header_rows), fillvalue=""):
            parts = [cell.strip() for cell in column]
            # A group's name is written over its first column only.
            for depth, group in enumerate(groups):
                if parts[depth] or not any(parts[depth:]):
                    break
                parts[depth] = group
            groups = parts[:-1] if parts[-1] and parts[-1] != parts[0] else []
            headings.append(" ".join(dict.fromkeys(filter(None, parts))))
        return headings


def find_layout(sample: Sequence[Row], settings: FeedSettings, known: Collection[str], unit: str) -> Layout:
    """`sample` starts at the feed's `header_row`, if it has one. `unit` is "line" or "row".

    :param known: the headings that the feed has had.
    """
    rows = _without_skipped(sample, settings)
    count = 0 if settings.columns else settings.header_rows
    if count == 0:
        first = settings.header_row or sample[0].number
        return Layout((), first, first, Profile(rows), _note_above((), settings, unit))
    head = _Head(rows, {*known, *settings.types, *settings.key, *settings.required}, unit)
    index = 0 if settings.header_row or not rows else head.start(count)
    end = index + (count or 1)
    if len(rows) < end:
        raise BadFile("The file ends before its header does. Send it again with column names.")
    if count is None:
        head.check(index, is_stated=bool(settings.header_row))
    above = [row for row in sample if row.number < rows[index].number]
    notes = _note_above(above, settings, unit)
    return Layout(
        rows[index:end], rows[index].number, rows[end - 1].last_number + 1, head.below(end - 1), notes
    )


def _without_skipped(sample: Sequence[Row], settings: FeedSettings) -> list[Row]:
    rows = [row for row in sample if row.lead[:1] not in "-=_+:|" or not looks.is_ruler(row.cells)]
    if not settings.skip_rows:
        return rows
    pattern = re.compile(skip_pattern(settings.skip_rows))
    return [row for row in rows if row.number == settings.header_row or not pattern.match(row.cells[0][:200])]


def _note_above(above: Sequence[Row], settings: FeedSettings, unit: str) -> list[str]:
    if (settings.header_row or 1) > 1:
        return [f"Left out all above {unit} {settings.header_row}, the feed's `header_row`."]
    if not above:
        return []
    first, last = above[0].number, above[-1].last_number
    place = f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"
    return [f"Left out {place}, above the header: {quoted(above[0].cells)}."]


class _Head:
    def __init__(self, rows: Sequence[Row], known: Collection[str], unit: str) -> None:
        self._rows = rows
        self._known = known
        self._unit = unit
        self._profiles: dict[int, Profile] = {}

    def below(self, index: int) -> Profile:
        return self._profiles.setdefault(index, Profile(self._rows[index + 1 :]))

    def start(self, header_rows: int | None) -> int:
        """The index of the header's first row. Every row above it is plainly a preamble."""
        rows = self._rows
        if evidence.is_known_header(rows[0], self._known):
            return 0
        index = self._first_wide()
        for later in range(1, min(len(rows), index + _MAX_BLOCK_ROWS)):
            if self._is_known_under_preamble(later) and (header_rows or 1) == 1:
                return later
        if index == 0:
            return self._title_of_one_column() if rows[0].filled == 1 else self._under_labels(0)
        if (header_rows or 1) > 1:
            return index - 1 if self._may_be_header_row(index) else index
        if not evidence.is_header(rows[index], self.below(index)):
            return self._without_evidence(index)
        self._check_preamble(index)
        return self._under_labels(index)

    def check(self, index: int, *, is_stated: bool) -> None:
        """Refuse a header that may be a row of data, or only the first of two."""
        header, *body = self._rows[index:]
        is_known = evidence.is_known_header(header, self._known)
        cell = None if is_stated or is_known else evidence.data_cell(header, self.below(index))
        if body and evidence.continues_header(header, body[0], self.below(index + 1)):
            is_title = cell or (not (is_stated or is_known) and self._reads_as_title(index))
            count = self._header_length(index)
            raise Refusal(
                f"{self._said(index + 1)} looks like part of the header, or like its units. Set "
                f"`header_rows: {count}` for the feed if it is, `header_row: {body[0].number}` if it is the "
                "header alone, or `header_rows: 1` if it is data.",
                {"header_row": body[0].number} if is_title else {"header_rows": count},
            )
        if cell:
            raise self._no_header(index, cell)

    def _header_length(self, index: int) -> int:
        """How many rows a header of two or more seems to have."""
        rows, end = self._rows, index + 2
        while end < min(len(rows), index + MAX_HEADER_ROWS):
            if not evidence.continues_header(rows[end - 1], rows[end], self.below(end)):
                break
            end += 1
        return end - index

    def _first_wide(self) -> int:
        """The first row that could be the header: narrow rows come before it, or rows and then a gap."""
        rows = self._rows
        widths = sorted(row.filled for row in rows)
        usual = max(widths[len(widths) * 3 // 4], min(widths[-1], 2))
        index = next(at for at, row in enumerate(rows) if row.filled * 2 > usual)
        gap = next((at for at in range(index + 1, len(rows)) if rows[at].after_gap), None)
        while gap is not None and gap <= _MAX_BLOCK_ROWS + index and not self._is_double_spaced(gap):
            wide = next((at for at in range(gap, len(rows)) if rows[at].filled * 2 > usual), None)
            if wide is None or rows[wide].filled <= max(row.filled for row in rows[:wide]):
                break
            if not evidence.is_header(rows[wide], self.below(wide)):
                break
            index, gap = wide, next((at for at in range(wide + 1, len(rows)) if rows[at].after_gap), None)
        # A title such as `Printed,3 May` may stand right above a wider header.
        while index + 2 < len(rows) and rows[index].filled < rows[index + 1].filled:
            is_shorter = len(rows[index].cells) < len(rows[index + 1].cells)
            if not (is_shorter or _is_label(rows[index])):
                break
            index += 1
            if evidence.is_header(rows[index], self.below(index)):
                break
        return index

    def _is_double_spaced(self, index: int) -> bool:
        return len(self._rows) > 2 and all(row.after_gap for row in self._rows[1 : index + 2])

    def _is_known_under_preamble(self, index: int) -> bool:
        header = self._rows[index]
        is_narrower = all(row.filled < header.filled or _is_remark(row) for row in self._rows[:index])
        is_plain = is_narrower and not self._may_be_header_row(index)
        return is_plain and evidence.is_known_header(header, self._known)

    def _may_be_header_row(self, index: int) -> bool:
        """Whether the row above a header may name groups of its columns."""
        above, header = self._rows[index - 1], self._rows[index]
        if header.after_gap or _is_remark(above) or _is_label(above):
            return False
        names = [cell.strip() for cell in header.cells if cell.strip()]
        starts_later = next(at for at, cell in enumerate(above.cells) if cell.strip()) > 0
        return above.filled > 1 or (starts_later and len(set(names)) < len(names))

    def _check_preamble(self, index: int) -> None:
        rows, number = self._rows, self._rows[index].number
        if self._may_be_header_row(index) and len(rows[index - 1].cells) * 2 > len(rows[index].cells):
            above, count = rows[index - 1], self._header_length(index - 1)
            is_grouped = not all(map(str.strip, above.cells[: above.filled]))
            raise Refusal(
                f"{self._said(index - 1)} names only some columns, so it may be a title or part of the "
                f"header. Set `header_row: {number}` for the feed if it is a title, or "
                f"`header_row: {above.number}` and `header_rows: {count}` if it is not.",
                {"header_row": above.number, "header_rows": count} if is_grouped else {"header_row": number},
            )
        # Several rows of several cells could be a table of their own.
        tabular = [at for at in range(index) if rows[at].filled > 1 and not _is_remark(rows[at])]
        if len(tabular) > 1 and not _is_label(rows[tabular[0]]):
            raise self._title_or_header(tabular[0], index, {"header_row": number})

    def _under_labels(self, index: int) -> int:
        """Lines such as `Account:,123` are as wide as a narrow table, and a gap sets that apart."""
        rows = self._rows
        if not (_is_label(rows[index]) or _is_remark(rows[index]) or _is_prose(rows[index])):
            return index
        for later in range(index + 1, min(len(rows) - 1, index + _MAX_BLOCK_ROWS)):
            is_apart = rows[later].after_gap and not self._is_double_spaced(later)
            after_remarks = all(map(_is_remark, rows[index:later])) and not _is_remark(rows[later])
            could_be = (is_apart or after_remarks) and rows[later].filled >= rows[index].filled
            if could_be and evidence.is_header(rows[later], self.below(later)):
                if all(row.lead.endswith(":") or _is_remark(row) for row in rows[index:later]):
                    return later
                raise self._title_or_header(index, later, {"header_row": rows[later].number})
        return index

    def _title_of_one_column(self) -> int:
        rows = self._rows
        gap = next((at for at, row in enumerate(rows[:5]) if at and row.after_gap), None)
        if gap and gap + 1 < len(rows) and not self._is_double_spaced(gap):
            is_named = looks.is_heading_word(rows[gap].lead) and not looks.is_heading_word(rows[0].lead)
            if is_named or evidence.is_header(rows[gap], self.below(gap)):
                return gap
        return 0

    def _without_evidence(self, index: int) -> int:
        """Nothing shows that the first wide row is a header, so leaving out those above might lose data."""
        rows, row = self._rows, self._rows[index]
        above, cell = rows[index - 1], evidence.data_cell(row, self.below(index))
        is_apart = row.after_gap and not self._is_double_spaced(index)
        is_titled = all(each.filled == 1 or _is_remark(each) for each in rows[:index])
        is_remarked = all(map(_is_remark, rows[:index]))
        may_be_header = index == 1 and looks.is_heading_word(above.lead) and len(above.lead.split()) < 3
        if is_titled and (is_apart or is_remarked) and not (cell or may_be_header or _is_prose(row)):
            return index
        if (
            rows[0].filled > 1
            and rows[1].filled == rows[0].filled
            and evidence.is_header(rows[0], self.below(0))
        ):
            return 0  # the wider rows are the odd ones
        # A header may leave columns unnamed, as pandas does with its index.
        is_as_long = len(above.cells) >= len(row.cells)
        is_pair = row.filled == 2 and (not above.cells[0].strip() or (cell and not is_apart))
        if index == 1 and ((above.filled > 1 and not (is_apart and cell)) or (is_as_long and is_pair)):
            return 0
        if cell and (index > 1 or not is_as_long or is_apart):
            raise self._no_header(index, cell)
        raise self._title_or_header(0, index, {"header_row": rows[0].number if cell else row.number})

    def _reads_as_title(self, index: int) -> bool:
        header, row = self._rows[index : index + 2]
        is_named = looks.reads_as_headings(row.cells) and not looks.reads_as_headings(header.cells)
        if len(header.cells) != len(row.cells) or (_is_prose(header) and not _is_prose(row)):
            return True
        return is_named and header.filled == row.filled

    def _title_or_header(self, index: int, other: int, cure: dict[str, int]) -> Refusal:
        return Refusal(
            f"{self._said(index)} may be a title or the header, and {self._unit} "
            f"{self._rows[other].number} the header or data. Give the header's {self._unit} in the feed's "
            "`header_row` setting. If there is no header, give the first row there and set `header_rows: 0`.",
            cure,
        )

    def _no_header(self, index: int, cell: str) -> Refusal:
        start = {"header_row": self._rows[index].number} if index else {}
        also = "".join(f" and `{key}: {number}`" for key, number in start.items())
        return Refusal(
            f"{self._said(index)} looks like data, not like a header: see {shown(cell)}. If the file has no "
            f"header, set `header_rows: 0`{also} for the feed, and perhaps name the columns in "
            "`columns`. If it is the header, set `header_rows: 1`.",
            {**start, "header_rows": 0},
        )

    def _said(self, index: int) -> str:
        return f"{self._unit.capitalize()} {self._rows[index].number}, {quoted(self._rows[index].cells)},"


def _is_remark(row: Row) -> bool:
    """A comment line. `#,name` and `# of items,price` are headers."""
    return bool(re.match(r"(?:#+|//|--) (?!of )|##|#[^\W\d]+.*[ :=]", row.cells[0])) and not (
        looks.reads_as_headings(row.cells)
    )


def _is_label(row: Row) -> bool:
    """A name and its value: `Printed,3 May`."""
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    if row.lead.endswith(":"):
        return not all(cell.endswith(":") for cell in filled[1:]) or len(filled) == 1
    if len(filled) != 2 or not all(map(str.strip, row.cells[:2])):
        return False
    has_value = bool(re.search(r"(?<!\w)\d|\d{3}", filled[1]))
    return has_value and not looks.is_figure(filled[0]) and not looks.is_year(filled[1])


def _is_prose(row: Row) -> bool:
    """A phrase that happens to hold a comma."""
    return row.filled > 1 and all(cell.startswith(" ") for cell in row.cells[1:] if cell)
