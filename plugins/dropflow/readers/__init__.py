"""Files to batches of text. Nothing here knows of Airflow or of a database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from dropflow.readers.formats import read_source
from dropflow.readers.table import Table, build_table
from dropflow.readers.values import convert_text
from dropflow.settings import FeedSettings

__all__ = ["Table", "convert_text", "open_table"]


@contextmanager
def open_table(file: BinaryIO, name: str, settings: FeedSettings) -> Iterator[Table]:
    """Read an open, seekable file from its start. `name` gives the format; the file is left open.

    A fault in the content raises BadFile, here or from the batches. Errors of the disk pass through.
    """
    yield build_table(read_source(file, name, settings), settings)
