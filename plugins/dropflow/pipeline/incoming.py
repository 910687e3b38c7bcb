"""A claimed file on its way through the pipeline."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum

from dropflow.ledger.claims import Claim
from dropflow.ledger.entries import Entry
from dropflow.store import OpenFile, StoredFile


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

    def open(self, stack: ExitStack) -> OpenFile:
        self.opened = opened = stack.enter_context(self.file.open())
        self.entry.sha256 = hashlib.file_digest(opened.stream, "sha256").hexdigest()
        self.entry.bytes = opened.stream.tell()
        return opened

    def has_changed(self) -> bool:
        return self.opened.changed() if self.opened else not self.file.exists()

    def read_more(self, reading: Reading) -> ReadMore:
        self.reading = reading
        return ReadMore()
