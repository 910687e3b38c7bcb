"""Files to batches of text. Nothing here knows of Airflow or of a database."""

from collections.abc import Callable, Generator
from typing import BinaryIO

from dropflow.formats.choice import read_raw_table
from dropflow.formats.known import KnownColumns
from dropflow.formats.table import Part, build_part
from dropflow.formats.values import convert_text
from dropflow.settings import FeedSettings

__all__ = ["KnownColumns", "Part", "convert_text", "read_parts"]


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
    yield build_part(read_raw_table(file, name, settings), settings, known(""))
