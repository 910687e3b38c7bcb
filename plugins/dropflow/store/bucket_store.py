"""The store in a bucket, laid out as data/ is, for workers that share no disk."""

import io
import os
import secrets
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby, takewhile
from pathlib import Path
from typing import BinaryIO

from dropflow.errors import MAX_TRIES, ServerError, worker_died
from dropflow.files import disk, keys
from dropflow.files.names import is_scratch, reason_name, storable_path
from dropflow.files.places import STORE_CONNECTION
from dropflow.servers.s3 import AT_ONCE, Bucket
from dropflow.store.base import StoreOf
from dropflow.store.key_folders import ATTEMPT_PREFIX, RESULT, is_note
from dropflow.store.stored_file import DiskFile, OpenFile, StoredFile


def bucket_of_store() -> Bucket | None:
    """None if the store is data/."""
    url = os.environ.get("DROPFLOW_STORE")
    return Bucket.at(url, STORE_CONNECTION) if url else None


@dataclass(frozen=True)
class BucketFile(StoredFile):
    """:param key_folder: the folder that it travels in, inside the store's prefix.
    :param beside: what else is in that folder.
    """

    bucket: Bucket
    key_folder: str
    relative: str
    size: int
    stored_at: datetime
    beside: tuple[str, ...]

    @property
    def key(self) -> str:
        return self.key_folder.rpartition("/")[2]

    @property
    def path(self) -> str:
        return f"{self.key_folder}/{self.relative}"

    def exists(self) -> bool:
        return self.bucket.exists(self.path)

    @contextmanager
    def open(self) -> Iterator[OpenFile]:
        """Readers seek, so they get a copy. It has no name, and so goes even if the process is killed."""
        with tempfile.TemporaryFile() as copy:
            self.bucket.download(self.path, copy)
            copy.seek(0)
            with open(copy.fileno(), "rb", closefd=False) as stream:
                yield OpenFile(stream)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="dropflow-") as folder:
            path = Path(folder, self.relative.rpartition("/")[2])
            with path.open("wb") as copy:
                self.bucket.download(self.path, copy)
            yield path


class BucketStore(StoreOf[BucketFile]):
    """A move is a copy and then a delete. A crash leaves the file in both places until it is repeated."""

    def __init__(self, bucket: Bucket, namespace: str) -> None:
        self._bucket = bucket
        self._namespace = namespace

    # Looking up

    def where(self, stage: str) -> str:
        return f"{self._bucket.url}{stage}/{self._namespace}/"

    def claimed_keys(self) -> list[str]:
        return [file.key for file in self.all_claimed()]

    def all_claimed(self) -> list[BucketFile]:
        return list(self._files("processing"))

    def claimed_among(self, keys: Collection[str]) -> list[BucketFile]:
        if not keys:
            return []
        wanted, last = set(keys), max(keys)
        shared = os.path.commonprefix(list(keys))  # noqa: RUF071
        # Less its last letter, since a server that keeps real folders would start after the whole folder.
        listed = self._files("processing", shared, after=min(keys)[:-1] if len(keys) > 1 else "")
        return [file for file in takewhile(lambda file: file.key <= last, listed) if file.key in wanted]

    def all_quarantined(self) -> list[BucketFile]:
        return list(self._files("quarantine"))

    def claimed(self, key: str) -> BucketFile | None:
        return self._file("processing", key)

    def quarantined(self, key: str) -> BucketFile | None:
        return self._file("quarantine", key)

    def archived(self, key: str) -> BucketFile | None:
        return self._file("archive", key)

    def explain_absence(self) -> None:
        raise ServerError(
            f"A claimed file is not in {self.where('processing')}. "
            f"Check that this worker has the main stack's STORE, and its connection '{STORE_CONNECTION}'."
        )

    # Moving

    def do_all(self, moves: Sequence[Callable[[], None]]) -> None:
        with ThreadPoolExecutor(AT_ONCE) as threads:
            list(threads.map(lambda move: move(), moves))

    @contextmanager
    def receiving(self, key: str, relative: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            yield file
            self._bucket.upload(file, f"{self._key_folder('processing', key)}/{relative}")

    def copy_in(self, stage: str, file: DiskFile, stream: BinaryIO) -> None:
        """With what lies beside it, such as its done marker or its reason. The file itself goes last."""
        key_folder = self._key_folder(stage, file.key)
        others = disk.regular_files(file.key_folder, only=lambda path: path != file.relative)
        for relative, _ in others:
            with (file.key_folder / relative).open("rb") as beside:
                self._bucket.upload(beside, f"{key_folder}/{storable_path(relative)}")
        self._bucket.upload(stream, f"{key_folder}/{storable_path(file.relative)}")

    def sync(self) -> None:
        """An object is safe once it is there."""

    def archive(self, file: BucketFile) -> None:
        self._move(file, self._key_folder("archive", file.key))

    def quarantine(self, file: BucketFile, reason: str) -> None:
        if not file.exists():
            return
        key_folder, (folder, slash, name) = (
            self._key_folder("quarantine", file.key),
            file.relative.rpartition("/"),
        )
        text = f"{reason}\n".encode(errors="backslashreplace")
        self._bucket.put(f"{key_folder}/{folder}{slash}{reason_name(name)}", text)
        self._move(file, key_folder)

    def archive_from_quarantine(self, key: str) -> None:
        if file := self.quarantined(key):
            self.archive(file)

    def claim_again(self, file: BucketFile, key: str) -> bool:
        return self._move(file, self._key_folder("processing", key))

    def release(self, file: BucketFile) -> None:
        """Nobody writes to an object, so none has to wait again."""

    def prune_archive(self, days: int) -> int:
        oldest_kept = datetime.now(UTC).date() - timedelta(days=days)
        # A file is archived on the day in its path or later, so the listing can stop there.
        listed = takewhile(lambda file: keys.seen_at(file.key).date() < oldest_kept, self._files("archive"))
        old = [file for file in listed if file.stored_at.date() < oldest_kept]
        for file in old:
            self.delete(file)
        return len(old)

    def delete(self, file: BucketFile) -> None:
        for relative in (file.relative, *file.beside):
            self._bucket.delete(f"{file.key_folder}/{relative}")

    # For a user's own task

    @contextmanager
    def attempt(self, file: BucketFile) -> Iterator[None]:
        if sum(name.startswith(ATTEMPT_PREFIX) for name in file.beside) >= MAX_TRIES:
            raise worker_died()
        mark = f"{file.key_folder}/{ATTEMPT_PREFIX}{secrets.token_hex(8)}"
        self._bucket.put(mark, b"")
        try:
            yield
        finally:
            self._bucket.delete(mark)

    def keep_result(self, file: BucketFile, text: str) -> None:
        self._bucket.put(f"{self._key_folder('archive', file.key)}/{RESULT}", text.encode())

    def kept_result(self, archived: BucketFile) -> str | None:
        with suppress(FileNotFoundError):
            self._bucket.download(f"{archived.key_folder}/{RESULT}", text := io.BytesIO())
            return text.getvalue().decode()
        return None

    def _key_folder(self, stage: str, key: str) -> str:
        """The archive's day is the key's, so that one request finds a file."""
        day = f"{keys.seen_at(key).date()}/" if stage == "archive" else ""
        return f"{stage}/{self._namespace}/{day}{key}"

    def _file(self, stage: str, key: str) -> BucketFile | None:
        if not keys.is_key(key):
            return None
        under = self._key_folder(stage, key).removeprefix(f"{stage}/{self._namespace}/")
        return next(self._files(stage, under=f"{under}/"), None)

    def _files(self, stage: str, under: str = "", *, after: str = "") -> Iterator[BucketFile]:
        top, depth = f"{stage}/{self._namespace}/", 4 if stage == "archive" else 3
        listed = self._bucket.objects(top + under, after=after and top + after)
        for key_folder, group in groupby(listed, lambda each: "/".join(each[0].split("/")[:depth])):
            # Some servers list a folder as an object of its own.
            inside = {
                path[len(key_folder) + 1 :]: details for path, details in group if not path.endswith("/")
            }
            content = next((path for path in inside if not any(map(is_scratch, path.split("/")))), None)
            if content and keys.is_key(key_folder.rpartition("/")[2]):
                details = inside.pop(content)
                yield BucketFile(
                    self._bucket, key_folder, content, details["Size"], details["LastModified"], tuple(inside)
                )

    def _move(self, file: BucketFile, key_folder: str) -> bool:
        try:
            for relative in file.beside:
                if not is_note(relative):
                    self._bucket.copy(f"{file.key_folder}/{relative}", f"{key_folder}/{relative}", 0)
            self._bucket.copy(file.path, f"{key_folder}/{file.relative}", file.size)
        except FileNotFoundError:
            return False
        self.delete(file)
        return True
