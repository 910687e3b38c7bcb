"""From any format's cells to the table that loads: named, typed and checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.readers import limits
from dropflow.readers.columns import check_width, column_names
from dropflow.readers.source import Block, Source, shown
from dropflow.readers.values import BadValue, convert_text
from dropflow.settings import FeedSettings


@dataclass(frozen=True)
class Table:
    """A file's rows. A fault further down raises BadFile from `batches`, so commit only after the last."""

    columns: list[str]
    batches: Iterator[pa.RecordBatch]


def build_table(source: Source, settings: FeedSettings) -> Table:
    check_width(len(source.header))
    unused = _unused_positions(source)
    names = column_names(source.header)
    kept = {name: position for position, name in enumerate(names) if position not in unused}
    if not kept:  # an empty JSON array: as with a header alone, a table of no rows
        kept = dict.fromkeys(settings.key + settings.required, 0)
        return Table(list(kept), iter(()))
    for setting, wanted in (("key", settings.key), ("required", settings.required)):
        for name in wanted:
            if name not in kept:
                raise BadFile(
                    f"The file has no column {name}, which the feed's `{setting}` setting asks for. "
                    f"Its columns are: {', '.join(kept)}. Add the column, or change the setting."
                )
    blocks = source.blocks([settings.types.get(name) for name in names])
    batches = (_batch(block, kept, settings) for block in blocks)
    return Table(list(kept), (batch for batch in batches if batch.num_rows))


def _unused_positions(source: Source) -> set[int]:
    """Columns with neither a heading nor a value, as a separator at the end of every line makes."""
    unused = {position for position, heading in enumerate(source.header) if not heading.strip()}
    if unused:
        for block in source.blocks([None] * len(source.header)):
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
