"""Files to batches of text. Nothing here knows of Airflow or of a database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.readers.delimited import read_delimited
from dropflow.readers.table import Table, build_table
from dropflow.readers.text import TextFile
from dropflow.readers.values import convert_text
from dropflow.settings import FeedSettings

__all__ = ["Table", "convert_text", "open_table"]


@contextmanager
def open_table(file: BinaryIO, name: str, settings: FeedSettings) -> Iterator[Table]:
    """Read an open, seekable file from its start. `name` gives the format; the file is left open.

    A fault in the content raises BadFile, here or from the batches. Errors of the disk pass through.
    """
    suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
    if suffix not in (".csv", ".tsv", ".txt", ""):
        raise BadFile(f"Files ending in {suffix!r} are not read.")
    source = read_delimited(TextFile(file, settings.encoding), settings, named_tsv=suffix == ".tsv")
    yield build_table(source, settings)
