"""From any format's cells to the table that loads: named, typed and checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.known import KnownColumns
from dropflow.formats.raw import Block, Format, RawTable, shown
from dropflow.formats.values import BadValue, convert_text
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


def build_part(raw: RawTable, settings: FeedSettings, known: KnownColumns) -> Part:
    settings = settings.but(types={**known.types, **settings.types})
    has_header = raw.format in ("delimited", "sheet")
    check_width(len(raw.header))
    unused = _unused_positions(raw)
    names = known.names_for(raw.header)
    kept = {name: position for position, name in enumerate(names) if position not in unused}
    if not kept:  # an empty JSON array: as with a header alone, a table of no rows
        kept = dict.fromkeys(settings.key + settings.required, 0)
        return Part(list(kept), [""] * len(kept), iter(()), settings, raw.format, has_header)
    for setting, wanted in (("key", settings.key), ("required", settings.required)):
        for name in wanted:
            if name not in kept:
                raise BadFile(
                    f"The file has no column {name}, which the feed's `{setting}` setting asks for. "
                    f"Its columns are: {', '.join(kept)}. Add the column, or change the setting."
                )
    blocks = raw.blocks([settings.types.get(name) for name in names])
    batches = (_batch(block, kept, settings) for block in blocks)
    return Part(
        list(kept),
        [raw.header[position].strip() for position in kept.values()],
        (batch for batch in batches if batch.num_rows),
        settings,
        raw.format,
        has_header,
        native_columns=lambda: {names[position] for position in raw.native},
    )


def _unused_positions(raw: RawTable) -> set[int]:
    """Columns with neither a heading nor a value, as a separator at the end of every line makes."""
    unused = {position for position, heading in enumerate(raw.header) if not heading.strip()}
    if unused:
        for block in raw.blocks([None] * len(raw.header)):
            unused = {each for each in unused if block.columns[each].null_count == len(block.columns[each])}
            if not unused:
                break
    return unused


def _batch(block: Block, kept: dict[str, int], settings: FeedSettings) -> pa.RecordBatch:
    written = [block.columns[position] for position in kept.values()]
    may_have_blank_rows = all(values.null_count for values in written)
    filled = reduce(pc.or_, map(pc.is_valid, written)) if may_have_blank_rows else None

    columns = []
    for name, values in zip(kept, written, strict=True):
        try:
            _check_cell_sizes(values)
            converted = convert_text(values, settings.types.get(name, "text"), settings)
            if name in settings.key or name in settings.required:
                _check_present(converted, filled, "key" if name in settings.key else "required")
        except BadValue as error:
            raise BadFile(f"{block.locate(error.index)}, column {name}: {error}") from None
        columns.append(converted)
    batch = pa.RecordBatch.from_arrays(columns, list(kept))
    return batch if filled is None else batch.filter(filled)


def _check_cell_sizes(values: pa.Array) -> None:
    if values.get_total_buffer_size() > limits.MAX_CELL_BYTES:
        index = pc.index(pc.greater(pc.binary_length(values), limits.MAX_CELL_BYTES), True).as_py()
        if index >= 0:
            raise BadValue(
                f"{shown(values[index].as_py())} is larger than the limit of "
                f"{limits.in_mib(limits.MAX_CELL_BYTES)} for a cell. Shorten it.",
                index,
            )


def _check_present(values: pa.Array, filled_rows: pa.Array | None, setting: str) -> None:
    if values.null_count:
        empty = values.is_null() if filled_rows is None else pc.and_(values.is_null(), filled_rows)
        if (index := pc.index(empty, True).as_py()) >= 0:
            raise BadValue(
                f"the cell is empty, but the feed's `{setting}` setting needs a value. "
                "Fill it in, or remove the row.",
                index,
            )
