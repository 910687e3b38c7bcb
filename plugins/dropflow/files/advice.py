"""Tells a folder that someone must fix from an error that may pass, such as a full disk."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dropflow.errors import FolderError
from dropflow.files.names import display

_ADVICE = {
    errno.ENOENT: "Create the folder, or check that it is mounted.",
    errno.ENOTDIR: "It must be a folder.",
    errno.ELOOP: "It must be a folder.",
    errno.EACCES: "Let Dropflow's user read and write the folder.",
    errno.EPERM: "Let Dropflow's user read and write the folder.",
    errno.EROFS: "Mount it for writing: files are moved out as they are taken.",
    errno.EXDEV: "Keep the whole data folder on one mount, so that a file can be moved atomically.",
}


@contextmanager
def explaining_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _ADVICE:
            raise
        path = display(error.filename or folder)
        raise FolderError(f"Cannot use {path}: {error.strerror}. {_ADVICE[error.errno]}") from error
