"""The rows below the header: which are data, which are plainly not, and which are in doubt.

Arrow picks the few rows of a block that may be something else, and Python looks only at those.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats.layout import cells as looks
from dropflow.formats.layout import totals
from dropflow.formats.layout.footer import is_footer
from dropflow.formats.layout.head import Layout
from dropflow.formats.layout.rows import glob_for, lead_of, quoted, skip_pattern
from dropflow.formats.raw import Block, RowFault, text_bytes
from dropflow.settings import FeedSettings

_MAX_FOOTER_ROWS = 30
_MANY_REPEATS = 10_000
_MAX_NOTED = 3  # rows of one kind that a note names
_MAX_DATA_LABELS = 50  # with more, "Total" is a word of this file's data
_OF_FIGURES = b"0123456789.,:/+-% TZ"
_KEEP = "If every row is data, set `footer_rows: 0`."

Blocks = Callable[[], Iterator[Block]]


def body_blocks(blocks: Blocks, layout: Layout, settings: FeedSettings, notes: list[str]) -> Iterator[Block]:
    """The blocks without the rows that are not data, and with a fault for each row in doubt.

    :param blocks: starts at the body's first row each time, and gives blank rows too.
    :param notes: is set to what was left out, once the last block is read.
    """
    body = _Body(blocks, layout, settings)
    yield from body.blocks()
    notes[:] = [*layout.notes, *body.notes()]


@dataclass
class _Held:
    """A block that waits until it is known whether the footer is in it."""

    block: Block
    start: int  # how many rows come before it
    lead: pa.Array  # each row's first value; null for a blank row
    follows_blank: bool
    left_out: set[int] = field(default_factory=set)
    faults: dict[int, RowFault] = field(default_factory=dict)

    @property
    def filled(self) -> int:
        return len(self.lead) - int(self.lead.null_count)

    def is_after_gap(self, index: int) -> bool:
        return not self.lead[index - 1].is_valid if index else self.follows_blank


class _Body:
    def __init__(self, blocks: Blocks, layout: Layout, settings: FeedSettings) -> None:
        self._source = blocks
        self._profile = layout.body
        self._settings = settings
        self._asks = settings.footer_rows is None
        headers = [row.cells for row in layout.header_rows] or [settings.columns]
        self._headers = [_folded(cells) for cells in headers if any(cells)]
        self._header_leads = {lead_of(cells) for cells in headers}
        # A blank line means nothing in a file that has one after most rows.
        self._gaps_count = sum(row.after_gap for row in layout.body.rows) * 2 <= max(len(layout.body.rows), 2)
        self._left_out: set[int] = set()
        self._totals = totals.Totals(blocks, layout.body, self._left_out)
        self._noted: dict[str, list[str]] = {}
        self._counts: dict[str, int] = {}

    def blocks(self) -> Iterator[Block]:
        waiting: deque[_Held] = deque()
        start, follows_blank = 0, False
        room = max(self._settings.footer_rows or 0, _MAX_FOOTER_ROWS)
        try:
            for block in self._source():
                held = _Held(block, start, _leads(block), follows_blank)
                start, follows_blank = start + len(block), not held.lead[-1].is_valid
                if held.filled or block.faults:
                    waiting.append(held)
                while waiting and sum(each.filled for each in waiting) - waiting[0].filled >= room:
                    yield self._finished(waiting.popleft(), None)
        except BadFile:
            for held in waiting:  # their faults come first
                yield self._finished(held, None)
            raise
        last = self._cut_footer(waiting)
        for held in waiting:
            yield self._finished(held, last)

    def notes(self) -> Iterator[str]:
        for what, places in self._noted.items():
            more = self._counts[what] - len(places)
            yield f"Left out {what}: {'; '.join(places)}" + (f"; and {more:,} more." if more else ".")

    def _finished(self, held: _Held, last: int | None) -> Block:
        """`last` is the order of the last row above any footer, once that is known."""
        self._skip(held)
        suspects = self._suspects(held)
        if last is not None and 0 <= last - held.start < len(held.block):
            suspects.add(last - held.start)
        for index in sorted(suspects - held.left_out - held.faults.keys()):
            self._judge(held, index, is_last=held.start + index == last)
        block = held.block
        if held.faults:
            block = replace(block, faults={**block.faults, **held.faults})
        return block.without(held.left_out) if held.left_out else block

    def _skip(self, held: _Held) -> None:
        if self._settings.skip_rows:
            matches = pc.match_substring_regex(held.block.columns[0], skip_pattern(self._settings.skip_rows))
            for index in _indices(matches):
                self._leave_out(held, index, "by `skip_rows`")

    def _suspects(self, held: _Held) -> set[int]:
        lead, text = held.lead, text_bytes(held.lead)
        lowered = text.lower()
        masks = [pc.utf8_is_space(lead)]
        masks += [
            pc.match_substring(lead, each, ignore_case=True)
            for each in self._header_leads
            if each and _holds(lowered, each.encode().lower())
        ]
        seeks_totals = self._settings.footer_rows != 0 and bool(self._profile.figures)
        seeks_totals &= len(self._totals.data_labels) < _MAX_DATA_LABELS
        if seeks_totals and any(_holds(lowered, hint) for hint in totals.LABEL_HINTS):
            labelled = pc.match_substring_regex(lead, totals.LABEL)
            data = pa.array(self._totals.data_labels, pa.string())
            masks.append(pc.and_not(labelled, pc.is_in(lead, data)))
        if _holds(text, b"# "):
            masks.append(pc.starts_with(lead, "# "))
        if _holds(text, b"---") or _holds(text, b"==="):
            masks.append(pc.match_substring_regex(lead, r"^[-=_+:| ]+$"))
        if self._asks:
            masks += self._may_start_table(held)
        return {index for mask in masks for index in _indices(mask)} | set(held.block.faults)

    def _may_start_table(self, held: _Held) -> list[pa.Array]:
        columns = held.block.columns
        figures = [columns[at] for at in self._profile.figures[:3] if at < len(columns)]
        has_gaps = self._gaps_count and (held.lead.null_count or held.follows_blank)
        masks = []
        if has_gaps:
            masks.append(pa.concat_arrays([pa.array([held.follows_blank]), held.lead.is_null()[:-1]]))
        if len(figures) > 1 and all(text_bytes(each).translate(None, _OF_FIGURES) for each in figures):
            masks.append(reduce(pc.and_, (pc.match_substring_regex(each, r"^\D{3}") for each in figures)))
        return masks

    def _judge(self, held: _Held, index: int, *, is_last: bool) -> None:
        cells = held.block.row(index)
        lead, is_whole = lead_of(cells), index not in held.block.faults
        if not lead:
            if is_whole and any(cells):
                held.left_out.add(index)  # only spaces: as blank as an empty line
        elif looks.is_ruler(cells) and (len(cells) > 1 or held.start + index == 0):
            self._leave_out(held, index, "a line of dashes")
        elif is_whole and _folded(cells) in self._headers and len(cells) > 1:
            self._leave_out(held, index, "a repeated header")
            if self._counts["a repeated header"] > max(_MANY_REPEATS, (held.start + index) * 0.9):
                raise BadFile("The file is its header, again and again. Export it anew.")
        elif self._asks and _folded(cells) in self._headers and is_whole:
            self._doubt(held, index, "may be the header again")
        elif self._asks and _is_comment(cells, is_whole, self._profile.column(0)):
            self._doubt(held, index, "looks like a comment")
        elif self._asks and self._starts_table(held, index):
            held.faults[index] = RowFault(
                "second table",
                f", {quoted(cells)}, looks like the start of a second table. Send each table as a file or a "
                f"sheet of its own, or choose one with `header_row` or `footer_rows`. {_KEEP}",
            )
        elif self._settings.footer_rows != 0 and self._may_be_total(cells, is_last):
            verdict = self._totals.judge(cells, held.start + index, is_last=is_last)
            if verdict == "total":
                self._leave_out(held, index, "totals")
            elif verdict == "doubt" and self._asks:
                self._doubt(held, index, "may be a row of totals", rows_to_end=int(is_last))

    def _may_be_total(self, cells: Sequence[str], is_last: bool) -> bool:
        if totals.is_label(lead_of(cells)):
            return True
        lacks_label = not cells[0].strip() and all(row.cells[0].strip() for row in self._profile.rows[:-1])
        return is_last and (lacks_label or any(map(totals.is_label, cells)))

    def _starts_table(self, held: _Held, index: int) -> bool:
        is_apart = self._gaps_count and held.is_after_gap(index) and held.start + index > 1
        # A second table may have a title of its own.
        following = (
            held.block.row(at) for at in range(index, min(index + 1 + 3 * is_apart, len(held.block)))
        )
        cells = next((row for row in following if sum(map(bool, row)) > 1), None)
        if cells is None or _folded(cells) in self._headers or any(map(looks.is_figure, cells)):
            return False
        over_figures = [cells[at].strip() for at in self._profile.figures if at < len(cells)]
        words = set(filter(looks.is_word, over_figures))
        if not is_apart:
            return len(words) == len(over_figures) > 1 and any(map(looks.is_heading_word, cells))
        return bool(words) or looks.reads_as_headings(cells)

    def _cut_footer(self, waiting: Sequence[_Held]) -> int | None:
        """Deal with the rows at the end, and return the order of the last one above them."""
        footer: list[tuple[_Held, int]] = []
        last = None
        stated = self._settings.footer_rows or 0
        for held, index, cells in self._rows_backwards(waiting):
            if stated:
                self._leave_out(held, index, "by `footer_rows`")
                stated -= 1
            elif self._asks and len(footer) < _MAX_FOOTER_ROWS and self._is_footer(held, index, cells):
                footer.append((held, index))
            else:
                last = held.start + index
                break
        if footer and last is not None:
            leads = [held.block.row(index)[0] for held, index in reversed(footer)]
            for held, index in footer:
                self._doubt(held, index, "looks like a footer", rows_to_end=len(footer), leads=leads)
        return last

    def _rows_backwards(self, waiting: Sequence[_Held]) -> Iterator[tuple[_Held, int, list[str]]]:
        for held in reversed(waiting):
            self._skip(held)
            indices = _indices(held.lead.is_valid()) if held.lead.null_count else range(len(held.block))
            for index in reversed(indices):
                cells = [] if index in held.left_out else held.block.row(index)
                if lead_of(cells) and (self._settings.footer_rows or not looks.is_ruler(cells)):
                    yield held, index, cells

    def _is_footer(self, held: _Held, index: int, cells: list[str]) -> bool:
        if totals.is_label(lead_of(cells)) and any(map(looks.is_number, cells)):
            return False  # its figures decide
        above = range(index, max(index - 10, -1), -1)
        block_start = next((at for at in above if held.is_after_gap(at)), None) if self._gaps_count else None
        is_apart = block_start is not None and all(
            sum(map(bool, held.block.row(at))) <= 2 and len(cells) > sum(map(bool, held.block.row(at)))
            for at in range(block_start, index + 1)
        )
        return is_footer(cells, self._profile, is_apart=is_apart)

    def _doubt(
        self, held: _Held, index: int, doubt: str, rows_to_end: int = 0, leads: Sequence[str] = ()
    ) -> None:
        cells = held.block.row(index)
        leads = leads or cells[:1]
        if all(map(str.strip, leads)) and len(leads) <= 3:
            globs = list(dict.fromkeys(map(glob_for, leads)))
            cure: dict[str, object] = {"skip_rows": [*self._settings.skip_rows, *globs]}
            advice = f"add {', '.join(map(repr, globs))} to the feed's `skip_rows`"
        elif rows_to_end:
            cure, advice = {"footer_rows": rows_to_end}, f"set `footer_rows: {rows_to_end}` for the feed"
        else:
            cure, advice = {}, "remove it"
        keep = "" if index in held.block.faults else f" {_KEEP}"
        said = f", {quoted(cells)}, {doubt}. To leave it out, {advice}.{keep}"
        held.faults[index] = RowFault(doubt, said, cure)

    def _leave_out(self, held: _Held, index: int, what: str) -> None:
        if index in held.left_out:
            return
        held.left_out.add(index)
        self._left_out.add(held.start + index)
        self._counts[what] = self._counts.get(what, 0) + 1
        if self._counts[what] <= _MAX_NOTED:
            place = held.block.locate(index)
            self._noted.setdefault(what, []).append(
                f"{place[0].lower()}{place[1:]}, {quoted(held.block.row(index))}"
            )


def _leads(block: Block) -> pa.Array:
    first = block.columns[0]
    return pc.coalesce(*block.columns) if first.null_count and len(block.columns) > 1 else first


def _holds(text: bytes, part: bytes) -> bool:
    return part[0] in text and part in text  # one byte is found many times faster, and is mostly absent


def _indices(mask: pa.Array) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist()) if mask.true_count else []


def _folded(cells: Sequence[str]) -> list[str]:
    """A header as it compares with a copy of itself, which may start with a byte-order mark."""
    folded = [cell.lstrip("\ufeff").strip().strip('"').lower() for cell in cells]
    while folded and not folded[-1]:
        folded.pop()
    return folded


def _is_comment(cells: Sequence[str], is_whole: bool, column: Sequence[str]) -> bool:
    if len(cells) == 1 or not re.match(r"# " if is_whole else r"#\D|// ", cells[0]):
        return False
    is_usual = sum(cell.startswith("#") for cell in column) * 2 > len(column)
    return not is_usual and (not is_whole or not any(cells[1:]) or not re.match(r"# ?(\d|of )", cells[0]))
