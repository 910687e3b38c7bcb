"""One file in the store."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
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

    def changed(self) -> bool:
        """Whether it has been written to or moved since it was opened, or a writer has it now."""
        return False


class StoredFile(ABC):
    """A file where it lay when it was looked up.

    :param relative: the path it was dropped under, relative to its source.
    """

    relative: str
    size: int

    @property
    @abstractmethod
    def key(self) -> str:
        """Identifies this drop of this file, and stays the same however often a task is retried."""

    @property
    def name(self) -> str:
        return display(self.relative)

    @abstractmethod
    def exists(self) -> bool:
        """Whether it is still there."""

    @abstractmethod
    def open(self) -> AbstractContextManager[OpenFile]:
        """Raises FileNotFoundError if it has moved."""

    @abstractmethod
    def on_disk(self) -> AbstractContextManager[Path]:
        """A path that has its name and its bytes, until the block ends."""


@dataclass(frozen=True)
class _OpenDiskFile(OpenFile):
    path: Path
    status: os.stat_result

    def changed(self) -> bool:
        if linux.has_writer(self.stream.fileno()):
            return True
        try:
            return disk.version(self.path.lstat()) != disk.version(self.status)
        except FileNotFoundError:
            return True


@dataclass(frozen=True)
class DiskFile(StoredFile):
    """:param key_folder: the directory that it travels in."""

    key_folder: Path
    relative: str
    size: int

    @property
    def key(self) -> str:
        return self.key_folder.name

    @cached_property
    def path(self) -> Path:
        return self.key_folder / self.relative

    def exists(self) -> bool:
        return self.path.exists()

    def on_disk(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    @contextmanager
    def open(self) -> Iterator[OpenFile]:
        path = self.path
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(open(path, "rb", opener=linux.open_for_reading))
            except PermissionError as error:
                raise BadFile("Dropflow may not read this file. Make it readable, then retry it.") from error
            yield _OpenDiskFile(stream, path, os.fstat(stream.fileno()))
