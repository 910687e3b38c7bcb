"""Whether a sender has finished with a file."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from dropflow.files import disk, linux
from dropflow.files.names import is_temporary

DEFAULT_SETTLE_SECONDS = 2.0

# The longer waits, at the default settle time. A feed that lowers its settle time lowers them in step.
_UNFINISHED_LINE_SECONDS = 5.0
_SLOW_SENDER_SECONDS = 30.0
UNSEEN_WRITER_SECONDS = 40.0
# An unfinished file is a transfer under way if it has changed within this time.
TRANSFER_PAUSE_SECONDS = 3600

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl")
# The last two are line ends in little-endian UTF-16, which spreadsheets write.
LINE_ENDS = (b"\n", b"\r", b"\n\0", b"\r\0")


@dataclass(frozen=True)
class Rules:
    """Which files to take, and when.

    :param pattern: a glob, in any letter case, on the file's name.
    :param done_marker: a suffix. `a.csv` is then taken only once `a.csv` plus that suffix exists.
    :param settle_seconds: how long a file must have been unchanged.
    :param in_order: let no file overtake an earlier one that is only sitting out a longer wait.
    :param trusts_senders: a file that was renamed into place, or marked done, need not settle.
    :param renamed: the stamp that each such file had after its rename.
    """

    pattern: str = "*"
    done_marker: str | None = None
    settle_seconds: float = DEFAULT_SETTLE_SECONDS
    in_order: bool = True
    trusts_senders: bool = False
    renamed: frozenset[str] = frozenset()

    def skips(self, name: str) -> bool:
        """Whether a file or folder has a temporary name. A done marker may look like one."""
        return is_temporary(name) and not (self.is_marker(name) and name[0] != ".")

    def is_marker(self, relative: str) -> bool:
        return bool(self.done_marker and relative.endswith(self.done_marker))

    def concerns(self, relative: str) -> bool:
        return self.wants(relative) or self.is_marker(relative)

    def wants(self, relative: str) -> bool:
        name = relative.rpartition("/")[2].lower()
        return fnmatchcase(name, self.pattern.lower()) and not self.is_marker(relative)

    def with_renamed(self, stamps: Iterable[str]) -> Self:
        return replace(self, renamed=frozenset(stamps)) if self.trusts_senders else self

    def is_plainly_finished(self, status: os.stat_result, marker: os.stat_result | None) -> bool:
        is_vouched_for = marker.st_ctime_ns >= status.st_ctime_ns if marker else stamp(status) in self.renamed
        return self.trusts_senders and is_vouched_for

    def scaled(self, seconds: float) -> float:
        """One of the longer waits, shortened in step with the settle time."""
        return seconds * min(1.0, self.settle_seconds / DEFAULT_SETTLE_SECONDS)


def stamp(status: os.stat_result) -> str:
    """The file's version as text, for a trigger's event."""
    return ".".join(f"{number:x}" for number in disk.version(status))


def seconds_to_wait(
    path: str | Path,
    status: os.stat_result,
    rules: Rules,
    now: float,
    *,
    is_finished: bool = False,
    dir_fd: int | None = None,
) -> float | None:
    """How much longer the file must stay unchanged: 0 if it is ready, None while a writer holds it."""
    # ctime, because a sender can set mtime. abs, because a clock that was set back must strand nothing.
    quiet = abs(now - status.st_ctime)
    if quiet < rules.settle_seconds and not is_finished:
        return rules.settle_seconds - quiet
    try:
        fd = linux.open_for_reading(path, dir_fd=dir_fd)
    except PermissionError:
        doubt = UNSEEN_WRITER_SECONDS  # taken in the end, so that someone is told it cannot be read
    except OSError:
        return None  # gone since the listing, or leased to a writer by a file server
    else:
        try:
            writer = linux.has_writer(fd)
            if writer:
                return None
            if is_finished:
                return 0.0
            doubt = UNSEEN_WRITER_SECONDS if writer is None else _pause_to_expect(fd, str(path), status)
        finally:
            os.close(fd)
    if rules.done_marker:
        return 0.0
    return max(0.0, rules.scaled(doubt) - quiet)


def _pause_to_expect(fd: int, path: str, status: os.stat_result) -> float:
    """How long a sender that closes the file between bursts might plausibly stay away."""
    pause = 0.0
    last_change_was_a_write = status.st_mtime_ns == status.st_ctime_ns
    if last_change_was_a_write and (born := linux.birth_time(fd)):
        pause = min(2 * (status.st_mtime - born), _SLOW_SENDER_SECONDS)
    if path.lower().endswith(_TEXT_SUFFIXES):
        ending = os.pread(fd, 2, max(0, status.st_size - 2))
        if not ending.endswith(LINE_ENDS):
            pause = max(pause, _UNFINISHED_LINE_SECONDS)
    return pause
