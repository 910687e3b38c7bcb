"""A file's bytes, with those of the earlier pieces in front if its sender resumed."""

import hashlib
import io
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, BinaryIO

from dropflow.errors import BadFile
from dropflow.formats.text import GZIP_MAGIC
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.sources.readiness import LINE_ENDS
from dropflow.store import Store, StoredFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Zips and the workbooks that are zips, old workbooks, and Parquet.
CONTAINER_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")
_END_OF_FILE_MARK = b"\x1a"
_BLOCK_BYTES = 1 << 20


class PieceIsGone(BadFile):
    def __init__(self) -> None:
        super().__init__("An earlier piece of it is no longer in the store as it came. Send the whole file.")


@dataclass(frozen=True)
class Content:
    """:param previous: the piece that this one follows, if its sender resumed."""

    name: str
    own: BinaryIO
    own_size: int
    store: Store
    history: History
    previous: Entry | None = None

    @property
    def bytes_before(self) -> int:
        return self.previous.bytes_in_all if self.previous else 0

    @property
    def size(self) -> int:
        return self.bytes_before + self.own_size

    def whole(self) -> BinaryIO:
        return self.stream((0, self.size)) if self.previous else self.own

    def stream(self, *spans: tuple[int, int]) -> BinaryIO:
        """The bytes from each start to each end, one span after another."""
        segments = [segment for span in spans for segment in self._segments(*span)]
        return io.BufferedReader(_Joined(segments))

    def read(self, start: int, end: int) -> bytes:
        start, end = max(0, start), min(end, self.size)
        if self.previous:
            with self.stream((start, end)) as stream:
                return stream.read()
        self.own.seek(start)
        return self.own.read(end - start)

    def ends_line(self) -> bool | None:
        """None for a format that shows by itself whether it is whole."""
        if self.name.lower().endswith(".json") or self.read(0, 4).startswith((GZIP_MAGIC, *CONTAINER_MAGICS)):
            return None
        return self.read(self.size - 3, self.size).removesuffix(_END_OF_FILE_MARK).endswith(LINE_ENDS)

    def starts_with(self, earlier: Entry) -> bool:
        """Whether it starts with all the bytes of that file. The ledger's hashes are enough to tell."""
        if earlier.bytes_in_all > self.size:
            return False
        checked = 0
        for piece in self.history.pieces(earlier, 0, earlier.bytes_in_all):
            if piece.bytes_before != checked or self._sha256(checked, piece.bytes_in_all) != piece.sha256:
                return False
            checked = piece.bytes_in_all
        return checked == earlier.bytes_in_all

    def count(self, byte: bytes, start: int, end: int) -> int:
        with self.stream((start, end)) as stream:
            return sum(block.count(byte) for block in iter(lambda: stream.read(_BLOCK_BYTES), b""))

    def _sha256(self, start: int, end: int) -> str:
        with io.BufferedReader(_Joined(self._segments(start, end))) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _segments(self, start: int, end: int) -> list["_Segment"]:
        segments, split = [], min(end, self.bytes_before)
        if self.previous and start < split:
            for piece in self.history.pieces(self.previous, start, split):
                length = min(piece.bytes_in_all, split) - start
                if piece.bytes_before > start or length <= 0:
                    raise PieceIsGone
                segments.append(_Segment(self._opener(piece), start - piece.bytes_before, length))
                start += length
            if start < split:
                raise PieceIsGone
        if start < end:
            segments.append(_Segment(lambda _: self.own, start - self.bytes_before, end - start))
        return segments

    def _opener(self, piece: Entry) -> Callable[[ExitStack], BinaryIO]:
        def open_piece(stack: ExitStack) -> BinaryIO:
            file: StoredFile | None = self.store.find(piece.claim_key)
            if file is None or file.size != piece.bytes:
                raise PieceIsGone
            return stack.enter_context(file.open()).stream

        return open_piece


@dataclass(frozen=True)
class _Segment:
    open: Callable[[ExitStack], BinaryIO]
    start: int
    length: int


class _Joined(io.RawIOBase):
    """Holds one file open at a time, since a day's log can have thousands of pieces."""

    def __init__(self, segments: Sequence[_Segment]) -> None:
        self._segments = segments
        self._starts = [0, *accumulate(segment.length for segment in segments)]
        self._position = 0
        self._stack = ExitStack()
        self._current: tuple[int, BinaryIO] | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._starts[-1]}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index >= len(self._segments):
            return 0
        segment, into = self._segments[index], self._position - self._starts[index]
        if not self._current or self._current[0] != index:
            self._stack.close()
            self._current = index, segment.open(self._stack)
        file, target = self._current[1], memoryview(buffer).cast("B")
        file.seek(segment.start + into)
        data = file.read(min(len(target), segment.length - into))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._stack.close()
        super().close()
