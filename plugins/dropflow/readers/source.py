"""What every format's reader hands over: headings and cells as written, not yet named or checked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dropflow.settings import FeedSettings

ROWS_PER_BLOCK = 4096  # for formats read a row at a time

DeclaredTypes = Sequence[str | None]


@dataclass(frozen=True)
class Block:
    """Some consecutive rows, as one string array a column, with null for an empty cell."""

    columns: list[pa.Array]
    locate: Callable[[int], str]  # a row's index to "Line 12"; may be slow, as only a refusal needs it


@dataclass(frozen=True)
class Source:
    """A file's table. `blocks` starts from the first row each time, and is told each column's type."""

    header: list[str]
    blocks: Callable[[DeclaredTypes], Iterator[Block]]


def block_of_rows(rows: Sequence[Sequence[str | None]], locate: Callable[[int], str]) -> Block:
    columns = zip(*rows, strict=True)
    return Block([pa.array([cell or None for cell in cells], pa.string()) for cells in columns], locate)


def needs_decimal_comma(declared: str | None, settings: FeedSettings) -> bool:
    """Whether a format's own numbers must be spelled the feed's way, lest 1.234 be taken for 1234."""
    return declared in ("integer", "numeric") and settings.decimal_mark == ","


def shown(value: str) -> str:
    """A value as a reason quotes it: short, on one line, and safe to store."""
    return repr(value) if len(value) <= 80 else repr(value[:80]) + "..."
