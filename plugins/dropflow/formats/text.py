"""A text file, gzipped or not, as blocks of UTF-8."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.faults import Refusal

BLOCK_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark starts this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class WrongEncoding(Refusal):
    """The text does not decode. `sample` holds the bytes around the fault, to propose an encoding from."""

    def __init__(self, message: str, sample: bytes) -> None:
        super().__init__(message)
        self.sample = sample


class TextFile:
    """Readers keep only byte offsets as they go; a line number costs a second pass, when one is needed."""

    def __init__(self, file: BinaryIO, encoding: str | tuple[str, ...] | None, limit: int) -> None:
        self._file = file
        self._limit = limit
        self._encoding = self._first_that_fits(encoding) if isinstance(encoding, tuple) else encoding
        self._lines: _LineCounter | None = None

    def blocks(self) -> Iterator[bytes]:
        """The text from its start: whole characters, no byte-order mark, no NUL. Passes may overlap."""
        unpacked = self._unpacked()
        raw = next(unpacked, b"")
        marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark))
        encoding = next(marked, self._encoding or "utf-8")
        decoder = codecs.getincrementaldecoder(encoding)()
        is_utf8 = _is_utf8(encoding)
        may_be_mislabelled, offset = not is_utf8, 0
        while True:
            if may_be_mislabelled and (not raw.isascii() or _is_wide(encoding)):
                _refuse_utf8(raw, encoding)
                may_be_mislabelled = False
            try:
                block = _as_utf8(raw, decoder, is_utf8)
                if not offset and block.startswith(codecs.BOM_UTF8):
                    block = block.decode().lstrip("\ufeff").encode()
            except UnicodeError as error:
                raise self._undecodable(error, encoding, offset, raw) from error
            if (nul := block.find(0)) >= 0:
                raise WrongEncoding(
                    f"Line {self._line_after(offset, block[:nul])} holds a NUL byte, which Postgres cannot "
                    "store. Remove it or, if the file is UTF-16, set `encoding: utf-16-le` for the feed.",
                    raw,
                )
            if block:
                yield block
            if not raw:
                return
            offset += len(block)
            raw = next(unpacked, b"")

    def line_at(self, offset: int) -> int:
        """The number of the line that holds this byte of `blocks()`. Rising offsets share one pass."""
        if self._lines is None or offset < self._lines.start:
            self._lines = _LineCounter(self.blocks())
        return self._lines.line_at(offset)

    def _line_after(self, offset: int, more: bytes) -> int:
        def before() -> Iterator[bytes]:
            left, blocks = offset, self.blocks()
            while left > 0:
                yield (block := next(blocks))
                left -= len(block)

        return _LineCounter(chain(before(), [more])).line_at(offset + len(more))

    def _first_that_fits(self, encodings: tuple[str, ...]) -> str:
        # UTF-8 goes first: other text is hardly ever valid in it, while most encodings accept any bytes.
        *others, last = sorted(encodings, key=lambda name: not _is_utf8(name))
        for encoding in others:
            with suppress(UnicodeError):
                if not any("\0" in text for text in codecs.iterdecode(self._unpacked(), encoding)):
                    return encoding
        return last

    def _undecodable(self, error: UnicodeError, encoding: str, offset: int, raw: bytes) -> BadFile:
        where = "The file"
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(encoding, errors="replace")
            line = self._line_after(offset, before.encode(errors="replace"))
            where = f"Line {line} (byte 0x{error.object[error.start]:02X} after {before[-20:]!r})"
        return WrongEncoding(
            f"{where} is not {encoding.upper()}. Save the file as UTF-8, or name its encoding in the "
            "feed's `encoding` setting, such as `encoding: windows-1252`.",
            raw,
        )

    def _unpacked(self) -> Iterator[bytes]:
        if _Cursor(self._file).read(2) != GZIP_MAGIC:
            cursor = _Cursor(self._file)
            yield from iter(lambda: cursor.read(BLOCK_BYTES), b"")
            return
        limit = self._limit
        try:
            with gzip.GzipFile(fileobj=_Cursor(self._file), mode="rb") as stream:
                while block := stream.read(BLOCK_BYTES):
                    if stream.tell() > limit:
                        raise BadFile(
                            f"The file unpacks to more than {limits.in_mib(limit)}, the limit for a gzip "
                            "file of its size. If it is genuine, drop it unpacked."
                        )
                    yield block
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadFile(f"The gzip data is cut short or damaged ({error}). Send the file again.") from error


class _Cursor:
    """A position of its own in a file that other passes read too."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._position = 0

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size: int) -> bytes:
        self._file.seek(self._position)
        data = self._file.read(size)
        self._position += len(data)
        return data


class _LineCounter:
    """Counts forward, and keeps two blocks, as faults are not always located in the file's order."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.start = 0
        self._blocks = blocks
        self._line = 1
        self._kept = b""
        self._counted = 0, 0  # the last offset in `_kept` that was asked for, and the line ends before it

    def line_at(self, offset: int) -> int:
        while offset > self.start + len(self._kept) and (more := next(self._blocks, None)) is not None:
            cut = max(0, len(self._kept) - 2 * BLOCK_BYTES)
            cut -= self._kept[cut - 1 : cut] == b"\r"  # never between the two bytes of a line end
            self._line += line_ends(self._kept[:cut])
            self.start, self._kept = self.start + cut, self._kept[cut:] + more
            self._counted = 0, 0
        end = offset - self.start
        begin, ends = self._counted
        if begin > end or self._kept[begin - 1 : begin + 1] == b"\r\n":
            begin = ends = 0
        self._counted = end, ends + line_ends(self._kept[begin:end])
        return self._line + self._counted[1]


def _as_utf8(raw: bytes, decoder: codecs.IncrementalDecoder, is_utf8: bool) -> bytes:
    """Bytes that are whole characters of UTF-8 already are only checked."""
    starts_whole = is_utf8 and not decoder.getstate()[0]
    if starts_whole and raw.isascii():
        return raw
    text = decoder.decode(raw, final=not raw)
    return raw if starts_whole and not decoder.getstate()[0] else text.encode()


def line_ends(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _is_wide(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def _refuse_utf8(raw: bytes, encoding: str) -> None:
    """Another encoding would accept UTF-8 and garble it: `é` would load as `Ã©`."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(raw)
    except UnicodeError:
        return
    if "\0" not in text and (not text.isascii() or (text and _is_wide(encoding))):
        raise Refusal(
            f"The file is UTF-8, but the feed's `encoding` is {encoding}, which would garble it. "
            f"If senders use both, set `encoding: [utf-8, {encoding}]`.",
            {"encoding": ["utf-8", encoding]},
        )
