"""From any format's cells to the table that loads: named, typed and checked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa

from dropflow.errors import BadFile
from dropflow.formats.checking import Checker, SetAside
from dropflow.formats.columns import check_width
from dropflow.formats.known import KnownColumns
from dropflow.formats.raw import Format, RawTable
from dropflow.formats.references import resolve
from dropflow.settings import FeedSettings


@dataclass(frozen=True)
class Part:
    """One table in a file. A fault further down raises BadFile from `batches`, so commit only after the last.

    :param headings: for each column, as the file spells it; empty where it has none.
    :param settings: the feed's, with `key`, `required` and `types` in this part's column names, and with
        the types that the table's columns already have.
    :param has_header: whether a line of the file names the columns, as in delimited text and sheets.
    :param table_suffix: empty for the feed's own table. Otherwise the rows go to the table FEED_SUFFIX.
    :param native_columns: those that held a number of the format's own, which is spelled with a point
        whatever the feed's `decimal_mark`. Whole once the batches are read.
    :param locate: the place in the file, such as "Line 12", of a row of the batch that was taken last.
    :param set_aside: the faulty rows that `max_bad_rows` let go. Whole once the batches are read.
    :param notes: what was left out, for the ledger. Whole once the batches are read.
    """

    columns: list[str]
    headings: list[str]
    batches: Iterator[pa.RecordBatch]
    settings: FeedSettings
    format: Format
    has_header: bool
    table_suffix: str = ""
    native_columns: Callable[[], set[str]] = set
    notes: list[str] = field(default_factory=list)
    locate: Callable[[int], str] = "Row {}".format
    set_aside: list[SetAside] = field(default_factory=list)


def build_part(raw: RawTable, settings: FeedSettings, known: KnownColumns) -> Part:
    check_width(len(raw.header))
    unused = _unused_positions(raw) if raw.has_header else set()
    names = known.names_for(raw.header)
    kept = {name: position for position, name in enumerate(names) if position not in unused}
    if not kept:  # an empty JSON array: as with a header alone, a table of no rows
        wanted = list(dict.fromkeys(map(str, settings.key + settings.required)))
        settings = resolve(settings, dict.fromkeys(wanted, ""), known)
        return Part(wanted, [""] * len(wanted), iter(()), settings, raw.format, raw.has_header)
    headings = {name: raw.header[position].strip() for name, position in kept.items()}
    settings = resolve(settings, headings, known)
    checker = Checker(kept, settings)
    return Part(
        list(kept),
        list(headings.values()),
        checker.batches(raw.blocks([settings.types.get(name) for name in names])),
        settings,
        raw.format,
        raw.has_header,
        raw.table_suffix,
        native_columns=lambda: {names[position] for position in raw.native},
        notes=raw.notes,
        locate=checker.locate,
        set_aside=checker.set_aside,
    )


def _unused_positions(raw: RawTable) -> set[int]:
    """Columns with neither a heading nor a value, as a separator at the end of every line makes."""
    unused = {position for position, heading in enumerate(raw.header) if not heading.strip()}
    if unused:
        with suppress(BadFile):  # reading the rows reports it, after any earlier fault
            for block in raw.blocks([None] * len(raw.header)):
                unused = {each for each in unused if block.columns[each].null_count == len(block)}
                if not unused:
                    break
    return unused
