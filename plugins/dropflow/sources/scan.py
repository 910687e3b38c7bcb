"""One look at a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from dropflow.files import disk
from dropflow.files.names import display
from dropflow.files.places import split_returned
from dropflow.sources.readiness import Rules, seconds_to_wait

# A writer may close at any moment, and closing leaves no trace on the file.
_HELD_OPEN_LOOK_SECONDS = 1.0


@dataclass(frozen=True)
class ReadyFile:
    """A whole file, as it was when seen. Paths are relative to the watched folder."""

    relative: str
    status: os.stat_result
    marker: str | None

    @property
    def name(self) -> str:
        """The path it was dropped under."""
        return display(split_returned(self.relative)[1])


@dataclass(frozen=True)
class Scan:
    """What a look found.

    :param ready: whole files, in the order of their last change.
    :param unsettled: how many more files are there, but not to be taken yet.
    :param next_look: seconds until one of those could be ready; None if only its sender can make it so.
    """

    ready: list[ReadyFile]
    unsettled: int
    next_look: float | None


def scan(directory: Path, rules: Rules, *, clock: Path) -> Scan:
    present = dict(disk.regular_files(directory, skip=rules.skips, only=rules.concerns))
    wanted = sorted(filter(rules.wants, present), key=lambda name: (*disk.arrival(present[name]), name))
    if not wanted:
        return Scan([], 0, None)

    with disk.opened_folder(directory) as fd:
        return _judged(fd, wanted, present, rules, now=disk.file_system_time(clock))


def _judged(
    dir_fd: int, wanted: list[str], present: dict[str, os.stat_result], rules: Rules, *, now: float
) -> Scan:
    suffix = rules.done_marker
    ready, looks, unfinished = [], [], set()
    for relative in wanted:
        status = present[relative]
        marker = relative + suffix if suffix else None
        if not (marker in present if marker else status.st_size):
            continue
        is_finished = rules.is_plainly_finished(status, present[marker] if marker else None)
        wait = seconds_to_wait(relative, status, rules, now, is_finished=is_finished, dir_fd=dir_fd)
        if wait != 0:
            unfinished.add(split_returned(relative)[1])
        if wait is None:
            looks.append(_HELD_OPEN_LOOK_SECONDS)
        elif wait == 0:
            ready.append(ReadyFile(relative, status, marker))
        else:
            looks.append(wait)
            if rules.in_order:
                break
    # A file that was sent back to wait may be the first part of the one that has taken its name.
    ready = [file for file in ready if file.relative not in unfinished]
    return Scan(ready, len(wanted) - len(ready), min(looks, default=None))
