"""A watched folder."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dropflow.files import disk, linux
from dropflow.files.advice import explaining_errors
from dropflow.files.names import is_temporary
from dropflow.files.places import Places
from dropflow.sources.order import Arrival
from dropflow.sources.readiness import TRANSFER_PAUSE_SECONDS, Rules
from dropflow.sources.scan import ReadyFile, Scan, scan
from dropflow.store import DiskFile, DiskStore

_START_BYTES = 4096


class FolderSource:
    """The folder `path`, relative to the data folder `root`. Making one touches no disk."""

    def __init__(self, root: Path, path: str) -> None:
        self.root = root
        self.path = path
        self.places = Places.of(root, path)

    def scan(self, rules: Rules) -> Scan:
        with explaining_errors(self.places.waiting):
            return scan(self.places.waiting, rules, clock=self.root)

    def arrivals(self, rules: Rules, ready: Sequence[ReadyFile]) -> list[Arrival]:
        """The ready files, and those still on their way, which may have been first."""
        statuses = {file.relative: file.status for file in ready}
        now = disk.file_system_time(self.root)
        with explaining_errors(self.places.waiting), disk.opened_folder(self.places.waiting) as fd:
            found = [_arrival(fd, relative, status, is_ready=True) for relative, status in statuses.items()]
            for relative, status in disk.regular_files(
                self.places.waiting, skip_folder=is_temporary, only=lambda path: path not in statuses
            ):
                if is_temporary(relative.rpartition("/")[2]):
                    is_coming = now - status.st_ctime < TRANSFER_PAUSE_SECONDS
                else:
                    is_coming = rules.wants(relative)
                if is_coming:
                    found.append(_arrival(fd, relative, status, is_ready=False))
        return list(filter(None, found))

    def start_of(self, relative: str, like: str | None = None) -> str | None:
        """A checksum of the file's first bytes, which tells a file that grew from one that was overwritten.

        :param like: an earlier checksum, to cover as many bytes as that did.
        """
        with _opened(self._path_of(relative)) as fd:
            if fd is None:
                return None
            start = os.read(fd, int(like.partition(":")[0]) if like else _START_BYTES)
        return f"{len(start)}:{zlib.crc32(start):08x}"

    def hand_over(self, file: ReadyFile, key: str, store: DiskStore) -> DiskFile | None:
        """None if the file has changed or gone since it was seen. It goes to exactly one caller."""
        with explaining_errors(self.places.waiting):
            try:
                status = os.lstat(self._path_of(file.relative))
            except FileNotFoundError:
                return None
            is_as_seen = disk.version(status) == disk.version(file.status)
            return store.move_in(key, file.relative, status.st_size, file.marker) if is_as_seen else None

    def _path_of(self, relative: str) -> str:
        return os.path.join(self.places.waiting, relative)  # a tenth of the cost of a Path


def _arrival(dir_fd: int, relative: str, status: os.stat_result, *, is_ready: bool) -> Arrival | None:
    with _opened(relative, dir_fd) as fd:
        # An empty file that nobody is writing has not begun to come.
        if not (is_ready or status.st_size or (fd is not None and linux.has_writer(fd))):
            return None
        born = None if fd is None else linux.birth_time(fd)
    identity = f"{status.st_ino}:{born}"
    return Arrival(relative, identity, born or status.st_mtime, status.st_mtime, status.st_ctime, is_ready)


@contextmanager
def _opened(path: str, dir_fd: int | None = None) -> Iterator[int | None]:
    try:
        fd = linux.open_for_reading(path, dir_fd=dir_fd)
    except OSError:
        yield None
        return
    try:
        yield fd
    finally:
        os.close(fd)
