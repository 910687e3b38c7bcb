"""The folder, named after its key, that one claimed file travels in.

It holds the file under the path it was dropped with. Everything else in it has a temporary name, which
a claimed file never has. Putting a file away renames the whole key folder, so that is atomic.
"""

import os
from contextlib import suppress
from pathlib import Path

from dropflow.files import disk, linux
from dropflow.files.names import REASON_SUFFIX, is_scratch
from dropflow.files.places import Places, split_returned

ATTEMPT_PREFIX = ".attempt-"
RESULT = ".result.json"
_MARKER_DIRECTORY = ".done-marker"


def content(key_folder: Path) -> tuple[str, os.stat_result] | None:
    """The file's relative path and status; None if the key folder is empty or gone."""
    try:
        return next(disk.regular_files(key_folder, skip=is_scratch), None)
    except FileNotFoundError:
        return None


def fill(key_folder: Path, waiting: str, marker: str | None, places: Places) -> bool:
    """Move a waiting file in. False if it has gone."""
    returned, relative = split_returned(waiting)
    try:
        # The marker goes first: left behind by a crash, it would vouch for the next file of this name.
        if marker:
            _move(places.waiting / marker, key_folder / _MARKER_DIRECTORY / split_returned(marker)[1])
        _move(places.waiting / waiting, key_folder / relative)
    except OSError as error:
        dissolve(key_folder, places)
        if isinstance(error, FileNotFoundError):
            return False
        raise
    if returned:
        disk.remove_empty_directories(places.waiting / returned)
    return True


def send_back(key_folder: Path, places: Places) -> None:
    """Make the file wait again, overwriting nothing, unless someone else has moved it."""
    if found := content(key_folder):
        with suppress(FileNotFoundError):
            _put_back(key_folder / found[0], found[0], places, key_folder.name)
            dissolve(key_folder, places)


def dissolve(key_folder: Path, places: Places) -> None:
    """Clear away a key folder that has no file in it. Its done marker goes back to where the file is."""
    if content(key_folder):
        return
    markers = key_folder / _MARKER_DIRECTORY
    with suppress(FileNotFoundError):
        for relative, _ in disk.regular_files(markers):
            _put_back(markers / relative, relative, places, key_folder.name)
    remove_notes(key_folder)
    disk.remove_empty_directories(key_folder)


def remove_notes(key_folder: Path) -> None:
    """Delete the reason and the marks of attempts."""
    for directory, _, names in os.walk(key_folder):
        for name in names:
            if is_note(name):
                Path(directory, name).unlink(missing_ok=True)


def is_note(path: str) -> bool:
    return path.startswith(ATTEMPT_PREFIX) or path.endswith(REASON_SUFFIX)


def _put_back(source: Path, relative: str, places: Places, key: str) -> None:
    home = places.waiting / relative
    returned = places.returned(key)
    no_link_on_the_way = home.parent.resolve() == (places.waiting.resolve() / relative).parent
    can_go_home = no_link_on_the_way and home.parent.is_dir() and not returned.exists()
    if can_go_home and linux.rename_if_free(source, home):
        return
    try:
        _move(source, returned / relative)
    except OSError:
        disk.remove_empty_directories(returned)
        raise


def _move(source: Path, target: Path) -> None:
    """Only for targets under a claim's key, where there is nothing to overwrite."""
    disk.make_directories(target.parent)
    source.rename(target)
