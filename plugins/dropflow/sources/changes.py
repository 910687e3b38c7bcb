"""Linux's change events for watched folders. They hasten a look, and the listing stays the truth.

They also show that a file was renamed into place, which nothing on the file itself does.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from inotify_simple import Event, INotify, flags

from dropflow.files import disk, linux
from dropflow.sources.readiness import Rules, stamp

log = logging.getLogger(__name__)

_EVENTS = flags.CREATE | flags.CLOSE_WRITE | flags.MOVED_TO | flags.MOVED_FROM | flags.DELETE
_GONE = flags.MOVED_FROM | flags.DELETE
# The kernel's limit on watches is for each user, whose other programs need some too.
_MOST_SUBFOLDERS = 1000
_TICK_SECONDS = 1
_FORGET_SECONDS = 600


class FolderChanges:
    """What has happened in one folder. It outlives a trigger, because files also come between two runs.

    :param beside: other paths whose change calls for a look. They may not exist, so they are polled.
    """

    def __init__(self, listener: "Listener", top: Path, beside: Sequence[Path]) -> None:
        # Whether no event means no change.
        self.is_complete = False
        self.used_at = time.monotonic()
        self._listener, self._top, self._beside = listener, top, beside
        self._rules = Rules()
        self._folders: dict[int, str] = {}  # by watch descriptor
        self._renamed: dict[tuple[int, str], str] = {}
        self._is_local, self._must_walk = False, True
        self._inode: tuple[int, ...] = ()
        self._versions: list[tuple[int, ...]] = []
        self._last_temporary = 0  # a rename's two events share a number
        self._waiters: set[Callable[[], object]] = set()

    @contextmanager
    def calling(self, wake: Callable[[], object]) -> Iterator[None]:
        """`wake` is called from another thread."""
        self._waiters.add(wake)
        try:
            yield
        finally:
            self.used_at = time.monotonic()
            self._waiters.discard(wake)

    def before_a_look(self, rules: Rules) -> frozenset[str]:
        """Watch what is new. Returns the stamps that files had when they were renamed into place."""
        self._rules = rules
        if self._must_walk:
            self._must_walk = self.is_complete = False
            try:
                self.is_complete = self._walk()
            except OSError:  # it has gone, or the kernel's limit is reached
                self._must_walk = True
        return frozenset(self._renamed.copy().values())

    def _walk(self) -> bool:
        """Each folder is watched before it is listed, so that no new subfolder slips between the two."""
        self._is_local, pending = linux.is_local(self._top), [str(self._top)]
        found: set[int] = set()
        try:
            while pending and len(found) <= _MOST_SUBFOLDERS:
                folder = pending.pop()
                descriptor = self._listener.watch(folder, self)
                self._folders[descriptor] = folder
                found.add(descriptor)
                with os.scandir(folder) as listing:
                    subfolders = (entry for entry in listing if entry.is_dir(follow_symlinks=False))
                    pending += [entry.path for entry in subfolders if not self._rules.skips(entry.name)]
        finally:
            self._unwatch(set(self._folders) - found)
        return self._is_local and not pending

    def _unwatch(self, descriptors: set[int]) -> None:
        for descriptor in descriptors:
            self._folders.pop(descriptor, None)
            self._listener.unwatch(descriptor, self)
        for key in list(self._renamed):
            if key[0] in descriptors:
                self._renamed.pop(key, None)

    def note(self, event: Event) -> bool:
        """Returns whether it calls for a look."""
        if not event.name:  # the folder has gone, or events were lost
            self._renamed.clear()
            self._must_walk = True
            return True
        if self._rules.skips(event.name):
            self._last_temporary = event.cookie
            return False
        if event.mask & flags.ISDIR:
            self._must_walk = True
            return True
        self._renamed.pop((event.wd, event.name), None)
        if event.mask & _GONE or not self._rules.concerns(event.name):
            return False
        # Where writers cannot be seen, a file that was only moved may still have one.
        if event.mask & flags.MOVED_TO and (self._is_local or event.cookie == self._last_temporary):
            with suppress(OSError, KeyError):
                status = os.lstat(os.path.join(self._folders[event.wd], event.name))
                self._renamed[event.wd, event.name] = stamp(status)
        return True

    def poll(self) -> bool:
        """Returns whether it calls for a look."""
        before = self._inode, self._versions
        self._inode, self._versions = _version_of(self._top)[:1], list(map(_version_of, self._beside))
        if self._inode != before[0]:  # another folder has its name
            self._must_walk = True
        return (self._inode, self._versions) != before

    def wake(self) -> None:
        for wake in list(self._waiters):
            with suppress(RuntimeError):  # its event loop has closed
                wake()

    def is_unused(self) -> bool:
        return not self._waiters and time.monotonic() - self.used_at > _FORGET_SECONDS

    def close(self) -> None:
        self._unwatch(set(self._folders))


class Listener:
    """One thread for all folders, so that a quiet one costs next to nothing."""

    def __init__(self) -> None:
        self._inotify = INotify()
        self._lock = threading.Lock()
        self._all: dict[Hashable, FolderChanges] = {}
        self._by_descriptor: dict[int, set[FolderChanges]] = {}
        threading.Thread(target=self._listen, name="dropflow-changes", daemon=True).start()

    def changes(self, key: Hashable, top: Path, beside: Sequence[Path]) -> FolderChanges:
        with self._lock:
            if key not in self._all:
                self._all[key] = FolderChanges(self, top, beside)
            self._all[key].used_at = time.monotonic()
            return self._all[key]

    def watch(self, folder: str, changes: FolderChanges) -> int:
        descriptor = int(self._inotify.add_watch(folder, _EVENTS))
        with self._lock:
            self._by_descriptor.setdefault(descriptor, set()).add(changes)
        return descriptor

    def unwatch(self, descriptor: int, changes: FolderChanges) -> None:
        with self._lock:
            if others := self._by_descriptor.pop(descriptor, set()) - {changes}:
                self._by_descriptor[descriptor] = others
            else:
                with suppress(OSError):  # it went with its folder
                    self._inotify.rm_watch(descriptor)

    def _listen(self) -> None:
        polled_at = 0.0
        while True:
            changed = {
                changes
                for event in self._inotify.read(timeout=1000 * _TICK_SECONDS)
                for changes in self._concerned_by(event)
                if changes.note(event)
            }
            if time.monotonic() - polled_at >= _TICK_SECONDS:
                polled_at = time.monotonic()
                changed.update(filter(FolderChanges.poll, self._in_use()))
            for changes in changed:
                changes.wake()

    def _concerned_by(self, event: Event) -> list[FolderChanges]:
        with self._lock:
            are_lost = event.mask & flags.Q_OVERFLOW
            return list(self._all.values() if are_lost else self._by_descriptor.get(event.wd, ()))

    def _in_use(self) -> list[FolderChanges]:
        with self._lock:
            unused = [self._all.pop(key) for key, changes in list(self._all.items()) if changes.is_unused()]
            left = list(self._all.values())
        for changes in unused:
            changes.close()
        return left


@cache
def listener() -> Listener | None:
    """None where the kernel gives none. Folders are then only listed."""
    try:
        return Listener()
    except OSError as error:
        log.warning("There are no change events, so each folder is listed every second: %s", error)
        return None


def _version_of(path: Path) -> tuple[int, ...]:
    try:
        return disk.version(os.stat(path))
    except OSError:
        return ()
