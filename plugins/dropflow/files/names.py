"""What a file's name says, and safe forms of it."""

import hashlib
import os
import re

NAME_MAX = 255
# An S3 key holds 1,024 bytes, of which the store needs some for itself.
_LONGEST_PATH = 512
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
# What Windows keeps beside a download or a cloud file, once copied to Linux. WSL writes the colon as U+F03A.
_WINDOWS_STREAM = re.compile(
    r"[:\uf03a](zone\.identifier|smartscreen|com\.dropbox\.\w+|sec\.endpointdlp)(.\$data)?\Z"
)


def is_temporary(name: str) -> bool:
    """Whether a file or folder of this name is no data, and is to be left alone."""
    return is_scratch(name) or _WINDOWS_STREAM.search(name.lower()) is not None


def is_scratch(name: str) -> bool:
    """Whether it is some program's scratch. No stored file has ever had such a name."""
    name = name.lower()
    return name.startswith(_TEMPORARY_PREFIXES) or name.endswith(_TEMPORARY_SUFFIXES) or name in _SYSTEM_NAMES


def display(path: str | os.PathLike[str]) -> str:
    """The path as text that can be logged and stored, whatever its bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def slug(name: str) -> str:
    """A short ASCII stand-in that differs for every name."""
    readable = "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:60]
    return f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}".lstrip("-")


def storable_path(path: str) -> str:
    """A path from elsewhere, as one that both a disk and a bucket can hold. A usual path stays as it is."""
    parts = [_shortened(part) for part in display(path).replace("\0", "\\0").split("/") if part]
    if len("/".join(parts).encode()) > _LONGEST_PATH:
        parts = [slug(path.rpartition("/")[0]), parts[-1]]
    return "/".join(parts)


def _shortened(name: str) -> str:
    """It keeps its ending, which says what kind of file it is."""
    if len(raw := name.encode()) <= NAME_MAX:
        return name
    return f"{raw[:180].decode(errors='ignore')}-{slug(name)[-12:]}-{raw[-60:].decode(errors='ignore')}"


def reason_name(name: str) -> str:
    """The name of the text file that says why `name` was quarantined."""
    return os.fsencode(name)[: NAME_MAX - len(REASON_SUFFIX)].decode(errors="ignore") + REASON_SUFFIX
