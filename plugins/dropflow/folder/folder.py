"""A watched folder, with its share of processing/, archive/ and quarantine/."""

import errno
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dropflow.errors import FolderError
from dropflow.files import disk
from dropflow.files.keys import is_key, new_keys
from dropflow.files.names import display
from dropflow.files.places import Places
from dropflow.folder import parcel
from dropflow.folder.claim import Claim
from dropflow.folder.readiness import Rules
from dropflow.folder.scan import ReadyFile, Scan, scan

_ADVICE = {
    errno.ENOENT: "Create the folder, or check that it is mounted.",
    errno.ENOTDIR: "It must be a folder.",
    errno.ELOOP: "It must be a folder.",
    errno.EACCES: "Let Dropflow's user read and write the folder.",
    errno.EPERM: "Let Dropflow's user read and write the folder.",
    errno.EROFS: "Mount it for writing: files are moved out as they are taken.",
    errno.EXDEV: "Keep the whole data folder on one mount, so that a file can be moved atomically.",
}


class Folder:
    """The folder `path`, relative to the data folder `root`. Making one touches no disk."""

    def __init__(self, root: Path, path: str) -> None:
        self.root = root
        self.path = path
        self.places = Places.of(root, path)

    def scan(self, rules: Rules) -> Scan:
        with self._explaining_errors():
            return scan(self.places.waiting, rules, clock=self.root)

    def claim(self, files: Sequence[ReadyFile]) -> list[Claim]:
        """Take the files that are still as they were seen. Each goes to exactly one caller."""
        if not files:
            return []
        claims = []
        with self._explaining_errors():
            latest = max(_keys_in(self.places.processing), default=None)
            keys = new_keys((file.status.st_ctime for file in files), after=latest)
            for file, key in zip(files, keys, strict=True):
                if path := parcel.fill(self.places.processing / key, file, self.places):
                    claims.append(Claim(key, path, file.status.st_size, self.places))
            self.sync()
        return claims

    def sync(self) -> None:
        """Make the claims so far survive a power cut, lest a loaded file come back under no key.

        A journalling file system commits renames in order, so there is no need to sync each parcel.
        """
        disk.sync_directory(self.places.processing)
        disk.sync_directory(self.places.waiting)

    def claims(self) -> list[Claim]:
        """Everything in processing/, oldest first. Clears away what a crash in mid-claim left."""
        claims = []
        with self._explaining_errors():
            for key in _keys_in(self.places.processing):
                if claim := self.find(key):
                    claims.append(claim)
                else:
                    parcel.dissolve(self.places.processing / key, self.places)
        return claims

    def oldest_key(self) -> str | None:
        """The first key in processing/. Unlike `claims`, this changes nothing."""
        return next(iter(_keys_in(self.places.processing)), None)

    def find(self, key: str) -> Claim | None:
        """The claim with this key; None once it has been put away or released."""
        found = _file_under(self.places.processing, key)
        return Claim(key, *found, self.places) if found else None

    def quarantined(self, key: str) -> Path | None:
        """Where the file with this key lies in quarantine, if it still does."""
        found = _file_under(self.places.quarantine, key)
        return found[0] if found else None

    def retry(self, keys: Iterable[str] | None = None) -> list[str]:
        """Make quarantined files wait again, all of them by default. Returns the keys of those moved."""
        with self._explaining_errors():
            chosen = _keys_in(self.places.quarantine) if keys is None else sorted(filter(is_key, keys))
            return [key for key in chosen if parcel.send_back(self.places.quarantine / key, self.places)]

    def prune_archive(self, days: int) -> int:
        """Delete what was archived more than `days` whole days ago. Returns how many files that was."""
        oldest_kept = (datetime.now(UTC).date() - timedelta(days=days)).isoformat()
        pruned = 0
        for day in disk.names_in(self.places.archive):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", day) and day < oldest_kept:
                pruned += len(_keys_in(self.places.archive / day))
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.places.archive / day)
        return pruned

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Errors that someone must fix become FolderError. The rest, such as a full disk, may pass."""
        try:
            yield
        except OSError as error:
            if error.errno not in _ADVICE:
                raise
            path = display(error.filename or self.places.waiting)
            raise FolderError(f"Cannot use {path}: {error.strerror}. {_ADVICE[error.errno]}") from error


def _keys_in(directory: Path) -> list[str]:
    return [name for name in disk.names_in(directory) if is_key(name)]


def _file_under(directory: Path, key: str) -> tuple[Path, int] | None:
    found = parcel.content(directory / key) if is_key(key) else None
    return (directory / key / found[0], found[1].st_size) if found else None
