import io
import struct
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt

from benchmarks.formats import files
from dropflow.formats import limits
from tests.unit.formats.reading import cured, parts, read, reason, rows, unzipped, workbook, zipped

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


CELLS = [
    (0.1 + 0.2, "General", "0.3"),
    (1 / 3, "0.00", "0.333333333333333"),
    (1e21, "General", "1000000000000000000000"),
    (4111111111111111, "0", "4111111111111111"),
    (501, "[<=99999]00000;00000\\-0000", "00501"),
    (5011234, "[<=99999]00000;00000\\-0000", "00501-1234"),
    (2125550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(212) 555-0100"),
    (42, '"INV-"0000', "INV-0042"),
    (1234, "#,##0", "1234"),
    (1234, '0 "days"', "1234"),
    (12.5, "00000", "12.5"),
    (date(1899, 12, 1), "yyyy-mm-dd", "1899-12-01"),
    (date(1900, 2, 1), "yyyy-mm-dd", "1900-02-01"),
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
]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [*CELLS, ("#N/A", "General", "#N/A"), ("a_x000D_\nb_x005F_x0041_", "General", "a\r\nb_x0041_")],
)
def test_cells(value, number_format, text):
    assert rows(workbook({"A2": number_format}, Data=[["a"], [value]]), "a.XLSX") == [[text]]


def test_cells_far_down_a_long_sheet_read_as_at_its_top():
    top = [["n", "v"], *[[number, "x"] for number in range(500)]]
    formats = {f"B{row}": cell[1] for row, cell in enumerate(CELLS, len(top) + 1)}
    body = [[1, value if value != 4111111111111111 else str(value)] for value, _, _ in CELLS]
    found = rows(workbook(formats, Data=top + body), "a.xlsx")
    assert [row[1] for row in found[500:]] == [text for _, _, text in CELLS]


def test_cells_of_an_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    cells = [each for each in CELLS if not isinstance(each[0], timedelta) and each[2][:4] != "1899"]
    sheet.write(0, 0, "a")
    for row, (value, number_format, _) in enumerate(cells, 1):
        sheet.write(row, 0, value, xlwt.easyxf(num_format_str=number_format))
    sheet.row(len(cells) + 1).set_cell_error(0, "#N/A!")
    book.save(saved := io.BytesIO())
    assert rows(saved.getvalue(), "a.xls") == [*([text] for _, _, text in cells), ["#N/A"]]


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
    no_result = b"<v></v>" if openpyxl.LXML else b"<v />"
    assert read(edited(content, no_result, b"<v>4</v>"), "a.xlsx") == CLEAN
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


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.xlsb", "rows.xls", "rows.ods"])
def test_each_kind_of_workbook_gives_the_same_rows(tmp_path, name):
    files.WRITERS[name](tmp_path / name, 3)
    expected = (list(files.HEADER), [[str(value) for value in row] for row in files.rows(3)])
    assert read((tmp_path / name).read_bytes(), name) == expected
    assert read((tmp_path / name).read_bytes(), "misnamed.xls") == expected


@pytest.mark.parametrize(
    ("number", "text"), [(31, "2026-03-04"), (57, "2026-03-04"), (22, "2026-03-04 00:00:00")]
)
def test_built_in_date_formats(number, text):
    content = unzipped(workbook({"A2": "mm-dd-yy"}, Data=[["a"], [46085]]))
    content["xl/styles.xml"] = content["xl/styles.xml"].replace(b'numFmtId="14"', b'numFmtId="%d"' % number)
    assert rows(zipped(content), "a.xlsx") == [[text]]


def test_strict_open_xml_and_part_names_in_another_case():
    loose, strict = (
        b"schemas.openxmlformats.org/spreadsheetml/2006/main",
        b"purl.oclc.org/ooxml/spreadsheetml/main",
    )
    content = unzipped(workbook({"B2": "000"}, Data=TABLE))
    changed = {
        name.replace("styles", "Styles"): part.replace(loose, strict) for name, part in content.items()
    }
    assert rows(zipped(changed), "a.xlsx") == [["nail", "004"]]


def test_a_harmless_flaw_in_the_zip_is_accepted():
    content = bytearray(workbook(Data=TABLE))
    at = content.index(b"xl/workbook.xml") - 20  # the time in the part's own header
    content[at] ^= 1
    assert read(bytes(content), "a.xlsx") == CLEAN


def test_merged_cells_are_filled():
    cells = [["Stock"], ["Site", "Item", "Am", "Pm"], ["East", "nail", 1, None], [None, "bolt", 2, 3]]
    content = workbook(merged=["A1:D1", "A3:A4", "C3:D3"], Data=cells)
    assert rows(content, "a.xlsx") == [["East", "nail", "1", "1"], ["East", "bolt", "2", "3"]]


def test_a_merged_remark_is_no_row_and_a_merged_header_is_asked_about():
    cells = [["Site", "Staff", None], [None, "Lead", "Deputy"], ["East", "Kim", "Lou"], ["Source: our list"]]
    content = workbook(merged=["A1:A2", "B1:C1", "A4:C4"], Data=cells)
    assert cured(content, "a.xlsx") == (["site", "staff_lead", "staff_deputy"], [["East", "Kim", "Lou"]])


def test_hidden_sheets_force_no_choice():
    assert read(workbook(hidden=["Lists"], Data=TABLE, Lists=[["x"], ["y"]]), "a.xlsx") == CLEAN
    assert cured(workbook(hidden=["Data"], Cover=[], Data=TABLE), "a.xlsx") == CLEAN


def test_several_sheets_go_to_tables_of_their_own():
    sheets = {"North 1": TABLE, "Blank": [], "South": [["Day"], ["x"]], "Lists": TABLE}
    content = workbook(hidden=["Lists"], **sheets)
    found = [(part.table_suffix, part.columns, cells) for part, cells in parts(content, "a.xlsx", sheets="*")]
    assert found == [("north_1", *CLEAN), ("south", ["day"], [["x"]])]
    assert [part.table_suffix for part, _ in parts(content, "a.xlsx", sheets=["n*", "lists"])] == [
        "north_1",
        "lists",
    ]
    assert "no sheet 'West'" in reason(content, "a.xlsx", sheets=["West"])
    assert "same table" in reason(workbook(**{"a b": TABLE, "a-b": TABLE}), "a.xlsx", sheets="*")


def ods(*lines, more=""):
    spaces = (
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row {more}>{line}</table:table-row>" for line in lines)
    table = f"<office:spreadsheet><table:table>{body}</table:table></office:spreadsheet>"
    content = f"<office:document-content {' '.join(spaces)}>{table}</office:document-content>"
    return zipped({"content.xml": content})


def ods_cell(display, kind="string", more=""):
    return (
        f'<table:table-cell office:value-type="{kind}" {more}><text:p>{display}</text:p></table:table-cell>'
    )


def test_cells_of_an_ods():
    cells = {
        ods_cell("00501", "float", 'office:value="501"'): "00501",
        ods_cell("1 234", "float", 'office:value="1234"'): "1234",
        ods_cell("13%", "percentage", 'office:value="0.125"'): "0.125",
        ods_cell("4.3.", "date", 'office:date-value="2026-03-04"'): "2026-03-04",
        ods_cell("30:05", "time", 'office:time-value="PT30H05M00S"'): "30:05:00",
        ods_cell("WAHR", "boolean", 'office:boolean-value="true"'): "true",
        ods_cell('a<text:s text:c="2"/><text:span>b</text:span></text:p><text:p>c'): "a  b\nc",
    }
    assert rows(ods(ods_cell("v"), *cells), "a.ods") == [[text] for text in cells.values()]
    merged = ods_cell("East", more='table:number-rows-spanned="2"') + ods_cell("x")
    content = ods(ods_cell("site") + ods_cell("item"), merged, "<table:covered-table-cell/>" + ods_cell("y"))
    assert rows(content, "a.ods") == [["East", "x"], ["East", "y"]]


def test_a_sheet_that_would_not_fit_in_memory_is_refused_unread(tmp_path):
    long = workbook(Data=[*TABLE, *[["x", number] for number in range(999)]])
    for old, new in [
        (b'r="B2"', b'r="B4000000000"'),
        (b'r="B900"', b'r="XFD1000000"'),
        (b'r="A900"', b'r="A9999999"'),
    ]:
        assert "past the limit" in reason(edited(long, old, new), "a.xlsx")
    repeated = ods_cell("x", more='table:number-columns-repeated="1000"')
    assert "past the limit" in reason(ods(repeated, more='table:number-rows-repeated="1000000"'), "a.ods")

    files.write_xlsb(tmp_path / "a.xlsb", 2)
    content = unzipped((tmp_path / "a.xlsb").read_bytes())
    sheet = "xl/worksheets/sheet1.bin"
    content[sheet] = content[sheet].replace(struct.pack("<BBI", 0, 17, 2), struct.pack("<BBI", 0, 17, 2**31))
    assert "past the limit" in reason(zipped(content), "a.xlsb")


def test_a_large_text_in_many_cells_is_refused_unread(tmp_path):
    files.write_xlsx(tmp_path / "a.xlsx", 3000)
    content = unzipped((tmp_path / "a.xlsx").read_bytes())
    content["xl/sharedStrings.xml"] = content["xl/sharedStrings.xml"].replace(b"Oslo", b"x" * limits.MIB)
    assert "unpacks to more" in reason(zipped(content), "a.xlsx")


def test_an_empty_cell_in_the_last_column_of_every_row_does_no_harm():
    content = workbook({f"XFD{row}": "0.0" for row in range(1, 600)}, Data=[TABLE[0], *[TABLE[1]] * 598])
    assert rows(content, "a.xlsx") == CLEAN[1] * 598
