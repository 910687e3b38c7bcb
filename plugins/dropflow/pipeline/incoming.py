"""A claimed file on its way through the pipeline."""

import hashlib
import io
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from typing import BinaryIO

from dropflow.files.hashing import hashed_meanwhile
from dropflow.ledger.claims import Claim
from dropflow.ledger.entries import Entry
from dropflow.store import OpenFile, StoredFile

_START_BYTES = 64 * 2**10
_LARGE_BYTES = 8 * 2**20


class Reading(IntEnum):
    """How much to read and write of a file whose start is loaded already, the least work first."""

    NEW_BYTES = 0
    NEW_ROWS = 1
    ALL_ROWS = 2


class ReadMore(Exception):
    """The file's `reading` did not do and has been raised. Try it again."""


@dataclass
class Incoming:
    """:param entry: what is known of it before its rows are read, whatever becomes of it."""

    claim: Claim
    file: StoredFile
    entry: Entry
    reading: Reading = Reading.NEW_BYTES
    opened: OpenFile | None = None
    previous: Entry | None = None  # the piece that it follows, if its sender resumed
    settles: list[Entry] = field(default_factory=list)  # quarantined files whose bytes it starts with
    likeness: str | None = None  # equal for files of equal content, and known once the file is open
    _hashing: Future[str] | None = None

    def open(self, stack: ExitStack) -> BinaryIO:
        """A large file's entry has its `sha256` only after `wait_for_hash`, before the stack closes."""
        self._hashing = None
        self.opened = stack.enter_context(self.file.open())
        stream, entry = self.opened.stream, self.entry
        start = stream.read(_START_BYTES)
        digest = hashlib.sha256(start)
        if len(start) < _START_BYTES:
            entry.bytes = len(start)
            entry.sha256 = self.likeness = digest.hexdigest()
            return io.BytesIO(start)  # the steps read it several times
        entry.bytes, entry.sha256 = stream.seek(0, io.SEEK_END), None
        self.likeness = f"{digest.hexdigest()} {entry.bytes}"
        if min(entry.bytes, self.file.size) < _LARGE_BYTES:
            stream.seek(len(start))
            entry.sha256 = hashlib.file_digest(stream, lambda: digest).hexdigest()
        else:
            self._hashing = stack.enter_context(hashed_meanwhile(stream.fileno()))
        return stream

    def wait_for_hash(self) -> str | None:
        hashing, self._hashing = self._hashing, None
        if hashing:
            self.entry.sha256 = hashing.result()
        return self.entry.sha256

    def has_changed(self) -> bool:
        return self.opened.changed() if self.opened else not self.file.exists()

    def read_more(self, reading: Reading) -> ReadMore:
        self.reading = reading
        return ReadMore()
