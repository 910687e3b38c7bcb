"""Read a file to its end, and refuse what loading it into an empty feed would refuse."""

from collections.abc import Iterator
from decimal import Decimal
from typing import BinaryIO

import pyarrow as pa

from dropflow.errors import BadFile
from dropflow.formats import Part
from dropflow.formats.faults import Faults
from dropflow.formats.raw import shown
from dropflow.formats.shaping import shaped_parts
from dropflow.settings import FeedSettings


def checked_parts(file: BinaryIO, name: str, settings: FeedSettings) -> Iterator[tuple[Part, int]]:
    """Each part, once it is read, and the number of its rows."""
    for part in shaped_parts(file, name, settings):
        keys = _Keys(part)
        try:
            rows = sum(map(keys.add, part.batches))
        except BadFile as error:
            if not keys.faults:
                raise
            raise keys.faults.refusal(error) from None
        if keys.faults:
            raise keys.faults.refusal()
        yield part, rows


class _Keys:
    """Finds a key that comes twice. When a file loads, Postgres does that."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._first_rows: dict[tuple[object, ...], int] = {}
        self._rows = 0
        self.faults = Faults()

    def add(self, batch: pa.RecordBatch) -> int:
        settings = self._part.settings
        if settings.key and not self.faults.is_full:
            written = [batch[name].to_pylist() for name in settings.key]
            # 1.0 and 1.00 are the same number.
            values = [
                map(Decimal, cells) if settings.types.get(name) == "numeric" else cells
                for name, cells in zip(settings.key, written, strict=True)
            ]
            for index, key in enumerate(zip(*values, strict=True)):
                row = self._rows + index + 1
                if (first := self._first_rows.setdefault(key, row)) != row:
                    self._repeated(index, first, row, [cells[index] for cells in written])
        self._rows += batch.num_rows
        return int(batch.num_rows)

    def _repeated(self, index: int, first: int, row: int, cells: list[str]) -> None:
        pairs = zip(self._part.settings.key, cells, strict=True)
        said = (
            f": data rows {first} and {row} have the same key "
            f"({', '.join(f'{name} = {shown(cell)}' for name, cell in pairs)}). "
            "Keep one of them, or add a column to `key` in the feed's settings."
        )
        self.faults.add("key", row, lambda: self._part.locate(index), said, None)
