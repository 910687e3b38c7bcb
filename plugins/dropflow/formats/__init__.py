"""Files to batches of text. Nothing here knows of Airflow or of a database."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa

from dropflow.errors import BadFile
from dropflow.formats.archive import members
from dropflow.formats.checking import SetAside
from dropflow.formats.choice import is_zip, read_raw_tables
from dropflow.formats.faults import Refusal, cure_of
from dropflow.formats.known import KnownColumns
from dropflow.formats.limits import unpacked_limit
from dropflow.formats.raw import shown
from dropflow.formats.table import Part, build_part
from dropflow.formats.values import convert_text
from dropflow.settings import FeedSettings

__all__ = ["KnownColumns", "Part", "SetAside", "convert_text", "read_parts"]


def read_parts(
    file: BinaryIO,
    name: str,
    settings: FeedSettings,
    known: Callable[[str], KnownColumns] = lambda _: KnownColumns(),
) -> Generator[Part, None, None]:
    """Read an open, seekable file from its start. `name` gives the format; the file is left open.

    Read a part's batches before taking the next part. A fault in the content raises BadFile, here or from
    the batches. Errors of the disk pass through.

    :param known: given a part's `table_suffix`, what the feed knows of that table. Asked anew for each part.
    """
    if not is_zip(name):
        yield from _parts(file, name, settings, known, unpacked_limit(file.seek(0, io.SEEK_END)))
        return
    for member, content, limit in members(file):
        with _naming(member):
            for part in _parts(content, member.rpartition("/")[2], settings, known, limit):
                yield replace(part, batches=_batches_of_member(part, member))


def _parts(
    file: BinaryIO,
    name: str,
    settings: FeedSettings,
    known: Callable[[str], KnownColumns],
    limit: int,
) -> Iterator[Part]:
    asked: dict[str, KnownColumns] = {}

    def headings(suffix: str) -> set[str]:
        asked[suffix] = known(suffix)
        return {heading or column for column, heading in asked[suffix].headings.items()}

    for raw in read_raw_tables(file, name, settings, headings, limit):
        suffix = raw.table_suffix
        yield build_part(raw, settings, asked[suffix] if suffix in asked else known(suffix))


def _batches_of_member(part: Part, member: str) -> Iterator[pa.RecordBatch]:
    with _naming(member):
        yield from part.batches
    part.notes[:] = [f"In {shown(member)}: {note}" for note in part.notes]
    part.set_aside[:] = [row._replace(reason=f"In {shown(member)}: {row.reason}") for row in part.set_aside]


@contextmanager
def _naming(member: str) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise Refusal(f"In {shown(member)} of the zip: {error}", cure_of(error)) from error
