"""The files in a zip."""

import io
import shutil
import zipfile
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.damage import refusing_damage
from dropflow.formats.raw import shown

_KIND = "a zip archive"
_IN_MEMORY = 16 * limits.MIB
_LITTER = ("thumbs.db", "desktop.ini")
_HAS_PASSWORD = 1


def members(file: BinaryIO) -> Iterator[tuple[str, BinaryIO, int]]:
    """Each file's name, its content until the next is taken, and how far that may unpack in turn."""
    limit = limits.unpacked_limit(file.seek(0, io.SEEK_END))
    with refusing_damage(_KIND):
        archive = zipfile.ZipFile(file)
    found = sorted(filter(_is_data, archive.infolist()), key=lambda member: member.filename)
    if not found:
        raise BadFile("The zip holds no file. Send it again.")
    if len(found) > limits.MAX_ZIP_MEMBERS:
        raise BadFile(
            f"The zip holds {len(found):,} files, and the limit is {limits.MAX_ZIP_MEMBERS:,}. Split it."
        )
    if sum(member.file_size for member in found) > limit:
        raise BadFile(
            f"The zip unpacks to more than {limits.in_mib(limit)}, the limit for one of its size. "
            "If it is genuine, drop its files unpacked."
        )
    packed_bytes = max(1, sum(member.compress_size for member in found))  # the members share the limit
    for member in found:
        if member.flag_bits & _HAS_PASSWORD:
            raise BadFile(f"{shown(member.filename)} in the zip has a password. Pack it without one.")
        # Readers go back and forth, which a packed stream can do only by starting again.
        with SpooledTemporaryFile(_IN_MEMORY) as copy:
            with refusing_damage(_KIND), archive.open(member) as stream:
                shutil.copyfileobj(stream, copy, 1 << 16)
            yield member.filename, cast(BinaryIO, copy), limit * member.compress_size // packed_bytes


def _is_data(member: zipfile.ZipInfo) -> bool:
    """Not a folder, nor what macOS, Windows and Office leave beside a file."""
    *folders, name = member.filename.replace("\\", "/").split("/")
    return (
        bool(name)
        and "__MACOSX" not in folders
        and not (name.startswith((".", "~$")) or name.lower() in _LITTER)
    )
