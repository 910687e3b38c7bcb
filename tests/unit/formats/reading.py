"""Small files in, rows or a reason out."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dropflow.errors import BadFile
from dropflow.formats import KnownColumns, read_parts
from dropflow.formats.proposal import propose_settings
from dropflow.settings import FeedSettings, column_name, parse_settings


def opened(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def parts(content, name="file.csv", known=(), **settings):
    """Each part with its rows as lists. `known` holds the headings that the feed has had."""
    columns = KnownColumns({column_name(heading): heading for heading in known})
    found = []
    for part in read_parts(opened(content), name, FeedSettings(**settings), lambda _: columns):
        batches = list(part.batches)
        assert all(batch.schema == pa.schema(dict.fromkeys(part.columns, pa.string())) for batch in batches)
        found.append((part, [list(row.values()) for batch in batches for row in batch.to_pylist()]))
    return found


def read(content, name="file.csv", **settings):
    """The column names, and the rows as lists."""
    [(part, found)] = parts(content, name, **settings)
    return part.columns, found


def notes(content, name="file.csv", **settings):
    return " ".join(note for part, _ in parts(content, name, **settings) for note in part.notes)


def cured(content, name="file.csv", **settings):
    """A refused file, read with the settings that are proposed for it."""
    reason(content, name, **settings)
    proposal = propose_settings(opened(content), name, FeedSettings(**settings), with_types=False)
    assert not proposal.fault, proposal.fault
    proposed = parse_settings(proposal.text, "the proposal")
    assert proposed == FeedSettings(**settings | proposal.cures)
    return read(content, name, **proposed.stated())


def zipped(members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return saved.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows(content, name="file.csv", **settings):
    return read(content, name, **settings)[1]


def reason(content, name="file.csv", **settings):
    with pytest.raises(BadFile) as refusal:
        parts(content, name, **settings)
    return str(refusal.value)


def workbook(formats=(), merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
        for place, number_format in dict(formats).items():
            sheet[place].number_format = number_format
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def parquet(columns, **options):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved, **options)
    return saved.getvalue()
