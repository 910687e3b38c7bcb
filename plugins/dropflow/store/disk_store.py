"""The store in data/: a watched folder's share of processing/, archive/ and quarantine/."""

import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dropflow.files import disk
from dropflow.files.advice import explaining_errors
from dropflow.files.keys import is_key
from dropflow.files.names import reason_name
from dropflow.files.places import Places, split_returned
from dropflow.store import parcel
from dropflow.store.stored_file import StoredFile


class DiskStore:
    """Every move is one rename, and safe to repeat: of two that race, only the first acts."""

    def __init__(self, places: Places) -> None:
        self.places = places

    # Looking up

    def claimed_keys(self) -> list[str]:
        """In the feed's order. Unlike `all_claimed`, this changes nothing."""
        return _keys_in(self.places.processing)

    def all_claimed(self) -> list[StoredFile]:
        """Everything in processing/, in order. Clears away what a crash in mid-claim left."""
        files = []
        with explaining_errors(self.places.processing):
            for key in self.claimed_keys():
                if file := self.claimed(key):
                    files.append(file)
                else:
                    parcel.dissolve(self.places.processing / key, self.places)
        return files

    def quarantined_keys(self) -> list[str]:
        return _keys_in(self.places.quarantine)

    def all_quarantined(self) -> list[StoredFile]:
        return list(filter(None, map(self.quarantined, self.quarantined_keys())))

    def claimed(self, key: str) -> StoredFile | None:
        return _file_in(self.places.processing, key)

    def quarantined(self, key: str) -> StoredFile | None:
        return _file_in(self.places.quarantine, key)

    def archived(self, key: str) -> StoredFile | None:
        found = (_file_in(self.places.archive / day, key) for day in reversed(self._days()))
        return next(filter(None, found), None)

    def find(self, key: str) -> StoredFile | None:
        """Wherever it is. The places are searched in the direction that files move."""
        return self.claimed(key) or self.quarantined(key) or self.archived(key)

    # Moving

    def move_in(self, key: str, relative: str, size: int, marker: str | None) -> StoredFile | None:
        """Claim a file of the watched folder, with its done marker. None if it has gone."""
        file = StoredFile(self.places.processing / key, split_returned(relative)[1], size)
        return file if parcel.fill(file.parcel, relative, marker, self.places) else None

    def sync(self) -> None:
        """Make the claims so far survive a power cut, so that a loaded file cannot return under a new key.

        A journalling file system commits renames in order, so there is no need to sync each parcel.
        """
        disk.sync_directory(self.places.processing)
        disk.sync_directory(self.places.waiting)

    def archive(self, file: StoredFile) -> None:
        _move(file, self.places.archive / f"{datetime.now(UTC).date()}/{file.key}")

    def quarantine(self, file: StoredFile, reason: str) -> None:
        note = file.path.with_name(reason_name(file.path.name))
        try:
            note.write_text(f"{reason}\n", encoding="utf-8", errors="backslashreplace")
        except FileNotFoundError:
            return
        disk.give_to_parents_owner(note)
        _move(file, self.places.quarantine / file.key)

    def archive_from_quarantine(self, key: str) -> None:
        if file := self.quarantined(key):
            parcel.remove_notes(file.parcel)
            self.archive(file)

    def claim_again(self, file: StoredFile, key: str) -> bool:
        """Move a file that was put away back to processing/, under a new key. False if it has gone."""
        with explaining_errors(self.places.processing):
            moved = _move(file, self.places.processing / key)
            parcel.remove_notes(self.places.processing / key)
        return moved

    def release(self, file: StoredFile) -> None:
        """Send a claimed file back to wait. It gets a new key when it is next claimed."""
        parcel.send_back(file.parcel, self.places)

    def prune_archive(self, days: int) -> int:
        """Delete what was archived more than `days` whole days ago. Returns how many files that was."""
        oldest_kept = (datetime.now(UTC).date() - timedelta(days=days)).isoformat()
        pruned = 0
        for day in self._days():
            if day < oldest_kept:
                pruned += len(_keys_in(self.places.archive / day))
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.places.archive / day)
        return pruned

    def _days(self) -> list[str]:
        return [day for day in disk.names_in(self.places.archive) if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]


def _keys_in(directory: Path) -> list[str]:
    return [name for name in disk.names_in(directory) if is_key(name)]


def _file_in(directory: Path, key: str) -> StoredFile | None:
    place = directory / key
    found = parcel.content(place) if is_key(key) else None
    return StoredFile(place, found[0], found[1].st_size) if found else None


def _move(file: StoredFile, target: Path) -> bool:
    return file.path.exists() and disk.move(file.parcel, target)
