"""From any format's cells to the table that loads: named, typed and checked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.faults import MAX_FAULTS, Faults
from dropflow.formats.known import KnownColumns
from dropflow.formats.raw import Block, Format, RawTable, RowFault, shown
from dropflow.formats.references import resolve
from dropflow.formats.values import BadValue, Converter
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
    checker = _Checker(kept, settings)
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


class _Checker:
    """Types and checks each block. After a fault it gives no more rows, but reads on to find the others."""

    def __init__(self, kept: dict[str, int], settings: FeedSettings) -> None:
        self._kept = kept
        self._settings = settings
        self._converters = {name: Converter(settings.types.get(name, "text"), settings) for name in kept}
        self._faults = Faults()
        self._rows_before = 0
        self._last: tuple[Block, pa.Array | None]

    def batches(self, blocks: Iterator[Block]) -> Iterator[pa.RecordBatch]:
        try:
            for block in blocks:
                batch = self._batch(block)
                self._rows_before += len(block)
                if self._faults.is_full:
                    break
                if batch.num_rows and not self._faults:
                    yield batch
        except BadFile as error:
            if not self._faults:
                raise
            raise self._faults.refusal(error) from error
        if self._faults:
            raise self._faults.refusal()

    def locate(self, index: int) -> str:
        block, filled = self._last
        return block.locate(index if filled is None else pc.indices_nonzero(filled)[index].as_py())

    def _batch(self, block: Block) -> pa.RecordBatch:
        written = [block.columns[position] for position in self._kept.values()]
        may_have_blank_rows = all(values.null_count for values in written)
        filled = reduce(pc.or_, map(pc.is_valid, written)) if may_have_blank_rows else None
        self._last = block, filled

        found = dict(block.faults)
        faults = list(found.items())
        columns = []
        for name, values in zip(self._kept, written, strict=True):
            converted, bad = self._converters[name].convert(values)
            bad += _too_large(values)
            if name in self._settings.key or name in self._settings.required:
                empty = _missing(converted, filled, "key" if name in self._settings.key else "required")
                unconverted = {each.index for each in bad}
                bad += [each for each in empty if each.index not in unconverted]
            faults += [
                (each.index, RowFault(f"{name} {each.kind}", f", column {name}: {each}", each.cure))
                for each in bad
                if each.index not in found  # the cells of a faulty row say nothing more
            ]
            columns.append(converted)
        for index, fault in sorted(faults, key=lambda each: each[0])[:MAX_FAULTS]:
            place = partial(block.locate, index)
            self._faults.add(fault.kind, self._rows_before + index, place, fault.said, fault.cure)
        batch = pa.RecordBatch.from_arrays(columns, list(self._kept))
        return batch if filled is None else batch.filter(filled)


def _too_large(values: pa.Array) -> list[BadValue]:
    if values.get_total_buffer_size() <= limits.MAX_CELL_BYTES:
        return []
    fault = f"is larger than the limit of {limits.in_mib(limits.MAX_CELL_BYTES)} for a cell. Shorten it."
    indices = pc.indices_nonzero(pc.greater(pc.binary_length(values), limits.MAX_CELL_BYTES)).to_pylist()
    return [BadValue(f"{shown(values[index].as_py())} {fault}", index, "large") for index in indices]


def _missing(values: pa.Array, filled_rows: pa.Array | None, setting: str) -> list[BadValue]:
    if not values.null_count:
        return []
    empty = values.is_null() if filled_rows is None else pc.and_(values.is_null(), filled_rows)
    fault = (
        f"the cell is empty, but the feed's `{setting}` setting needs a value. Fill it in, or remove the row."
    )
    return [BadValue(fault, index, "empty") for index in pc.indices_nonzero(empty)[:MAX_FAULTS].to_pylist()]
