"""Copies data/ while loads go on, so that it agrees with a dump of the warehouse. Nothing is held up.

Three rules make it right:

1. Folders are walked in the direction that files move, so a file that leaves one is met in a later one.
   A second walk meets those that were sent back to wait during the first.
2. A file met again under another path has moved, and only the later copy counts.
3. A file is put away only after its ledger entry commits. So those put away before the dump began are in
   it. Every other one goes back to processing/ under its key, where the next task either loads it or finds
   its entry and just puts it away.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dropflow.files import disk, linux
from dropflow.files.keys import is_key
from dropflow.files.names import REASON_SUFFIX
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS
from dropflow.stack.backup.archive import Writer
from dropflow.store.key_folders import ATTEMPT_PREFIX

_FLOW = ("incoming", "feeds", "processing", "archive", "quarantine")
_WATCHED = ("incoming", "feeds")
# How many parts the path of a file's key folder has, such as archive/NAME/DATE/KEY.
_KEY_DEPTH = {"processing": 3, "archive": 4, "quarantine": 3}
# The stack's own things in data/ start with this. They are neither backed up nor replaced.
OWN_PREFIX = ".dropflow-"

Parts = tuple[str, ...]


@dataclass(frozen=True)
class _Copy:
    member: int
    status: os.stat_result


class DataCopy:
    """Make it before the dump begins, and call `run` after the dump."""

    def __init__(self, root: Path, settle_seconds: float = DEFAULT_SETTLE_SECONDS) -> None:
        self._root = root
        self._settle_seconds = settle_seconds
        self._put_away_before = {
            path.name for pattern in ("archive/*/*/*", "quarantine/*/*") for path in root.glob(pattern)
        }
        self._began = time.monotonic()
        self._copies: dict[Parts, _Copy] = {}
        self._last_seen_at: dict[tuple[object, ...], Parts] = {}
        self._unfinished: dict[tuple[object, ...], Parts] = {}

    @property
    def left_out(self) -> list[str]:
        """Files that their senders were still writing. Half of one would be loaded as if it were whole."""
        return sorted(map("/".join, self._unfinished.values()))

    def run(self, writer: Writer) -> dict[str, int]:
        """The member for each path under data/, in order of arrival."""
        # Whatever was whole when the backup began must not count as still arriving.
        time.sleep(max(0, self._began + self._settle_seconds - time.monotonic()))
        for _ in range(2):
            others = [name for name in disk.names_in(self._root) if name not in _FLOW]
            for top in (*others, *_FLOW):
                if not top.startswith(OWN_PREFIX):
                    for parts, status in self._walk((top,)):
                        with suppress(FileNotFoundError, NotADirectoryError):  # it has moved on
                            self._copy(writer, parts, status)
        by_arrival = sorted(self._copies.items(), key=lambda item: disk.arrival(item[1].status))
        places = ((self._place(parts), copy.member) for parts, copy in by_arrival)
        return {"/".join(("data", *place)): member for place, member in places if place}

    def _walk(self, parts: Parts) -> Iterator[tuple[Parts, os.stat_result]]:
        path = self._root.joinpath(*parts)
        try:
            status = path.lstat()
            names = disk.names_in(path) if stat.S_ISDIR(status.st_mode) else []
        except (FileNotFoundError, NotADirectoryError):
            return
        yield parts, status
        for name in names:
            yield from self._walk((*parts, name))

    def _copy(self, writer: Writer, parts: Parts, status: os.stat_result) -> None:
        known = self._copies.get(parts)
        if known and _content(known.status) == _content(status):
            return
        path, name = self._root.joinpath(*parts), "/".join(("data", *parts))
        if stat.S_ISLNK(status.st_mode):
            self._copies[parts] = _Copy(writer.add(name, status, link=os.readlink(path)), status)
        elif stat.S_ISDIR(status.st_mode):
            if not known and not _key_of(parts):  # what is under a key comes with its file
                self._copies[parts] = _Copy(writer.add(name, status), status)
        elif stat.S_ISREG(status.st_mode) and not (_key_of(parts) and parts[-1].startswith(ATTEMPT_PREFIX)):
            self._copy_file(writer, parts, path, name)

    def _copy_file(self, writer: Writer, parts: Parts, path: Path, name: str) -> None:
        with open(path, "rb", opener=linux.open_for_reading) as file:
            status = os.fstat(file.fileno())
            identity = _identity(parts, status)
            earlier = self._last_seen_at.get(identity, ())
            copy = self._copies.get(earlier)
            if copy and copy.status.st_ino == status.st_ino:
                del self._copies[earlier]
            self._last_seen_at[identity] = parts
            self._unfinished[identity] = parts

            is_watched = parts[0] in _WATCHED
            if is_watched and (self._was_just_written(status) or linux.has_writer(file.fileno())):
                return
            member = writer.add(name, status, file)
            if is_watched and _content(os.fstat(file.fileno())) != _content(status):
                return
            self._copies[parts] = _Copy(member, status)
            del self._unfinished[identity]

    def _was_just_written(self, status: os.stat_result) -> bool:
        return abs(time.time() - status.st_mtime) < self._settle_seconds

    def _place(self, parts: Parts) -> Parts | None:
        key = _key_of(parts)
        if key is None or key in self._put_away_before:
            return parts
        if parts[-1].endswith(REASON_SUFFIX):
            return None  # written again when the file is quarantined again
        return ("processing", parts[1], *parts[_KEY_DEPTH[parts[0]] - 1 :])


def _key_of(parts: Parts) -> str | None:
    """The key of the key folder that this path is, or is in."""
    depth = _KEY_DEPTH.get(parts[0])
    return parts[depth - 1] if depth and len(parts) >= depth and is_key(parts[depth - 1]) else None


def _identity(parts: Parts, status: os.stat_result) -> tuple[object, ...]:
    """What a move leaves unchanged. Hard links in two feeds, or under two names, are two files."""
    return status.st_dev, status.st_ino, (parts[1:2], parts[-1]) if status.st_nlink > 1 else None


def _content(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
