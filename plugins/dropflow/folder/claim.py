"""A file in processing/, and the three ways out of there."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import BufferedReader
from pathlib import Path

from dropflow.errors import BadFile
from dropflow.files import disk, keys, linux
from dropflow.files.names import display, reason_name
from dropflow.files.places import Places
from dropflow.folder import parcel

MAX_CRASHES = 3


@dataclass(frozen=True)
class OpenClaim:
    """A claimed file, open for reading."""

    file: BufferedReader
    _path: Path
    _status: os.stat_result

    def changed(self) -> bool:
        """Whether it has been written to or moved since it was opened, or a writer has it now."""
        if linux.has_writer(self.file.fileno()):
            return True
        try:
            return disk.version(self._path.lstat()) != disk.version(self._status)
        except FileNotFoundError:
            return True


@dataclass(frozen=True)
class Claim:
    """A file taken for handling. Of `archive`, `quarantine` and `release`, only the first call acts.

    :param key: identifies this drop of this file, and stays the same however often a task is retried.
    :param path: where the file is while it is claimed.
    """

    key: str
    path: Path
    size: int
    _places: Places = field(repr=False)

    @property
    def name(self) -> str:
        """The path it was dropped under, relative to the watched folder."""
        return display(self.path.relative_to(self._parcel))

    @property
    def arrived_at(self) -> datetime:
        return keys.arrived_at(self.key)

    @property
    def crashes(self) -> int:
        """How many processes have died inside `attempt`."""
        marks = (name for name in disk.names_in(self._parcel) if name.startswith(parcel.ATTEMPT_PREFIX))
        return sum(_is_abandoned(self._parcel / name) for name in marks)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Leave a mark that stays only if this process dies before the block ends.

        :raises BadFile: on entry, if that has happened `MAX_CRASHES` times. Quarantine the file.
        :raises FileNotFoundError: on entry, if another worker has put the file away.
        """
        if (crashes := self.crashes) >= MAX_CRASHES:
            raise BadFile(
                f"The worker died {crashes} times while handling this file, perhaps for lack of memory. "
                "Split the file or give the workers more memory, then retry it."
            )
        mark = parcel.ATTEMPT_PREFIX + secrets.token_hex(8)
        with ExitStack() as stack:
            # By descriptor, because the parcel may be put away inside the block.
            directory = os.open(self._parcel, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, directory)
            stack.callback(_remove_mark, mark, directory)
            fd = os.open(mark, os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=directory)
            stack.callback(os.close, fd)
            with suppress(OSError):  # where there are no locks, a live attempt merely counts too
                fcntl.flock(fd, fcntl.LOCK_EX)
            disk.give_to_parents_owner(self._parcel / mark)
            yield

    @contextmanager
    def open(self) -> Iterator[OpenClaim]:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(open(self.path, "rb", opener=linux.open_for_reading))
            except PermissionError as error:
                raise BadFile("Dropflow may not read this file. Make it readable, then retry it.") from error
            yield OpenClaim(file, self.path, os.fstat(file.fileno()))

    def archive(self) -> None:
        self._move_to(self._places.archive / datetime.now(UTC).date().isoformat())

    def quarantine(self, reason: str) -> None:
        note = self.path.with_name(reason_name(self.path.name))
        try:
            note.write_text(f"{reason}\n", encoding="utf-8", errors="backslashreplace")
        except FileNotFoundError:
            return
        disk.give_to_parents_owner(note)
        self._move_to(self._places.quarantine)

    def release(self) -> None:
        """Send the file back to wait. It gets a new key when it is next claimed."""
        parcel.send_back(self._parcel, self._places)

    @property
    def _parcel(self) -> Path:
        return self._places.processing / self.key

    def _move_to(self, directory: Path) -> None:
        if self.path.exists():
            disk.make_directories(directory)
            with suppress(FileNotFoundError):
                self._parcel.rename(directory / self.key)


def _is_abandoned(mark: Path) -> bool:
    try:
        with mark.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:
        pass
    return True


def _remove_mark(mark: str, directory: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(mark, dir_fd=directory)
