"""Small file-system steps that are safe to repeat, and to run from two workers at once."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def opened_folder(path: str | Path) -> Iterator[int]:
    """For `dir_fd`. Under FUSE and on network mounts, walking a whole path costs more than most steps."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def make_directories(path: Path) -> None:
    with suppress(FileExistsError):
        try:
            os.mkdir(path)
        except FileNotFoundError:
            make_directories(path.parent)
            os.mkdir(path)
        give_to_parents_owner(path)


def move(source: Path, target: Path) -> bool:
    """Rename, making the target's folder if need be. False if the source has gone."""
    try:
        os.rename(source, target)
    except FileNotFoundError:
        make_directories(target.parent)
        try:
            os.rename(source, target)
        except FileNotFoundError:
            return False
    return True


def give_to_parents_owner(path: Path) -> None:
    """The containers' user may not be the host's, who must still be able to tidy up."""
    folder, name = os.path.split(path)
    with suppress(OSError), opened_folder(folder or ".") as fd:
        parent = os.fstat(fd)
        if (parent.st_uid, parent.st_gid) != (os.geteuid(), os.getegid()):
            os.chown(name, parent.st_uid, parent.st_gid, dir_fd=fd, follow_symlinks=False)


def remove_empty_directories(top: Path) -> None:
    """Only ever rmdir, so that no race can cost a file."""
    for directory, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(directory)


def sync_directory(path: Path) -> None:
    with suppress(FileNotFoundError), opened_folder(path) as fd:
        os.fsync(fd)


def names_in(directory: Path) -> list[str]:
    """Sorted. A directory that does not exist holds nothing."""
    try:
        return sorted(os.listdir(directory))
    except FileNotFoundError:
        return []


def regular_files(
    top: Path,
    *,
    skip: Callable[[str], bool] = lambda _: False,
    skip_folder: Callable[[str], bool] = lambda _: False,
    only: Callable[[str], bool] = lambda _: True,
) -> Iterator[tuple[str, os.stat_result]]:
    """Each regular file under `top`, by relative path. Follows no link. Only `top` has to stay put.

    `skip` is asked about the names of files and of folders alike. `only` is asked about a file's path,
    before its status is read, which costs more than all else in a listing.
    """
    pending = [""]
    while pending:
        prefix = pending.pop()
        folder, files = os.path.join(top, prefix) if prefix else top, []
        try:
            with opened_folder(folder) as fd, os.scandir(fd) as listing:
                for entry in listing:
                    name, path = entry.name, prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if not (skip(name) or skip_folder(name)):
                            pending.append(f"{path}/")
                    elif only(path) and not skip(name) and entry.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            files.append((path, entry.stat(follow_symlinks=False)))
        except (FileNotFoundError, NotADirectoryError):
            if not prefix:
                raise
        except OSError as error:
            error.filename = folder  # and not its descriptor
            raise
        yield from files


def version(status: os.stat_result) -> tuple[int, ...]:
    """Differs once the file has been written to or swapped for another."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def arrival(status: os.stat_result) -> tuple[int, int]:
    """Sorts files by their last change."""
    return status.st_ctime_ns, status.st_mtime_ns


def file_system_time(directory: Path) -> float:
    """Now, by the clock that stamps the files, which on a network mount is the server's.

    Touching a directory that exists takes no space, so this works on a full disk.
    """
    try:
        os.utime(directory)
        return directory.stat().st_ctime
    except OSError:
        return time.time()
