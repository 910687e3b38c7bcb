"""Choose the reader for a file."""

import re
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.formats.delimited import read_delimited
from dropflow.formats.json_rows import read_json
from dropflow.formats.raw import RawTable, shown
from dropflow.formats.text import TextFile
from dropflow.settings import FeedSettings

_DELIMITED = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOK = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")

# The suffix, before any counter or date that a sender adds: orders.csv.1, orders.csv.20260131.gz
_SUFFIX = re.compile(r"(\.[a-z][a-z0-9]*)(?:\.\d[\d_-]*)*(?:\.gz)?\Z")

_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook, or one with a password. Save it as plain xlsx or as CSV",
    b"%PDF-": "a PDF document. Send the table as CSV or xlsx",
}
_ZIP_MAGIC = b"PK\x03\x04"


def read_raw_table(file: BinaryIO, name: str, settings: FeedSettings) -> RawTable:
    found = _SUFFIX.search(name.lower().removesuffix(".gz"))
    suffix = found[1] if found else ".txt"
    file.seek(0)
    start = file.read(8)
    for magic, kind in _OTHER_KINDS.items():
        if start.startswith(magic):
            raise BadFile(f"The file is {kind}.")

    # These two libraries are slow to import, and most feeds never need them.
    if suffix in _WORKBOOK:
        from dropflow.formats.workbook import read_workbook

        return read_workbook(file, settings)
    if suffix in _PARQUET:
        from dropflow.formats.parquet import read_parquet

        return read_parquet(file, settings)

    if start.startswith(_ZIP_MAGIC):
        raise BadFile("The file is a zip archive. Unpack it or, if it is a workbook, end its name in .xlsx.")
    text = TextFile(file, settings.encoding)
    if suffix in _JSON:
        return read_json(text, settings)
    if suffix in _DELIMITED or settings.separator:
        return read_delimited(text, settings, named_tsv=suffix in (".tsv", ".tab"))
    raise BadFile(
        f"A file ending in {shown(suffix)} is not read. The endings are: "
        f"{', '.join(_DELIMITED + _JSON + _WORKBOOK + _PARQUET)}. Convert or rename it, set the feed's "
        "`separator` if it is delimited text, or set `pattern` to leave such files alone."
    )
