"""A directory on an SFTP server as a source."""

import posixpath
import shutil
import stat
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, BinaryIO

from dropflow.files.names import is_temporary
from dropflow.files.places import returned_folder, split_returned
from dropflow.servers import sftp
from dropflow.sources.readiness import TRANSFER_PAUSE_SECONDS, UNSEEN_WRITER_SECONDS, Rules
from dropflow.sources.remote import MOVED, Changed, Listing, RemoteFile, RemoteSource, Unreadable

_QUIET_SECONDS = 10.0
# Times are whole seconds, so a write within the same second can leave a version as it was.
_LEAST_SECONDS = 1.0
# Clients send whole blocks, so an upload that has stalled has a size that this divides.
_BLOCK_BYTES = 1024


class SftpSource(RemoteSource):
    shows_uploads = True
    at_once = 1

    def listing(self) -> Listing:
        files, folders = {}, [""]
        with self._explained():
            while folders:
                folder = folders.pop()
                try:
                    entries = self._sftp.listdir_attr(self._path(folder))
                except FileNotFoundError:
                    if not folder:
                        raise
                    continue
                for entry in entries:
                    relative = folder + entry.filename
                    if "/" in entry.filename:  # no real file has such a name
                        continue
                    if stat.S_ISREG(entry.st_mode or 0):
                        files[relative] = RemoteFile(relative, _version(entry), entry.st_size, entry.st_mtime)
                    elif stat.S_ISDIR(entry.st_mode or 0) and not is_temporary(entry.filename):
                        folders.append(f"{relative}/")
        return Listing(files)

    def download(self, file: RemoteFile, into: BinaryIO) -> None:
        with self._explained():
            try:
                opened = self._sftp.open(self._path(file.relative), "rb")
            except FileNotFoundError:
                raise Changed from None
            except PermissionError:
                raise Unreadable(f"{file.name} in {self.url} cannot be read: permission denied.") from None
            with opened:
                if _version(opened.stat()) != file.version:
                    raise Changed
                # A limit, or all of a large file could pile up in memory.
                opened.prefetch(file.size, max_concurrent_requests=64)
                shutil.copyfileobj(opened, into, 2**20)
                if _version(opened.stat()) != file.version or into.tell() != file.size:
                    raise Changed

    def remove(self, file: RemoteFile, marker: RemoteFile | None, key: str, *, move: bool) -> bool:
        """SFTP has no conditions, so the file is checked under a name that no sender writes to."""
        with self._explained():
            try:
                if _version(self._sftp.lstat(self._path(file.relative))) != file.version:
                    return False
                self._sftp.rename(self._path(file.relative), self._path(_aside(key)))
            except FileNotFoundError:
                return False
            if not self._finish(file, key, move=move):
                return False
            with suppress(FileNotFoundError):
                if marker and _version(self._sftp.lstat(self._path(marker.relative))) == marker.version:
                    self._put_away(marker.relative, marker.relative, key, move=move)
        return True

    def finish_removal(self, file: RemoteFile, key: str, *, move: bool) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._finish(file, key, move=move)

    def seconds_to_settle(self, file: RemoteFile, rules: Rules, *, has_grown: bool) -> float:
        doubt = UNSEEN_WRITER_SECONDS if has_grown or file.size % _BLOCK_BYTES == 0 else _QUIET_SECONDS
        return max(_LEAST_SECONDS, rules.settle_seconds, rules.scaled(doubt))

    def seconds_before_removal(self, rules: Rules) -> float:
        """A sender that wakes from a stall would write the rest into a file that is no longer there."""
        return 0.0 if rules.done_marker else rules.scaled(TRANSFER_PAUSE_SECONDS)

    def _finish(self, file: RemoteFile, key: str, *, move: bool) -> bool:
        aside = _aside(key)
        if _version(self._sftp.lstat(self._path(aside))) == file.version:
            self._put_away(aside, file.relative, key, move=move)
            return True
        # A folder of its own, because a still newer file may have taken its name.
        self._move(aside, f"{returned_folder(key)}/{split_returned(file.relative)[1]}")
        return False

    def _put_away(self, relative: str, name: str, key: str, *, move: bool) -> None:
        if move:
            self._move(relative, f"{MOVED}/{key}/{name}")
        else:
            self._sftp.remove(self._path(relative))

    def _move(self, relative: str, target: str) -> None:
        parts = target.split("/")
        for depth in range(1, len(parts)):
            with suppress(OSError):  # it exists, or else the rename says why not
                self._sftp.mkdir(self._path("/".join(parts[:depth])))
        self._sftp.rename(self._path(relative), self._path(target))

    def _path(self, relative: str) -> str:
        """sftp://host/~/in/ is the folder `in` where the login starts."""
        top = "/" + self.url.removeprefix("sftp://").partition("/")[2]
        return posixpath.join(f".{top[2:]}" if top.startswith("/~/") else top, relative)

    @cached_property
    def _sftp(self) -> Any:
        return self._open.enter_context(sftp.session(self.url, self.connection))

    def _explained(self) -> AbstractContextManager[None]:
        return sftp.explaining_errors(self.url, self.connection)


def _version(status: Any) -> str:
    return f"{status.st_size} {status.st_mtime}"


def _aside(key: str) -> str:
    return f".dropflow-removing-{key}"
