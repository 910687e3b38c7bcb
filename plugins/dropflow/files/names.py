"""What a file's name says, and safe forms of it."""

import hashlib
import os
import re

NAME_MAX = 255
REASON_SUFFIX = ".quarantine-reason.txt"

_TEMPORARY_PREFIXES = (".", "~$")
_TEMPORARY_SUFFIXES = (
    "~",
    ".part",
    ".partial",
    ".filepart",
    ".tmp",
    ".temp",
    ".crdownload",
    ".download",
    ".opdownload",
    ".crswap",
    ".swp",
    "._copying_",
    # A reason that is dragged back into the feed with its file is not data.
    REASON_SUFFIX,
)
_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "lost+found", "@eadir"})


def is_temporary(name: str) -> bool:
    """Whether a file or folder of this name is some program's scratch, to be left alone."""
    name = name.lower()
    return name.startswith(_TEMPORARY_PREFIXES) or name.endswith(_TEMPORARY_SUFFIXES) or name in _SYSTEM_NAMES


def display(path: str | os.PathLike[str]) -> str:
    """The path as text that can be logged and stored, whatever its bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def slug(name: str) -> str:
    """A short ASCII stand-in that differs for every name."""
    readable = "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:60]
    return f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}".lstrip("-")


def reason_name(name: str) -> str:
    """The name of the text file that says why `name` was quarantined."""
    return os.fsencode(name)[: NAME_MAX - len(REASON_SUFFIX)].decode(errors="ignore") + REASON_SUFFIX
