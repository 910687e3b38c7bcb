"""A quick way for JSON Lines whose objects are flat and have the same keys, as most do.

Arrow's own JSON reader respells numbers. So a regular expression proves that each line of a piece is such an
object, and the piece is then split as delimited text is. Any other piece goes to the standard decoder.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.columns import check_width
from dropflow.formats.json_scanner import DECODER
from dropflow.formats.raw import DeclaredTypes, needs_decimal_comma, text_bytes
from dropflow.formats.text import TextFile
from dropflow.settings import FeedSettings

_LEAST_BYTES = 1 << 14  # for less, building the regular expression takes longer than decoding
_MAX_KEYS = 200
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_VALUE = rf"(?:{_STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)"
_BETWEEN = b"\x01"  # valid JSON holds no such byte


@dataclass(frozen=True)
class _Shape:
    """How each line of a piece is written."""

    keys: tuple[str, ...]
    prefixes: tuple[bytes, ...]  # each key with its quotes and its colon
    comma: bytes


@dataclass(frozen=True)
class Piece:
    data: bytes
    shape: _Shape | None

    def records(self) -> list[dict[str, Any]]:
        """Raises ValueError unless each line is one object."""
        records = [DECODER.decode(line) for line in self.data.decode().split("\n") if line.strip(" \t\r")]
        if not all(type(record) is dict for record in records):
            raise ValueError("a line is no object")
        return records

    def columns(
        self, positions: Mapping[str, int], types: DeclaredTypes, settings: FeedSettings, native: set[int]
    ) -> list[pa.Array] | None:
        """One array for each of `types`; None if the piece must be decoded. Adds to `native`."""
        if not self.shape:
            return None
        found = {}
        for key, written in zip(self.shape.keys, self._written(self.shape), strict=True):
            position = positions[key]
            cells = _cells(written, types[position], settings)
            if cells is None:
                return None
            found[position], has_numbers = cells
            if has_numbers:
                native.add(position)
        nulls = pa.nulls(len(written), pa.string())
        return [found.get(position, nulls) for position in range(len(types))]

    def _written(self, shape: _Shape) -> Iterator[pa.Array]:
        """Each key's values, as JSON. The table has no fault, as the piece is known to have this shape."""
        try:
            table = _split(self.data.replace(shape.comma + b'"', _BETWEEN), len(shape.keys))
        except pa.ArrowInvalid:  # some text ends with a comma. With its key, the mark cannot be in a text.
            data = self.data
            for prefix in shape.prefixes[1:]:
                data = data.replace(shape.comma + prefix, _BETWEEN + prefix[1:])
            table = _split(data, len(shape.keys))
        for position, (column, prefix) in enumerate(zip(table.columns, shape.prefixes, strict=True)):
            start = len(prefix) + (
                -1 if position else 1
            )  # the first has a brace, and the others lost a quote
            end = -1 if position == len(shape.keys) - 1 else len(self.data)
            yield pc.binary_slice(column.combine_chunks(), start, end)


class FlatLines:
    """A file in which each line is one valid object."""

    def __init__(self, text: TextFile) -> None:
        self._text = text
        self._shapes: list[tuple[int, _Shape | None]] = []  # with the size of each piece
        self.key_sets: dict[tuple[str, ...], None] = {}

    @classmethod
    def of(cls, text: TextFile) -> "FlatLines | None":
        """None for a small file, for another kind of JSON, and for a fault, which the scanner explains."""
        lines = cls(text)
        keys: set[str] = set()
        try:
            for data in _pieces(text):
                if not lines._shapes and (len(data) < _LEAST_BYTES or not data.startswith(b"{")):
                    return None
                shape = _shape(data)
                lines._shapes.append((len(data), shape))
                found = dict.fromkeys([shape.keys] if shape else map(tuple, Piece(data, None).records()))
                for each in found:
                    # Rows with ever new sets of old keys must not fill memory.
                    if not keys.issuperset(each) or len({key.lower() for key in each}) < len(each):
                        lines.key_sets[each] = None
                        keys.update(each)
                check_width(len(keys))
        except (ValueError, RecursionError):
            return None
        return lines if lines._shapes else None

    def pieces(self) -> Iterator[Piece]:
        shapes = iter(self._shapes)
        for data in _pieces(self._text):
            size, shape = next(shapes, (0, None))
            if size != len(data):
                raise BadFile("The file changed while it was read. Send it again.")
            yield Piece(data, shape)


def _pieces(text: TextFile) -> Iterator[bytes]:
    pending = b""
    for block in text.blocks():
        cut = block.rfind(b"\n") + 1
        if cut:
            yield pending + block[:cut]
        pending = block[cut:] if cut else pending + block
        if len(pending) > limits.MAX_CELL_BYTES:
            raise ValueError("a line is too long for this way")
    if pending:
        yield pending + b"\n"


def _shape(data: bytes) -> _Shape | None:
    """The shape of the first line, if every line has it."""
    first = data[: data.find(b"\n")]
    record = DECODER.decode(first.decode()) if first.strip() else None
    if not isinstance(record, dict) or not 0 < len(record) <= _MAX_KEYS:
        return None
    # Such keys are always written as they are, and cannot be mistaken for the start of a value.
    if not all(re.fullmatch(r'\w[^"\\\x00-\x1f]*', key) for key in record):
        return None
    quoted = [f'"{key}":'.encode(errors="replace") for key in record]
    space = b" " if first.startswith(b"{" + quoted[0] + b" ") else b""
    comma = b", " if len(quoted) > 1 and b", " + quoted[1] in first else b","
    shape = _Shape(tuple(record), tuple(each + space for each in quoted), comma)
    members = comma.decode().join(_literal(prefix) + _VALUE for prefix in shape.prefixes)
    matches = pc.match_substring_regex(pa.array([data], pa.binary()), rf"\A(?:\{{{members}\}}\r?\n)*\z")
    return shape if matches[0].as_py() else None


def _literal(text: bytes) -> str:
    return "".join(rf"\x{byte:02x}" for byte in text)


def _split(data: bytes, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=_BETWEEN.decode(), quote_char=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )


def _cells(written: pa.Array, declared: str | None, settings: FeedSettings) -> tuple[pa.Array, bool] | None:
    """A key's cells, and whether some are numbers. None if they need the decoder's care."""
    content, text = text_bytes(written), written.view(pa.string())
    has_escapes = b"\\" in content
    if has_escapes and (declared == "json" or b"\\u0000" in content):
        return None
    is_string = pc.starts_with(text, '"') if b'"' in content else None
    strings = is_string.true_count if is_string is not None else 0
    words = 0
    if strings < len(text):
        if any(letter in content for letter in (b"u", b"a")):  # of null, true or false
            words = pc.is_in(text, pa.array(["null", "true", "false"])).true_count
            text = pc.if_else(pc.equal(text, "null"), None, text)
        if needs_decimal_comma(declared, settings):
            text = pc.replace_substring(text, ".", ",")
    if strings:
        inner = written.view(pa.string())
        if declared != "json":
            inner = pc.binary_slice(written, 1, -1).view(pa.string())
            if b'""' in content:
                inner = pc.if_else(pc.equal(inner, ""), None, inner)
        text = inner if strings == len(text) else pc.if_else(is_string, inner, text)
    if has_escapes:
        is_escaped = pc.match_substring(written, "\\")
        decoded = json.loads(b"[" + b",".join(written.filter(is_escaped).to_pylist()) + b"]")
        try:
            text = pc.replace_with_mask(text, is_escaped, pa.array(decoded, pa.string()))
        except UnicodeError:  # half a surrogate pair
            return None
    return text, strings + words < len(text)
