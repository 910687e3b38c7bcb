"""Choose the reader for a file."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.formats.delimited import read_delimited
from dropflow.formats.json_rows import read_json
from dropflow.formats.raw import RawTable, shown
from dropflow.formats.text import GZIP_MAGIC, TextFile
from dropflow.settings import FeedSettings

_DELIMITED = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_ZIP = ".zip"

# The suffix, before any counter or date that a sender adds: orders.csv.1, orders.csv.20260131.gz
_SUFFIX = re.compile(r"(\.[a-z][a-z0-9]*)(?:\.\d[\d_-]*)*(?:\.gz)?\Z")

_ZIP_MAGIC = b"PK\x03\x04"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_OLDEST_XLS = re.compile(rb"\x09[\x00\x02\x04\x08].\x00", re.DOTALL)
_OTHER_KINDS = {
    _ZIP_MAGIC: "a zip archive. End its name in .zip or, if it is a workbook, in .xlsx or .ods",
    _XLS_MAGIC: "an old Excel workbook, or one with a password. End its name in .xls",
    b"%PDF-": "a PDF document. Send the table as CSV or xlsx",
}


def is_zip(name: str) -> bool:
    return _suffix(name) == _ZIP


def read_raw_tables(
    file: BinaryIO,
    name: str,
    settings: FeedSettings,
    known: Callable[[str], Collection[str]],
    limit: int,
) -> Iterator[RawTable]:
    """One table, or one for each chosen sheet.

    :param known: the headings that the feed's table with this suffix has had.
    :param limit: how many bytes the file may unpack to.
    """
    suffix = _suffix(name)
    file.seek(0)
    start = file.read(8)
    if suffix == _ZIP:
        raise BadFile("It is a zip within a zip, which is not read. Put its files into the outer one.")

    # These two are slow to import, and most feeds never need them.
    if suffix in _WORKBOOK and (start.startswith((_ZIP_MAGIC, _XLS_MAGIC)) or _OLDEST_XLS.match(start)):
        from dropflow.formats.workbook import read_workbook

        yield from read_workbook(file, limit, settings, known)
    elif suffix in _PARQUET:
        from dropflow.formats.parquet import read_parquet

        yield read_parquet(file, limit, settings)
    else:
        _check_is_text(start, suffix, settings)
        text = TextFile(file, settings.encoding, limit)
        if suffix in _JSON:
            yield read_json(text, settings, is_lines=suffix != ".json")
        else:
            yield read_delimited(text, settings, known(""), named_tsv=suffix in (".tsv", ".tab"))


def _suffix(name: str) -> str:
    found = _SUFFIX.search(name.lower().removesuffix(".gz"))
    return found[1] if found else ".txt"


def _check_is_text(start: bytes, suffix: str, settings: FeedSettings) -> None:
    for magic, kind in _OTHER_KINDS.items():
        if start.startswith(magic):
            raise BadFile(f"The file is {kind}.")
    if suffix in _WORKBOOK:
        if start.startswith(GZIP_MAGIC):
            raise BadFile("The workbook is gzipped. Send it as it is.")
        kind = "an HTML page or XML" if b"<" in start[:5] else "text, or damaged" if start else "empty"
        raise BadFile(
            f"The file is no workbook, although its name ends in {suffix}: it is {kind}. Open it in a "
            "spreadsheet program and save it as xlsx or, if it is delimited text, end its name in .csv."
        )
    if suffix not in _DELIMITED + _JSON and not settings.separator:
        raise BadFile(
            f"A file ending in {shown(suffix)} is not read. The endings are: "
            f"{', '.join((*_DELIMITED, *_JSON, *_WORKBOOK, *_PARQUET, _ZIP))}. Convert or rename it, set the "
            "feed's `separator` if it is delimited text, or set `pattern` to leave such files alone."
        )
