"""The backup file: a gzipped tar whose last member, the manifest, says what to restore and where.

Members are known by their number, because a name can be used twice while files move through data/.
"""

import gzip
import hashlib
import io
import json
import os
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from dropflow.errors import DropflowError

FORMAT = 1
# Marks what belonged to the project's owner, whose id may differ on the next host.
PROJECT_OWNER = "dropflow-owner"
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    """What the archive holds.

    :param places: the member to put at each path, in the order to do it.
    :param sha256: of each member's content, by its number.
    """

    taken_at: str
    airflow: str
    fab: str
    postgres: int
    places: dict[str, int]
    sha256: list[str]
    format: int = FORMAT


class Writer:
    def __init__(self, tar: tarfile.TarFile, owner: int) -> None:
        self._tar = tar
        self._own_ids = {owner, os.geteuid()}
        self.sha256: list[str] = []

    def add(self, name: str, status: os.stat_result, file: IO[bytes] | None = None, link: str = "") -> int:
        """Add a regular file, a folder or a symbolic link, and return its number."""
        member = tarfile.TarInfo(name)
        member.mode, member.mtime = stat.S_IMODE(status.st_mode), status.st_mtime
        member.uid, member.gid = status.st_uid, status.st_gid
        member.uname = PROJECT_OWNER if status.st_uid in self._own_ids else ""
        if file:
            member.size = status.st_size
        else:
            member.type, member.linkname = (tarfile.SYMTYPE if link else tarfile.DIRTYPE), link
        content = _Content(file or io.BytesIO())
        self._tar.addfile(member, content)
        self.sha256.append(content.digest.hexdigest())
        return len(self.sha256) - 1

    def finish(self, manifest: Manifest) -> None:
        text = json.dumps(asdict(manifest), indent=0).encode()
        member = tarfile.TarInfo(_MANIFEST)
        member.size = len(text)
        self._tar.addfile(member, io.BytesIO(text))


class _Content:
    """Hashes what is read. A file that shrinks is padded, since its size is already in the archive."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        block = self._file.read(size).ljust(size, b"\0")
        self.digest.update(block)
        return block


@contextmanager
def create(path: Path, *, owner: int) -> Iterator[Writer]:
    """The archive gets its name only once it is whole and on the disk."""
    unfinished = path.with_name(f".{path.name}.part")
    with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
                yield Writer(tar, owner)
            file.flush()
            os.fsync(file.fileno())
            unfinished.rename(path)
        finally:
            unfinished.unlink(missing_ok=True)


def read(source: IO[bytes], target_of: Callable[[int, str], Path]) -> tuple[Manifest, list[tarfile.TarInfo]]:
    """Check all of the archive, writing each regular member to the path given for its number and name."""
    members: list[tarfile.TarInfo] = []
    sha256, manifest = [], None
    try:
        with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                content = tar.extractfile(member) if member.isfile() else None
                if content and member.name == _MANIFEST:
                    manifest = _parse(json.load(content))
                    continue
                digest = hashlib.sha256()
                if content:
                    with target_of(len(members), member.name).open("wb") as target:
                        while block := content.read(1 << 20):
                            digest.update(block)
                            target.write(block)
                members.append(member)
                sha256.append(digest.hexdigest())
            stream.read()  # gzip checks its own sum at the very end
    except (EOFError, ValueError, TypeError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise _damaged(str(error)) from error
    if manifest is None:
        raise _damaged("it has no manifest")
    if manifest.sha256 != sha256:
        raise _damaged("its content does not match its checksums")
    return manifest, members


def _parse(fields: object) -> Manifest:
    if not isinstance(fields, dict) or "format" not in fields:
        raise _damaged("its manifest is not Dropflow's")
    if fields["format"] != FORMAT:
        raise DropflowError("The backup is from a newer Dropflow. Upgrade this one first.")
    manifest = Manifest(**fields)
    for place in map(PurePosixPath, manifest.places):
        if place.is_absolute() or ".." in place.parts:
            raise _damaged(f"'{place}' lies outside the project")
    return manifest


def _damaged(reason: str) -> DropflowError:
    return DropflowError(f"The archive is damaged or is not a backup: {reason}. Nothing was changed.")
