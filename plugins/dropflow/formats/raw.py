"""What every format's reader hands over: headings and cells as written, not yet named or checked."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyarrow as pa

from dropflow.formats.faults import Cure
from dropflow.settings import FeedSettings

# A block ends at either, so that memory stays flat whether rows are many or large.
ROWS_PER_BLOCK = 8192
BLOCK_SIZE = 4 << 20

UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # characters that Postgres refuses

Format = Literal["delimited", "json", "sheet", "parquet"]
DeclaredTypes = Sequence[str | None]
PlacedRow = tuple[int, Sequence[str | None]]


class RowFault(NamedTuple):
    kind: str  # faults of one kind are reported together
    said: str  # follows the row's place: " has 3 fields, but ..."
    cure: Cure | None = None
    spoils_row_only: bool = False  # so `max_bad_rows` may set it aside; a doubt may concern other rows too
    fields: Sequence[str] | None = None  # all of them, if they do not line up with the columns


@dataclass(frozen=True)
class Block:
    """Some consecutive rows, as one string array a column, with null for an empty cell."""

    columns: list[pa.Array]
    locate: Callable[[int], str]  # a row's index to "Line 12"; the number comes first. May be slow
    faults: Mapping[int, RowFault] = field(default_factory=dict)  # by index; the row may yet be left out

    def __len__(self) -> int:
        return len(self.columns[0])

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() or "" for column in self.columns]

    def without(self, indices: Collection[int]) -> "Block":
        kept = [index for index in range(len(self)) if index not in indices]
        taken = pa.array(kept, pa.int32())
        return Block(
            [column.take(taken) for column in self.columns],
            lambda index: self.locate(kept[index]),
            {new: self.faults[old] for new, old in enumerate(kept) if old in self.faults},
        )


@dataclass(frozen=True)
class RawTable:
    """A file's table. `blocks` starts from the first row each time, and is told each column's type."""

    header: list[str]
    blocks: Callable[[DeclaredTypes], Iterator[Block]]
    format: Format
    native: set[int] = field(default_factory=set)  # positions where a number of the format's own was read
    has_header: bool = False
    notes: list[str] = field(default_factory=list)  # what was left out; whole once the blocks are read
    table_suffix: str = ""


def blocks_of_rows(rows: Iterable[PlacedRow], locate: Callable[[int], str]) -> Iterator[Block]:
    """Gather rows of equal width. Each comes with a number that `locate` can turn into its place."""
    gathered, size = [], 0
    for row in rows:
        gathered.append(row)
        size += len(row[1]) + sum(map(len, filter(None, row[1])))
        if len(gathered) == ROWS_PER_BLOCK or size > BLOCK_SIZE:
            yield block_of_rows(gathered, locate)
            gathered, size = [], 0
    if gathered:
        yield block_of_rows(gathered, locate)


def block_of_rows(
    rows: Sequence[PlacedRow], locate: Callable[[int], str], faults: Mapping[int, RowFault] | None = None
) -> Block:
    places, cells = zip(*rows, strict=True)
    columns = [
        pa.array([cell or None for cell in column], pa.string()) for column in zip(*cells, strict=True)
    ]
    return Block(columns, lambda index: locate(places[index]), faults or {})


def text_bytes(values: pa.Array) -> bytes:
    """All of a string array's text, and perhaps more. Searching it is far quicker than testing each cell."""
    data = values.buffers()[2]
    return bytes(data.to_pybytes()) if data else b""


def needs_decimal_comma(declared: str | None, settings: FeedSettings) -> bool:
    """Whether a format's own numbers must be spelled the feed's way, so that 1.234 is not taken for 1234."""
    return declared in ("integer", "numeric") and settings.decimal_mark == ","


def shown(value: str) -> str:
    """A value as a reason quotes it: short, on one line, and safe to store."""
    return repr(value) if len(value) <= 80 else repr(value[:80]) + "..."
