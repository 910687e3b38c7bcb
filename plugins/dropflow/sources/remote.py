"""A source on a server: a listing, one exact version of a file, and its removal."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO, Self

from dropflow.errors import ServerError
from dropflow.files.names import storable_path
from dropflow.files.places import split_returned
from dropflow.settings import SourceSettings
from dropflow.sources.readiness import Rules

# Where `after: move` puts files, inside the source. No look enters a folder whose name starts with a dot.
MOVED = ".loaded"


class Changed(Exception):
    """That version of the file is no longer to be had."""


class Unreadable(ServerError):
    """The server works, and refuses this one file."""


@dataclass(frozen=True, slots=True)
class RemoteFile:
    """:param version: differs once the file has been written to or replaced.
    :param dated: in seconds since the epoch, as the server gives it.
    :param version_id: by which a bucket that keeps versions can still give it after it is overwritten.
    """

    relative: str
    version: str
    size: int
    dated: float
    version_id: str | None = None

    @property
    def name(self) -> str:
        """Its path in the store and in the ledger."""
        return storable_path(split_returned(self.relative)[1])


@dataclass(frozen=True)
class Listing:
    """:param whole_until: it has every file dated before this. Of later ones it may have only some."""

    files: dict[str, RemoteFile]
    whole_until: float = float("inf")


class RemoteSource(ABC):
    """Use it in a `with` block. It connects when it is first asked something."""

    # Whether an upload shows under its name before it is whole.
    shows_uploads: bool
    # How many threads may use it at once.
    at_once: int

    def __init__(self, settings: SourceSettings) -> None:
        self.url = settings["url"]
        self.connection = settings["connection"]
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @abstractmethod
    def listing(self) -> Listing:
        """Files with temporary names too, but none in folders with such names."""

    @abstractmethod
    def download(self, file: RemoteFile, into: BinaryIO) -> None:
        """Raises Changed unless what was written is exactly that version."""

    @abstractmethod
    def remove(self, file: RemoteFile, marker: RemoteFile | None, key: str, *, move: bool) -> bool:
        """Delete that version or move it aside, and never another. False if another has taken its place."""

    def finish_removal(self, file: RemoteFile, key: str, *, move: bool) -> None:  # noqa: B027
        """For a file that is no longer listed, in case `remove` was cut short."""

    def versions(self, file: RemoteFile, *, since: float, after: str | None) -> list[RemoteFile]:
        """The file, and before it any that it overwrote and the server still has, oldest first.

        :param since: leave out what is dated before this.
        :param after: leave out this version, and all before it.
        """
        return [file]

    def seconds_to_settle(self, file: RemoteFile, rules: Rules, *, has_grown: bool) -> float:
        """How long a file with no done marker must have stayed as it is."""
        return 0.0

    def seconds_before_removal(self, rules: Rules) -> float:
        """How long after its claim a file may be removed."""
        return 0.0
