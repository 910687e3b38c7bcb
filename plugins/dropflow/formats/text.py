"""A text file, gzipped or not, as blocks of UTF-8."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.formats import limits

BLOCK_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class TextFile:
    """Readers keep only byte offsets as they go; a line number costs a second pass, on a refusal."""

    def __init__(self, file: BinaryIO, encoding: str | None) -> None:
        self._file = file
        self._encoding = encoding or "utf-8"

    def blocks(self) -> Iterator[bytes]:
        """The text from its start: whole characters, no byte-order mark, no NUL."""
        unpacked = self._unpacked()
        raw = next(unpacked, b"")
        marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark))
        encoding = next(marked, self._encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
        offset = 0
        while True:
            try:
                text = decoder.decode(raw, final=not raw)
                block = (text if offset else text.lstrip("\ufeff")).encode()
            except UnicodeError as error:
                raise self._undecodable(error, encoding, offset) from error
            if (nul := block.find(0)) >= 0:
                raise BadFile(
                    f"Line {self._line_after(offset, block[:nul])} holds a NUL byte, which Postgres cannot "
                    "store. Remove it or, if the file is UTF-16, set `encoding: utf-16-le` for the feed."
                )
            if block:
                yield block
            if not raw:
                return
            offset += len(block)
            raw = next(unpacked, b"")

    def line_at(self, offset: int) -> int:
        """The number of the line that holds this byte of `blocks()`."""
        return self._line_after(offset, b"")

    def _line_after(self, offset: int, more: bytes) -> int:
        line, previous, blocks = 1, b"", self.blocks()
        while offset or more:
            if offset:
                block = next(blocks)[:offset]
                offset -= len(block)
            else:
                block, more = more, b""
            line += block.count(b"\n") + block.count(b"\r") - (previous + block).count(b"\r\n")
            previous = block[-1:]
        return line

    def _undecodable(self, error: UnicodeError, encoding: str, offset: int) -> BadFile:
        where = "The file"
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(encoding, errors="replace")
            line = self._line_after(offset, before.encode(errors="replace"))
            where = f"Line {line} (byte 0x{error.object[error.start]:02X} after {before[-20:]!r})"
        return BadFile(
            f"{where} is not {encoding.upper()}. Save the file as UTF-8, or name its encoding in the "
            "feed's `encoding` setting, such as `encoding: windows-1252`."
        )

    def _unpacked(self) -> Iterator[bytes]:
        packed_size = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        is_gzip = self._file.read(2) == GZIP_MAGIC
        self._file.seek(0)
        if not is_gzip:
            yield from iter(lambda: self._file.read(BLOCK_BYTES), b"")
            return
        limit = limits.unpacked_limit(packed_size)
        try:
            with gzip.GzipFile(fileobj=self._file, mode="rb") as stream:
                while block := stream.read(BLOCK_BYTES):
                    if stream.tell() > limit:
                        raise BadFile(
                            f"The file unpacks to more than {limits.in_mib(limit)}, the limit for a gzip "
                            "file of its size. If it is genuine, drop it unpacked."
                        )
                    yield block
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadFile(f"The gzip data is cut short or damaged ({error}). Send the file again.") from error
