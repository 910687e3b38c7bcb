"""Small files in, rows or a reason out."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dropflow.errors import BadFile
from dropflow.formats import read_parts
from dropflow.settings import FeedSettings


def read(content, name="file.csv", **settings):
    """The column names, and the rows as lists."""
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    table = next(read_parts(file, name, FeedSettings(**settings)))
    batches = list(table.batches)
    assert all(batch.schema == pa.schema(dict.fromkeys(table.columns, pa.string())) for batch in batches)
    return table.columns, [list(row.values()) for batch in batches for row in batch.to_pylist()]


def rows(content, name="file.csv", **settings):
    return read(content, name, **settings)[1]


def reason(content, name="file.csv", **settings):
    with pytest.raises(BadFile) as refusal:
        read(content, name, **settings)
    return str(refusal.value)


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
        for place, number_format in dict(formats).items():
            sheet[place].number_format = number_format
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def parquet(columns, **options):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved, **options)
    return saved.getvalue()
