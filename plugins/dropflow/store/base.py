"""What every store does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, Generic, TypeVar

from dropflow.store.stored_file import StoredFile

File = TypeVar("File", bound=StoredFile)


class StoreOf(ABC, Generic[File]):
    """One feed's files, each claimed, archived or quarantined. Every move is safe to repeat."""

    # Looking up

    @abstractmethod
    def where(self, stage: str) -> str:
        """The place of processing, archive or quarantine, for a message."""

    @abstractmethod
    def claimed_keys(self) -> list[str]:
        """In the feed's order."""

    @abstractmethod
    def all_claimed(self) -> Sequence[File]:
        """In the feed's order."""

    @abstractmethod
    def claimed_among(self, keys: Collection[str]) -> Sequence[File]: ...

    def still_claimed(self, files: Sequence[File]) -> Sequence[File]:
        """Those of these claimed files that have not moved since they were looked up."""
        return self.claimed_among([file.key for file in files])

    @abstractmethod
    def all_quarantined(self) -> Sequence[File]: ...

    @abstractmethod
    def claimed(self, key: str) -> File | None: ...

    @abstractmethod
    def quarantined(self, key: str) -> File | None: ...

    @abstractmethod
    def archived(self, key: str) -> File | None: ...

    def find(self, key: str) -> File | None:
        """Wherever it is. The places are searched in the direction that files move."""
        return self.claimed(key) or self.quarantined(key) or self.archived(key)

    @abstractmethod
    def explain_absence(self) -> None:
        """Call it when a claimed file is nowhere. Raises unless that may be because it waits again."""

    # Moving

    def do_all(self, moves: Sequence[Callable[[], None]]) -> None:
        """In any order."""
        for move in moves:
            move()

    @abstractmethod
    def receiving(self, key: str, relative: str) -> AbstractContextManager[BinaryIO]:
        """What is written in the block is a claimed file once the block ends, and nothing if it raises."""

    @abstractmethod
    def sync(self) -> None:
        """Make the claims so far survive a power cut, so that a loaded file cannot return under a new key."""

    @abstractmethod
    def archive(self, file: File) -> None: ...

    @abstractmethod
    def quarantine(self, file: File, reason: str) -> None: ...

    @abstractmethod
    def archive_from_quarantine(self, key: str) -> None: ...

    @abstractmethod
    def claim_again(self, file: File, key: str) -> bool:
        """Make a file that was put away a claimed one, under this key. False if it has gone."""

    @abstractmethod
    def release(self, file: File) -> None:
        """Send a claimed file that has changed back to wait. It gets a new key when it is next claimed."""

    @abstractmethod
    def prune_archive(self, days: int) -> int:
        """Delete what was archived more than `days` whole days ago. Returns how many files that was."""

    # For a user's own task, which has no ledger

    @abstractmethod
    def attempt(self, file: File) -> AbstractContextManager[None]:
        """Leave a mark that stays only if this process dies before the block ends.

        :raises BadFile: on entry, if that has happened `MAX_TRIES` times. Quarantine the file.
        """

    @abstractmethod
    def keep_result(self, file: File, text: str) -> None:
        """Call it before the file is archived, so that an archived file's result is whole."""

    @abstractmethod
    def kept_result(self, archived: File) -> str | None: ...


Store = StoreOf[Any]
