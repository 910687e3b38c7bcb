"""What a user's own task keeps beside a file, because it has no ledger: its deaths, and its result."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dropflow.errors import MAX_TRIES, worker_died
from dropflow.files import disk
from dropflow.store.key_folders import ATTEMPT_PREFIX, RESULT
from dropflow.store.stored_file import DiskFile


def deaths(file: DiskFile) -> int:
    """How many processes have died inside `attempt`."""
    marks = (name for name in disk.names_in(file.key_folder) if name.startswith(ATTEMPT_PREFIX))
    return sum(_is_abandoned(file.key_folder / name) for name in marks)


@contextmanager
def attempt(file: DiskFile) -> Iterator[None]:
    """Raises FileNotFoundError on entry if another worker has put the file away."""
    if deaths(file) >= MAX_TRIES:
        raise worker_died()
    mark = ATTEMPT_PREFIX + secrets.token_hex(8)
    with ExitStack() as stack:
        # By descriptor, because the key folder may be put away inside the block.
        directory = os.open(file.key_folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, directory)
        stack.callback(_remove_mark, mark, directory)
        fd = os.open(mark, os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=directory)
        stack.callback(os.close, fd)
        with suppress(OSError):  # where there are no locks, a live attempt merely counts too
            fcntl.flock(fd, fcntl.LOCK_EX)
        disk.give_to_parents_owner(file.key_folder / mark)
        yield


def keep_result(file: DiskFile, text: str) -> None:
    with suppress(FileNotFoundError):  # another worker has put the file away
        (file.key_folder / RESULT).write_text(text, encoding="utf-8")
        disk.give_to_parents_owner(file.key_folder / RESULT)


def kept_result(file: DiskFile) -> str | None:
    try:
        return (file.key_folder / RESULT).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None


def _is_abandoned(mark: Path) -> bool:
    try:
        with mark.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:
        pass
    return True


def _remove_mark(mark: str, directory: int) -> None:
    with suppress(FileNotFoundError):
        os.unlink(mark, dir_fd=directory)
