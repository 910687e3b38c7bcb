"""JSON Lines and JSON arrays: one object a row. A first pass finds the keys, as any row may add one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from dropflow.errors import BadFile
from dropflow.formats.columns import check_width
from dropflow.formats.json_flat import FlatLines
from dropflow.formats.json_scanner import Scanner
from dropflow.formats.json_text import Number, json_text
from dropflow.formats.json_wrapper import find_rows
from dropflow.formats.raw import (
    UNSTORABLE,
    Block,
    DeclaredTypes,
    RawTable,
    blocks_of_rows,
    needs_decimal_comma,
    shown,
)
from dropflow.formats.text import TextFile
from dropflow.settings import FeedSettings


def read_json(text: TextFile, settings: FeedSettings, *, is_lines: bool) -> RawTable:
    path = find_rows(text, settings, is_lines=is_lines)
    notes = (
        [f"Left out all but the rows under the key {shown(settings.rows_at)}."]
        if path and settings.rows_at
        else []
    )
    flat = None if path else FlatLines.of(text)
    reader = _Reader(text, path, flat, settings)
    return RawTable(reader.header, reader.blocks, "json", reader.native, notes=notes)


class _Reader:
    def __init__(
        self, text: TextFile, path: Sequence[str], flat: FlatLines | None, settings: FeedSettings
    ) -> None:
        self._text = text
        self._path = path
        self._flat = flat
        self._settings = settings
        self._positions = _key_positions(flat.key_sets if flat else self._records())
        header: dict[int, str] = {}
        for key, position in self._positions.items():
            if UNSTORABLE.search(key):
                raise BadFile(
                    f"The key {shown(key)} holds a character that Postgres cannot store. Remove it."
                )
            header.setdefault(position, key)
        self.header = list(header.values())
        self.native: set[int] = set()
        self._located: tuple[Scanner, Iterator[tuple[int, Any]], int] | None = None
        self._last_place = ""

    def blocks(self, types: DeclaredTypes) -> Iterator[Block]:
        if not self._flat:
            yield from blocks_of_rows(self._rows(self._records(), types, 0), self._locate)
            return
        done = 0
        for piece in self._flat.pieces():
            columns = piece.columns(self._positions, types, self._settings, self.native)
            if columns:
                yield Block(columns, lambda index, done=done: self._locate(done + index))  # type: ignore[misc]
                done += len(columns[0])
            else:
                records = piece.records()
                yield from blocks_of_rows(self._rows(records, types, done), self._locate)
                done += len(records)

    def _records(self) -> Iterator[dict[str, Any]]:
        return (record for _, record in Scanner(self._text, self._path).objects())

    def _rows(
        self, records: Iterable[dict[str, Any]], types: DeclaredTypes, first: int
    ) -> Iterator[tuple[int, list[str | None]]]:
        for index, record in enumerate(records, first):
            cells: list[str | None] = [None] * len(self.header)
            try:
                for key, value in record.items():
                    # A key that the first pass did not see means that the file changed under us.
                    position = self._positions.get(key)
                    if position is None:
                        raise BadFile("The file changed while it was read. Send it again.")
                    if isinstance(value, Number):
                        self.native.add(position)
                    cells[position] = cell = _cell(value, types[position], self._settings)
                    if cell and UNSTORABLE.search(cell):
                        raise BadFile(
                            f"{self._locate(index)}, key {shown(key)}: {shown(cell)} holds \\u0000 or half "
                            "a surrogate pair, which Postgres cannot store. Remove it."
                        )
            except RecursionError:
                raise BadFile(f"{self._locate(index)} is nested too deeply. Flatten it.") from None
            yield index, cells

    def _locate(self, index: int) -> str:
        """Rising indices share one pass."""
        if self._located and index == self._located[2] - 1:
            return self._last_place
        if self._located is None or index < self._located[2]:
            scanner = Scanner(self._text, self._path)
            self._located = scanner, scanner.objects(), 0
        scanner, objects, passed = self._located
        start, _ = next(islice(objects, index - passed, None))
        self._located = scanner, objects, index + 1
        self._last_place = f"Line {scanner.line_at(start)} (object {index + 1})"
        return self._last_place


def _key_positions(key_sets: Iterable[Iterable[str]]) -> dict[str, int]:
    """Each key's column. Keys that differ only in case share one, unless some object has both."""
    keys: dict[str, None] = {}
    apart: set[str] = set()
    previous = None
    for found in map(tuple, key_sets):
        if found != previous:
            previous = found
            keys.update(dict.fromkeys(found))
            check_width(len(keys))
            folded = [key.lower() for key in found]
            if len(set(folded)) < len(folded):
                apart.update(key for key in folded if folded.count(key) > 1)
    columns: dict[str, int] = {}
    return {
        key: columns.setdefault(key if key.lower() in apart else key.lower(), len(columns)) for key in keys
    }


def _cell(value: object, declared: str | None, settings: FeedSettings) -> str | None:
    if value is None:
        return None
    if isinstance(value, Number):
        return value.replace(".", ",") if needs_decimal_comma(declared, settings) else value
    if isinstance(value, str) and declared != "json":
        return value
    return json_text(value)
