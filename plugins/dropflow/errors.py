"""What can go wrong, sorted by who has to act.

A bad moment (the database is away, the disk is full) is none of these, and is tried again without end.
"""

from typing import Literal

# For an error that nothing explains, or a worker's death. After these, the file is quarantined.
MAX_TRIES = 3

Question = Literal["columns", "line_end", "empty", "resend", "duplicate"]


class DropflowError(Exception):
    """A problem whose message is written for the user: the cause and what to do."""


class BadFile(DropflowError):
    """The file can never load as it is, so it is quarantined at once."""


class Doubt(BadFile):
    """The file could load, but may not be what its sender meant. It is held until someone accepts it."""

    def __init__(self, causes: dict[Question, str]) -> None:
        super().__init__(" ".join(causes.values()))
        self.questions = list(causes)


class SettingsError(DropflowError):
    """The feed cannot work as it is set up. Its files wait until that is fixed."""


class FolderError(DropflowError):
    """A watched folder is missing or cannot be used."""


class ServerError(DropflowError):
    """A bucket or an SFTP server is away, or refuses us. Nothing is lost, and it is tried again."""


def worker_died() -> BadFile:
    return BadFile(
        f"The worker died {MAX_TRIES} times while handling this file, perhaps for lack of memory. "
        "Split the file or give the workers more memory, then retry it."
    )
