"""The store in data/: a watched folder's share of processing/, archive/ and quarantine/."""

import errno
import os
import re
import secrets
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from dropflow.errors import FolderError
from dropflow.files import disk
from dropflow.files.advice import explaining_errors
from dropflow.files.keys import is_key
from dropflow.files.names import reason_name
from dropflow.files.places import Places, split_returned
from dropflow.store import attempts, key_folders
from dropflow.store.base import StoreOf
from dropflow.store.stored_file import DiskFile

_PARTIAL_PREFIX = ".dropflow-receiving-"
_ABANDONED_SECONDS = 24 * 3600


class DiskStore(StoreOf[DiskFile]):
    """Every move is one rename: of two that race, only the first acts."""

    def __init__(self, places: Places) -> None:
        self.places = places

    # Looking up

    def where(self, stage: str) -> str:
        return f"data/{stage}/{self.places.namespace}/"

    def claimed_keys(self) -> list[str]:
        return _keys_in(self.places.processing)

    def all_claimed(self) -> list[DiskFile]:
        """Also clears away what a crash in mid-claim left."""
        files = []
        with explaining_errors(self.places.processing):
            for partial in self.places.processing.glob(f"{_PARTIAL_PREFIX}*"):
                with suppress(FileNotFoundError):
                    if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                        shutil.rmtree(partial)
            for key in self.claimed_keys():
                if file := self.claimed(key):
                    files.append(file)
                else:
                    key_folders.dissolve(self.places.processing / key, self.places)
        return files

    def claimed_among(self, keys: Collection[str]) -> list[DiskFile]:
        return list(filter(None, map(self.claimed, keys)))

    def still_claimed(self, files: Sequence[DiskFile]) -> list[DiskFile]:
        return [file for file in files if os.path.isfile(file.path) or self.claimed(file.key)]

    def all_quarantined(self) -> list[DiskFile]:
        return list(filter(None, map(self.quarantined, _keys_in(self.places.quarantine))))

    def all_archived(self) -> Iterator[DiskFile]:
        for day in (self.places.archive / day for day in self._days()):
            yield from filter(None, (_file_in(day, key) for key in _keys_in(day)))

    def claimed(self, key: str) -> DiskFile | None:
        return _file_in(self.places.processing, key)

    def quarantined(self, key: str) -> DiskFile | None:
        return _file_in(self.places.quarantine, key)

    def archived(self, key: str) -> DiskFile | None:
        found = (_file_in(self.places.archive / day, key) for day in reversed(self._days()))
        return next(filter(None, found), None)

    def explain_absence(self) -> None:
        if not self.places.processing.is_dir():
            raise FolderError(
                f"This worker has no {self.places.processing}, so it does not see the stack's data/ folder. "
                "Mount that, or keep the files in a bucket with STORE."
            )

    # Moving

    def move_in(self, key: str, relative: str, size: int, marker: str | None) -> DiskFile | None:
        """Claim a file of the watched folder, with its done marker. None if it has gone."""
        file = DiskFile(self.places.processing / key, split_returned(relative)[1], size)
        return file if key_folders.fill(file.key_folder, relative, marker, self.places) else None

    @contextmanager
    def receiving(self, key: str, relative: str) -> Iterator[BinaryIO]:
        partial = self.places.processing / f"{_PARTIAL_PREFIX}{secrets.token_hex(8)}"
        path = partial / relative
        try:
            with explaining_errors(self.places.processing):
                disk.make_directories(path.parent)
            with path.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            disk.give_to_parents_owner(path)
            _move(DiskFile(partial, relative, 0), self.places.processing / key)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def sync(self) -> None:
        """A journalling file system commits renames in order, so there is no need to sync each key folder."""
        disk.sync_directory(self.places.processing)
        disk.sync_directory(self.places.waiting)

    def archive(self, file: DiskFile) -> None:
        _move(file, self.places.archive / f"{datetime.now(UTC).date()}/{file.key}")

    def quarantine(self, file: DiskFile, reason: str) -> None:
        note = file.path.with_name(reason_name(file.path.name))
        try:
            note.write_text(f"{reason}\n", encoding="utf-8", errors="backslashreplace")
        except FileNotFoundError:
            return
        disk.give_to_parents_owner(note)
        _move(file, self.places.quarantine / file.key)

    def archive_from_quarantine(self, key: str) -> None:
        if file := self.quarantined(key):
            key_folders.remove_notes(file.key_folder)
            self.archive(file)

    def claim_again(self, file: DiskFile, key: str) -> bool:
        with explaining_errors(self.places.processing):
            moved = _move(file, self.places.processing / key)
            key_folders.remove_notes(self.places.processing / key)
        return moved

    def release(self, file: DiskFile) -> None:
        key_folders.send_back(file.key_folder, self.places)

    def prune_archive(self, days: int) -> int:
        oldest_kept = (datetime.now(UTC).date() - timedelta(days=days)).isoformat()
        pruned = 0
        for day in self._days():
            if day < oldest_kept:
                pruned += len(_keys_in(self.places.archive / day))
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.places.archive / day)
        return pruned

    # For a user's own task

    def attempt(self, file: DiskFile) -> AbstractContextManager[None]:
        return attempts.attempt(file)

    def keep_result(self, file: DiskFile, text: str) -> None:
        attempts.keep_result(file, text)

    def kept_result(self, archived: DiskFile) -> str | None:
        return attempts.kept_result(archived)

    def _days(self) -> list[str]:
        return [day for day in disk.names_in(self.places.archive) if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]


def _keys_in(directory: Path) -> list[str]:
    return [name for name in disk.names_in(directory) if is_key(name)]


def _file_in(directory: Path, key: str) -> DiskFile | None:
    place = directory / key
    found = key_folders.content(place) if is_key(key) else None
    return DiskFile(place, found[0], found[1].st_size) if found else None


def _move(file: DiskFile, target: Path) -> bool:
    try:
        return file.exists() and disk.move(file.key_folder, target)
    except OSError as error:
        is_taken = error.errno in (errno.ENOTEMPTY, errno.EEXIST)
        there = _file_in(target.parent, target.name) if is_taken else None
        if not there or (there.relative, there.size) != (file.relative, file.path.stat().st_size):
            raise
    # Two workers fetched the same claim from its source.
    shutil.rmtree(file.key_folder, ignore_errors=True)
    return True
