"""Walk through JSON of any size, one row at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.json_text import Number
from dropflow.formats.raw import shown
from dropflow.formats.text import TextFile

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_MAX_OUTLINE_DEPTH = 3

Outline = dict[str, Any]  # an object with a Listed in place of each array


class Listed(NamedTuple):
    length: int
    kinds: set[type]


def _repeated(key: str) -> str:
    return f"has the key {shown(key)} twice, so one value would be lost. Keep one"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(_repeated(key))
            seen.add(key)
    return members


DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_without_repeats
)


class Scanner:
    """Hands the standard decoder one row at a time, from a window that slides over the file."""

    def __init__(self, text: TextFile, path: Sequence[str] = ()) -> None:
        """`path` holds the keys under which the array of rows is."""
        self._text = text
        self._path = path
        self._blocks = text.blocks()
        self._window = ""
        self._window_offset = 0
        self._position = 0

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row, and a place that `line_at` understands until the next row is taken."""
        if not self._peek():
            raise BadFile("The file is empty. Send it again with one JSON object for each row.")
        if self._path:
            while self._peek():  # pages of one answer, one after another
                yield from self._rows_under(self._path)
        elif self._peek() == "[":
            yield from self._array()
            if self._peek():
                raise self._invalid("the file goes on after its array, and a row must be an object")
        else:
            while self._peek():
                yield self._object()

    def outline(self, depth: int = 0) -> "Outline | None":
        """What the file's first object holds, without keeping it. None if it starts with no object."""
        if self._peek() != "{":
            return None
        found: Outline = {}
        for key in self._keys():
            if self._peek() == "[":
                found[key] = Listed(*self._kinds_in_array())
            elif self._peek() == "{" and depth < _MAX_OUTLINE_DEPTH:
                found[key] = self.outline(depth + 1)
            else:
                value = self._value()[1]
                found[key] = value if not isinstance(value, dict) else {}
            if len(found) > limits.MAX_COLUMNS and depth:
                found.pop(key)
            check_width(len(found) - 1)
        return found

    def is_at_end(self) -> bool:
        return not self._peek()

    def _kinds_in_array(self) -> tuple[int, set[type]]:
        kinds = Counter(type(self._value()[1]) for _ in self._items("]"))
        return kinds.total(), set(kinds)

    def _rows_under(self, path: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        if self._peek() != "{":
            raise self._invalid(f"expected an object with the key {shown(path[0])}, the feed's `rows_at`")
        keys = []
        for key in self._keys():
            if key == ".".join(path):
                yield from self._array()
            elif key == path[0]:
                yield from self._rows_under(path[1:])
            else:
                self._value()
            keys.append(key)
        if path[0] not in keys and ".".join(path) not in keys:
            raise BadFile(
                f"The object has no key {shown(path[0])}, which the feed's `rows_at` setting names. "
                f"Its keys are: {', '.join(map(shown, keys[:20]))}. It may be a server's error."
            )

    def _array(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if self._peek() != "[":
            raise self._invalid("expected an array of rows")
        for _ in self._items("]"):
            yield self._object()

    def _items(self, closing: str) -> Iterator[None]:
        """Steps through an array or an object. The caller reads each item."""
        self._position += 1
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        if self._peek() != closing:
            raise self._invalid(f"expected a comma or {closing}")
        self._position += 1

    def _keys(self) -> Iterator[str]:
        seen = set()
        for _ in self._items("}"):
            if self._peek() != '"':
                raise self._invalid("expected a key in double quotes")
            start, key = self._value()
            if key in seen:
                raise BadFile(f"The object on line {self.line_at(start)} {_repeated(key)}.")
            seen.add(key)
            if self._peek() != ":":
                raise self._invalid("expected a colon")
            self._position += 1
            yield key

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
            raise self._invalid('expected a row, which is an object such as {"name": "value"}')
        return self._value()

    def _value(self) -> tuple[int, Any]:
        self._peek()
        while True:
            start = self._position
            try:
                value, end = DECODER.raw_decode(self._window, start)
                if type(value) is Number and end > len(self._window) - 3 and self._slide():
                    continue  # the window may have cut it
                self._position = end
                return start, value
            except json.JSONDecodeError as error:
                # Only more of the file can tell a fault from a row that the window has cut.
                may_be_cut = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if may_be_cut and len(self._window) - start > limits.MAX_ROW_BYTES:
                    fault = f"is longer than the limit of {limits.in_mib(limits.MAX_ROW_BYTES)} for a row"
                elif may_be_cut and self._slide():
                    continue
                else:
                    raise self._invalid(error.msg.removesuffix(" at").lower(), error.pos) from None
            except RecursionError:
                fault = "is nested too deeply. Flatten it"
            except ValueError as error:
                fault = str(error)
            raise BadFile(f"The object on line {self.line_at(start)} {fault}.")

    def _invalid(self, fault: str, position: int | None = None) -> BadFile:
        position = self._position if position is None else position
        rest = self._window[position : position + 40].splitlines()
        where = f"at {shown(rest[0])}" if rest else "at the end of the file"
        return BadFile(
            f"Line {self.line_at(position)} cannot be read as JSON rows {where}: {fault}. "
            "Correct it or, if the file was cut short, send it again."
        )
