"""JSON Lines and JSON arrays: one object a row. A first pass finds the keys, as any row may add one."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.json_text import Number, json_text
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

_NOT_SPACE = re.compile(r"[^ \t\r\n]")


def read_json(text: TextFile, settings: FeedSettings) -> RawTable:
    positions = _key_positions(text)
    header: dict[int, str] = {}
    native: set[int] = set()
    for key, position in positions.items():
        header.setdefault(position, key)

    def rows(types: DeclaredTypes) -> Iterator[tuple[int, list[str | None]]]:
        for index, (_, record) in enumerate(_Scanner(text).objects()):
            cells: list[str | None] = [None] * len(header)
            try:
                for key, value in record.items():
                    # A key that the first pass did not see means that the file changed under us.
                    position = positions.get(key)
                    if position is None:
                        raise BadFile("The file changed while it was read. Send it again.")
                    if isinstance(value, Number):
                        native.add(position)
                    cells[position] = cell = _cell(value, types[position], settings)
                    if cell and UNSTORABLE.search(cell):
                        raise BadFile(
                            f"{_locate(text, index)}, key {shown(key)}: {shown(cell)} holds \\u0000 or half "
                            "a surrogate pair, which Postgres cannot store. Remove it."
                        )
            except RecursionError:
                raise BadFile(f"{_locate(text, index)} is nested too deeply. Flatten it.") from None
            yield index, cells

    def blocks(types: DeclaredTypes) -> Iterator[Block]:
        return blocks_of_rows(rows(types), partial(_locate, text))

    return RawTable(list(header.values()), blocks, "json", native)


def _key_positions(text: TextFile) -> dict[str, int]:
    """Each key's column. Keys that differ only in case share one, unless some object has both."""
    keys: dict[str, None] = {}
    apart: set[str] = set()
    previous = None
    for _, record in _Scanner(text).objects():
        if record.keys() != previous:
            previous = record.keys()
            keys.update(dict.fromkeys(record))
            check_width(len(keys))
            folded = [key.lower() for key in record]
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


def _locate(text: TextFile, index: int) -> str:
    scanner = _Scanner(text)
    start, _ = next(islice(scanner.objects(), index, None))
    return f"Line {scanner.line_at(start)} (object {index + 1})"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"has the key {shown(key)} twice, so one value would be lost. Keep one")
            seen.add(key)
    return members


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_without_repeats
)


class _Scanner:
    """Hands the standard decoder one row at a time, from a window that slides over the file."""

    def __init__(self, text: TextFile) -> None:
        self._text = text
        self._blocks = text.blocks()
        self._window = ""
        self._window_offset = 0
        self._position = 0

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row, and a place that `line_at` understands until the next row is taken."""
        if self._peek() != "[":
            if not self._peek():
                raise BadFile("The file is empty. Send it again with one JSON object for each row.")
            while self._peek():
                yield self._object()
            return
        self._position += 1
        if self._peek() != "]":
            yield self._object()
            while self._peek() == ",":
                self._position += 1
                yield self._object()
        if self._peek() != "]":
            raise self._invalid("expected a comma or the ] that ends the array", self._position)
        self._position += 1
        if self._peek():
            raise self._invalid(
                "the file goes on after its array, and a row must be an object", self._position
            )

    def line_at(self, position: int) -> int:
        return self._text.line_at(self._window_offset + len(self._window[:position].encode()))

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._window, self._position)):
            self._position = len(self._window)
            if not self._slide():
                return ""
        self._position = found.start()
        return found[0]

    def _slide(self) -> bool:
        # Doubling what is left keeps a huge row from being decoded again after every block.
        wanted = min(len(self._window) - self._position, limits.MAX_ROW_BYTES // 4)
        more = next(self._blocks, b"")
        if not more:
            return False
        while len(more) < wanted and (block := next(self._blocks, b"")):
            more += block
        self._window_offset += len(self._window[: self._position].encode())
        self._window, self._position = self._window[self._position :] + more.decode(), 0
        return True

    def _object(self) -> tuple[int, dict[str, Any]]:
        if self._peek() != "{":
            raise self._invalid(
                'expected a row, which is an object such as {"name": "value"}', self._position
            )
        while True:
            start = self._position
            try:
                record, self._position = _DECODER.raw_decode(self._window, start)
                return start, record
            except json.JSONDecodeError as error:
                # Only more of the file can tell a fault from a row that the window has cut.
                may_be_cut = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if may_be_cut and len(self._window) - start > limits.MAX_ROW_BYTES:
                    fault = (
                        f"is longer than the limit of {limits.in_mib(limits.MAX_ROW_BYTES)} for a row. "
                        "If it wraps the rows, send their array alone"
                    )
                elif may_be_cut and self._slide():
                    continue
                else:
                    raise self._invalid(error.msg.removesuffix(" at").lower(), error.pos) from None
            except RecursionError:
                fault = "is nested too deeply. Flatten it"
            except ValueError as error:
                fault = str(error)
            raise BadFile(f"The object on line {self.line_at(start)} {fault}.")

    def _invalid(self, fault: str, position: int) -> BadFile:
        rest = self._window[position : position + 40].splitlines()
        where = f"at {shown(rest[0])}" if rest else "at the end of the file"
        return BadFile(
            f"Line {self.line_at(position)} cannot be read as JSON rows {where}: {fault}. "
            "Correct it or, if the file was cut short, send it again."
        )
