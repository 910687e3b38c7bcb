import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest

from dropflow.formats import limits
from tests.unit.formats.reading import read, reason, rows, workbook

TABLE = [["Name", "Qty"], ["nail", 4]]
CLEAN = (["name", "qty"], [["nail", "4"]])


def edited(content, old, new):
    """The workbook with a change to its sheet's XML, for what openpyxl will not write."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(saved, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return saved.getvalue()


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (12.0, "0.00", "12"),
        (0.125, "0%", "0.125"),
        (1e-7, "General", "0.0000001"),
        (501, "00000", "00501"),
        (1234567, r"000\-00\-0000", "001-23-4567"),
        ("007", "General", "007"),
        (True, "General", "true"),
        (date(2026, 3, 4), "DD/MM/YYYY", "2026-03-04"),
        (datetime(2026, 3, 4, 5, 6), "dd/mm/yyyy", "2026-03-04 05:06:00"),
        (datetime(2026, 3, 4), "yyyy-mm-dd hh:mm", "2026-03-04 00:00:00"),
        (time(5, 6), "hh:mm", "05:06:00"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05:00"),
        ("#N/A", "General", "#N/A"),
        ("a_x000D_\nb", "General", "a\r\nb"),
    ],
)
def test_cells(value, number_format, text):
    assert rows(workbook({"A2": number_format}, Data=[["a"], [value]]), "a.XLSX") == [[text]]


def test_a_title_and_a_margin_are_passed_over():
    cells = [["Stock"], [], [None, "Name", "Qty"], [], [None, "nail", 4]]
    assert read(workbook(Data=cells), "a.xlsx") == CLEAN


def test_a_doubtful_header_needs_its_setting():
    content = workbook(Data=[["Stock"], ["part", "bin"], ["nail", "north"]])
    assert "`header_row`" in reason(content, "a.xlsx")
    assert rows(content, "a.xlsx", header_row=2) == [["nail", "north"]]


def test_no_sheet_is_dropped_silently():
    content = workbook(Notes=[["hello"]], Blank=[], Data=TABLE)
    assert "'Notes', 'Data'. Name the one" in reason(content, "a.xlsx")
    assert read(content, "a.xlsx", sheet="data") == CLEAN
    assert "no sheet 'Stock'" in reason(content, "a.xlsx", sheet="Stock")
    assert read(workbook(Blank=[], Data=TABLE), "a.xlsx") == CLEAN


def test_a_formula_gives_its_saved_result_or_is_refused():
    content = workbook(Data=[["Name", "Qty"], ["nail", "=2+2"]])
    assert "Cell B2 of sheet 'Data' holds a formula, '=2+2'," in reason(content, "a.xlsx")
    assert read(edited(content, b"<v />", b"<v>4</v>"), "a.xlsx") == CLEAN
    assert rows(edited(content, b'r="B2"', b'r="B2" t="str"'), "a.xlsx") == [["nail", None]]


def test_a_wrong_declared_size_hides_nothing():
    assert read(edited(workbook(Data=TABLE), b'ref="A1:B2"', b'ref="A1:A1"'), "a.xlsx") == CLEAN


def test_numbers_and_dates_ignore_the_formats_meant_for_text():
    content = workbook(Data=[["n", "d"], [1.234, date(2026, 3, 4)], ["1,5", "03/04/2026"]])
    found = rows(
        content, "a.xlsx", types={"n": "numeric", "d": "date"}, decimal_mark=",", date_format="%d/%m/%Y"
    )
    assert found == [["1.234", "2026-03-04"], ["1.5", "2026-04-03"]]


def test_the_reason_names_the_cell():
    assert "Row 2 of sheet 'Data', column name" in reason(
        workbook(Data=TABLE), "a.xlsx", types={"name": "date"}
    )
    assert "cell C103" in reason(workbook(Data=[*TABLE, *[["x", 1]] * 100, ["x", 1, "stray"]]), "a.xlsx")
    assert "cell A2" in reason(workbook(Data=[["a"], ["_x0000_"]]), "a.xlsx")
    assert "Cell A2" in reason(workbook({"A2": "yyyy-mm-dd"}, Data=[["a"], [20260304]]), "a.xlsx")
    assert "no header" in reason(workbook(Data=[]), "a.xlsx")


def test_a_zip_bomb_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "UNPACK_ALLOWANCE", limits.MIB)
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(4 * limits.MIB))
    assert "unpacks to more" in reason(saved.getvalue(), "a.xlsx")
