"""Whether a file is the rest of the last one of its name.

A sender that appends to a file that has been taken makes a new file, which starts where it left off.
"""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats.known import meaning
from dropflow.formats.text import GZIP_MAGIC
from dropflow.ledger.entries import Entry
from dropflow.pipeline.content import CONTAINER_MAGICS, Content, PieceIsGone
from dropflow.pipeline.sampling import LEAD_BYTES, Sample, Sampler, open_row, whole_lines
from dropflow.sources.readiness import LINE_ENDS

RESUME_WITHIN = timedelta(hours=1)

_ONLY_AT_A_START = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, *CONTAINER_MAGICS)
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|\?xml)\b", re.IGNORECASE)
_LINES_ABOVE_A_HEADER = 10


def joined_if_resumed(
    alone: Content, sampler: Sampler, draft: Entry, when_unclear: Callable[[Entry], bool]
) -> Content:
    """:param when_unclear: asked, with the earlier file's entry, where the bytes allow both answers."""
    previous = alone.history.previous(alone.name, draft.seen_at)
    if not previous or not previous.sha256 or previous.state == "unloaded":
        return alone
    if min(draft.seen_at, draft.arrived_at) - previous.arrived_at > RESUME_WITHIN:
        return alone
    joined = replace(alone, previous=previous)
    try:
        is_resumed = _Seam(joined, previous, sampler).is_inside_one_file()
    except PieceIsGone:
        return alone
    return joined if is_resumed or (is_resumed is None and when_unclear(previous)) else alone


class _Seam:
    """Where the earlier file ends and the new one starts. It looks at a few kilobytes around there."""

    def __init__(self, joined: Content, previous: Entry, sampler: Sampler) -> None:
        self._joined = joined
        self._previous = previous
        self._sampler = sampler
        self._at = at = joined.bytes_before
        self._head = joined.read(0, min(at, LEAD_BYTES))
        self._end = joined.read(at - LEAD_BYTES, at)
        self._start = joined.read(at, at + LEAD_BYTES)
        self._ended_line = self._end.endswith(LINE_ENDS)
        self._is_gzip = self._head.startswith(GZIP_MAGIC)
        self._was_refused = previous.state == "quarantined"

    def is_inside_one_file(self) -> bool | None:
        if self._starts_anew():
            return False
        alone = self._sampler.sample(self._joined.own)
        if alone is None:
            return True
        if not alone.has_header:
            return self._is_inside_headerless_file(alone)
        if self._is_gzip:
            return not self._is_mostly_known(alone) and not self._has_names_above_figures(alone)
        if not whole_lines(self._head):
            return self._completes_first_line(alone)
        if self._is_inside_quotes():
            return True
        if self._unknown(alone) == 0 or self._has_names_above_figures(alone):
            return False
        if not self._ended_line and self._reads_on():
            return True
        if self._is_mostly_known(alone):
            return False
        return self._is_as_wide(alone) if self._ended_line or self._was_refused else not alone.rows

    def _starts_anew(self) -> bool:
        head, start = self._head, self._start
        if start.startswith(_ONLY_AT_A_START) or _WEB_PAGE.match(start) or _WEB_PAGE.match(head):
            return True
        if head.startswith(CONTAINER_MAGICS):
            return not self._was_refused
        if self._is_gzip:
            return False
        lines, new_lines = (text.lstrip(b"\r\n").splitlines(keepends=True) for text in (head, start))
        if not (lines and new_lines):
            return False
        if start.lstrip(b"\r\n").startswith(lines[0]):
            return True
        if self._ended_line and head.startswith(start) and not self._is_inside_quotes():
            return True  # it is being sent again, and was cut in its first line
        # A refused file that was corrected may have another separator or encoding, or no title any more.
        above = {_letters(line) for line in lines[:_LINES_ABOVE_A_HEADER] if line.endswith(LINE_ENDS)}
        is_corrected = self._was_refused and not self._previous.bytes_before and len(new_lines) > 1
        return is_corrected and len(_letters(new_lines[0])) > 3 and _letters(new_lines[0]) in above

    def _is_inside_headerless_file(self, alone: Sample) -> bool | None:
        """Nothing marks the start of such a file. But a row cut in two shows a resumed sender, and rows
        about the same things as before show a new file."""
        if alone.rows is None:
            return True
        if not self._ended_line:
            return (self._was_refused or self._start.startswith((b"\r", b"\n"))) and self._reads_on()
        before = self._before
        if not (before and before.first and alone.first) or self._start.lstrip().startswith(b"["):
            return False
        key = (*self._sampler.settings.key, *before.first.schema.names)[0]
        if key not in before.first.schema.names or key not in alone.first.schema.names:
            return False
        return False if pc.any(pc.is_in(alone.first[key], before.first[key])).as_py() else None

    def _completes_first_line(self, alone: Sample) -> bool:
        together = self._sampler.sample(self._around())
        if together and together.rows is not None and self._unknown(together) == 0:
            return True
        return self._unknown(alone) > 0 and (not alone.rows or self._reads_on())

    def _is_inside_quotes(self) -> bool:
        if not self._was_refused:
            return False
        loaded = self._joined.history.last_loaded_piece(self._previous)
        return self._joined.count(b'"', loaded.bytes_in_all if loaded else 0, self._at) % 2 == 1

    def _reads_on(self) -> bool:
        """Whether the rows on both sides of the seam read as one table."""
        return self._sampler.rows_in(self._around()) is not None

    def _around(self) -> bytes:
        """The file's first lines, and the whole lines from the seam on. Its end may be cut once more."""
        before = (
            self._head if self._at <= LEAD_BYTES else whole_lines(self._head) + (open_row(self._end) or b"")
        )
        return whole_lines(before + self._start) or before + self._start

    @cached_property
    def _before(self) -> Sample | None:
        if self._is_gzip:
            return self._sampler.sample(self._joined.stream((0, self._at)))
        return self._sampler.sample(whole_lines(self._head) or self._head)

    def _unknown(self, sample: Sample) -> int:
        """How many of its headings neither the feed nor the earlier file has."""
        known = self._sampler.known.headings
        headings = {*known, *filter(None, known.values()), *(self._before.headings if self._before else ())}
        meanings = set(map(meaning, filter(None, headings)))
        return sum(meaning(heading) not in meanings for heading in sample.headings)

    def _is_mostly_known(self, sample: Sample) -> bool:
        return 2 * self._unknown(sample) <= len(sample.headings)

    def _is_as_wide(self, alone: Sample) -> bool:
        if self._before:
            return len(self._before.headings) == len(alone.headings) or self._reads_on()
        # The earlier file cannot be read yet, for its encoding perhaps. Its rows must not become headings.
        separators = (self._end.splitlines()[-1].count(each) for each in (b",", b";", b"\t", b"|"))
        return len(alone.headings) - 1 in separators or not self._ended_line

    def _has_names_above_figures(self, alone: Sample) -> bool:
        """Whether the new file's first line has words where rows have figures: a header, and not a row."""
        before = self._before
        rows = before.first if before and len(before.headings) == len(alone.headings) else None
        if rows is None and self._ended_line:
            rows = alone.first
        if rows is None:
            return False
        above = [
            name for name, cells in zip(alone.headings, rows.columns, strict=True) if _are_figures(cells)
        ]
        return bool(above) and all(re.fullmatch(r"\D*[^\W\d]\D*", name) for name in above)


def _are_figures(cells: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, r"^[^\pL]*\d")).as_py())


def _letters(line: bytes) -> bytes:
    return re.sub(rb"[^a-z0-9]", b"", line.lower())
