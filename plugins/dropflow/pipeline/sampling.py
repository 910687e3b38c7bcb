"""Reading a little of a file: its header and first rows, or only what follows its loaded bytes."""

import codecs
import io
from dataclasses import dataclass, replace
from typing import BinaryIO

import pyarrow as pa

from dropflow.errors import BadFile
from dropflow.formats import KnownColumns, read_parts
from dropflow.formats.text import GZIP_MAGIC
from dropflow.pipeline.content import Content, PieceIsGone
from dropflow.pipeline.watchdog import watched
from dropflow.settings import FeedSettings

# This much of a file's start stands for its title and header.
LEAD_BYTES = 16 * 1024


@dataclass(frozen=True)
class Sample:
    """:param rows: how many were read; None if they are faulty."""

    headings: list[str]
    has_header: bool
    first: pa.RecordBatch | None
    rows: int | None


@dataclass(frozen=True)
class Sampler:
    """Reads for the layout alone, so no value is checked."""

    name: str
    settings: FeedSettings
    known: KnownColumns

    def sample(self, source: BinaryIO | bytes, *, to_the_end: bool = False) -> Sample | None:
        """None if not even the header can be read."""
        stream = io.BytesIO(source) if isinstance(source, bytes) else source
        known, size = replace(self.known, types={}), stream.seek(0, io.SEEK_END)
        part = None
        try:
            part = next(
                watched(
                    read_parts(
                        stream,
                        self.name,
                        unchecked(self.settings),
                        lambda _: known.renamed(self.settings.rename),
                    ),
                    size,
                )
            )
            batches = watched(part.batches, size)
            first = next(batches, None)
            rows = sum(each.num_rows for each in (first, *(batches if to_the_end else ())) if each)
        except PieceIsGone:
            raise
        except BadFile:
            return Sample(part.headings, part.has_header, None, None) if part else None
        return Sample(part.headings, part.has_header, first, rows)

    def rows_in(self, text: bytes) -> int | None:
        sample = self.sample(text, to_the_end=True)
        return sample.rows if sample else None


def unchecked(settings: FeedSettings) -> FeedSettings:
    return settings.but(mode="append", key=(), required=(), types={}, max_bad_rows=0)


def abridged(content: Content, loaded: int, sampler: Sampler) -> tuple[BinaryIO, int] | None:
    """The file's first lines, then all from its last loaded row on; and the loaded rows among that.

    None if the file is short, or if it is not plain where those lines start and end.
    """
    if loaded <= 2 * LEAD_BYTES or sampler.settings.footer_rows or sampler.settings.max_bad_rows:
        return None
    lead, last = whole_lines(content.read(0, LEAD_BYTES)), open_row(content.read(loaded - LEAD_BYTES, loaded))
    if last is None or b"\0" in lead or lead.startswith(GZIP_MAGIC):
        return None
    rows = sampler.rows_in(lead)
    with_last = sampler.rows_in(lead + last) if last else rows
    if not rows or not with_last or (last and with_last <= rows):
        return None
    return content.stream((0, len(lead)), (loaded - len(last), content.size)), with_last


def whole_lines(text: bytes) -> bytes:
    """Up to the last line end that is not inside quotes; or, where quotes never pair up, the last of all."""
    end = paired_end = quotes = 0
    for line in text.splitlines(keepends=True):
        if line.endswith((b"\n", b"\r")):
            end, quotes = end + len(line), quotes + line.count(b'"')
            paired_end = paired_end if quotes % 2 else end
    end = paired_end or end
    # In UTF-16 a line end has two bytes.
    return text[: end + end % 2 if text.startswith(codecs.BOM_UTF16_LE) else end]


def open_row(text: bytes) -> bytes | None:
    """Of text that ends outside quotes, the last row if it has no line end. None if that starts earlier."""
    if text.endswith((b"\n", b"\r")):
        return b""
    row = b""
    for line in reversed(text.splitlines(keepends=True)[1:]):
        row = line + row
        if row.count(b'"') % 2 == 0:
            return row
    return None
