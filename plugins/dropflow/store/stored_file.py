"""One file in the store."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BufferedReader
from pathlib import Path

from dropflow.errors import BadFile
from dropflow.files import disk, linux
from dropflow.files.names import display


@dataclass(frozen=True)
class OpenFile:
    """A stored file, open for reading."""

    stream: BufferedReader
    _path: Path
    _status: os.stat_result

    def changed(self) -> bool:
        """Whether it has been written to or moved since it was opened, or a writer has it now."""
        if linux.has_writer(self.stream.fileno()):
            return True
        try:
            return disk.version(self._path.lstat()) != disk.version(self._status)
        except FileNotFoundError:
            return True


@dataclass(frozen=True)
class StoredFile:
    """A file where it lay when it was looked up.

    :param parcel: the directory that it travels in.
    :param relative: the path it was dropped under, relative to the watched folder.
    """

    parcel: Path
    relative: str
    size: int

    @property
    def key(self) -> str:
        """Identifies this drop of this file, and stays the same however often a task is retried."""
        return self.parcel.name

    @property
    def name(self) -> str:
        return display(self.relative)

    @cached_property
    def path(self) -> Path:
        return self.parcel / self.relative

    @contextmanager
    def open(self) -> Iterator[OpenFile]:
        path = self.path
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(open(path, "rb", opener=linux.open_for_reading))
            except PermissionError as error:
                raise BadFile("Dropflow may not read this file. Make it readable, then retry it.") from error
            yield OpenFile(stream, path, os.fstat(stream.fileno()))
