"""Type and check a table's rows, block by block."""

import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.faults import Faults, fault_cap
from dropflow.formats.raw import Block, RowFault, shown
from dropflow.formats.values import BadValue, Converter
from dropflow.settings import FeedSettings


class SetAside(NamedTuple):
    """A faulty row that `max_bad_rows` let go."""

    line: int  # or the row of a sheet or of Parquet
    reason: str
    cells: list[str | None]  # as written
    fits: bool  # whether the cells line up with the part's columns
    rows_before: int  # good ones, of this part


class Checker:
    """Once the file is sure to be refused, this gives no more rows, but reads on to find the other faults."""

    def __init__(self, kept: dict[str, int], settings: FeedSettings) -> None:
        """`kept` gives each column's position in a block."""
        self._kept = kept
        self._settings = settings
        self._converters = {name: Converter(settings.types.get(name, "text"), settings) for name in kept}
        self._faults = Faults()
        self._is_refused = False
        self._rows_read = self._rows_given = 0
        self._last: tuple[Block, pa.Array | None]
        self.set_aside: list[SetAside] = []

    def batches(self, blocks: Iterator[Block]) -> Iterator[pa.RecordBatch]:
        try:
            for block in blocks:
                batch = self._batch(block)
                self._rows_read += len(block)
                self._rows_given += batch.num_rows
                if self._is_refused and self._faults.is_full:
                    break
                if batch.num_rows and not self._is_refused:
                    yield batch
        except BadFile as error:
            if not self._faults:
                raise
            raise self._faults.refusal(error) from error
        if self._is_refused:
            raise self._faults.refusal(self._too_many())

    def locate(self, index: int) -> str:
        """The place of a row of the last batch."""
        block, good = self._last
        return block.locate(index if good is None else pc.indices_nonzero(good)[index].as_py())

    def _too_many(self) -> BadFile | None:
        limit = self._settings.max_bad_rows
        if limit and len(self.set_aside) > limit:
            return BadFile(f"That is more faulty rows than the feed's `max_bad_rows`, which is {limit:,}.")
        return None

    def _batch(self, block: Block) -> pa.RecordBatch:
        settings, written = self._settings, [block.columns[position] for position in self._kept.values()]
        may_have_blank_rows = all(values.null_count for values in written)
        good = reduce(pc.or_, map(pc.is_valid, written)) if may_have_blank_rows else None

        faults, columns = list(block.faults.items()), []
        for name, values in zip(self._kept, written, strict=True):
            converted, bad = self._converters[name].convert(values)
            if name in settings.key or name in settings.required:
                setting, unconverted = (
                    "key" if name in settings.key else "required",
                    {each.index for each in bad},
                )
                empty = _missing(converted, good, setting, fault_cap(settings))
                bad += [each for each in empty if each.index not in unconverted]
            faults += [
                (each.index, RowFault(f"{name} {each.kind}", f", column {name}: {each}", each.cure, True))
                for each in bad + _too_large(values)
                if each.index not in block.faults  # the cells of a faulty row say nothing more
            ]
            columns.append(converted)
        if faults:
            good = self._without_faulty(block, sorted(faults, key=lambda each: each[0]), good)
        self._last = block, good
        batch = pa.RecordBatch.from_arrays(columns, list(self._kept))
        return batch if good is None else batch.filter(good)

    def _without_faulty(
        self, block: Block, faults: list[tuple[int, RowFault]], filled: pa.Array | None
    ) -> pa.Array:
        """Note the faults, and return which rows are good."""
        good = [True] * len(block) if filled is None else filled.to_pylist()
        rows_before, counted = self._rows_given, 0
        for index, found in groupby(faults, key=lambda each: each[0]):
            of_row = [fault for _, fault in found]
            for fault in of_row:
                place = partial(block.locate, index)
                self._faults.add(fault.kind, self._rows_read + index, place, fault.said, fault.cure)
            self._is_refused |= not (self._settings.max_bad_rows and of_row[0].spoils_row_only)
            if not self._is_refused:
                rows_before, counted = rows_before + sum(good[counted:index]), index
                self.set_aside.append(self._set_aside(block, index, of_row, rows_before))
                self._is_refused = len(self.set_aside) > self._settings.max_bad_rows
            elif self._faults.is_full:
                break
            good[index] = False
        return pa.array(good, pa.bool_())

    def _set_aside(self, block: Block, index: int, faults: list[RowFault], rows_before: int) -> SetAside:
        place, fields = block.locate(index), faults[0].fields
        cells = [block.columns[position][index].as_py() for position in self._kept.values()]
        return SetAside(
            int(re.findall(r"\d+", place)[0]),
            " ".join(place + fault.said for fault in faults),
            cells if fields is None else [cell or None for cell in fields],
            fields is None,
            rows_before,
        )


def _too_large(values: pa.Array) -> list[BadValue]:
    if values.get_total_buffer_size() <= limits.MAX_CELL_BYTES:
        return []
    fault = f"is larger than the limit of {limits.in_mib(limits.MAX_CELL_BYTES)} for a cell. Shorten it."
    indices = pc.indices_nonzero(pc.greater(pc.binary_length(values), limits.MAX_CELL_BYTES)).to_pylist()
    return [BadValue(f"{shown(values[index].as_py())} {fault}", index, "large") for index in indices]


def _missing(values: pa.Array, filled_rows: pa.Array | None, setting: str, cap: int) -> list[BadValue]:
    if not values.null_count:
        return []
    empty = values.is_null() if filled_rows is None else pc.and_(values.is_null(), filled_rows)
    fault = (
        f"the cell is empty, but the feed's `{setting}` setting needs a value. Fill it in, or remove the row."
    )
    return [BadValue(fault, index, "empty") for index in pc.indices_nonzero(empty)[:cap].to_pylist()]
