"""The same rows in each format."""

import csv
import gzip
import json
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xlwt

HEADER = ("id", "customer", "city", "amount", "ordered_on", "note")
_CITIES = ("Lisbon", "Oslo", "Kraków", "Nairobi", "Osaka")
_FIRST_DAY = date(2026, 1, 1)
_DAY_ZERO = date(1899, 12, 30)  # of a workbook
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"  # a name, never fetched
_SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"

Row = tuple[int, str, str, float, date, str]


def rows(count: int) -> Iterator[Row]:
    for id in range(1, count + 1):
        amount = float(f"{id * 31 % 9973}.{id % 90 + 10}")
        day = _FIRST_DAY + timedelta(id % 365)
        yield id, f"customer-{id * 7919 % 100003}", _CITIES[id % 5], amount, day, f"order {id * 2654435761:x}"


def write_csv(path: Path, count: int) -> None:
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER)
        writer.writerows(rows(count))


def write_zip(path: Path, count: int) -> None:
    write_csv(inner := path.with_name("inner.csv"), count)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(inner, inner.name)


def write_dates(path: Path, count: int) -> None:
    """Thirty years of days, and timestamps that are all different."""
    start = datetime(2026, 1, 1)
    with path.open("w") as file:
        file.write("id,day,at\n")
        for id in range(1, count + 1):
            day, at = _FIRST_DAY - timedelta(id * 7 % 10_957), start + timedelta(seconds=id * 31)
            file.write(f"{id},{day:%d/%m/%Y},{at:%d/%m/%Y %H:%M:%S}\n")


def write_json(path: Path, count: int) -> None:
    objects = (json.dumps(dict(zip(HEADER, row, strict=True)), default=str) for row in rows(count))
    path.write_text("\n".join(objects) + "\n" if path.suffix == ".jsonl" else "[" + ",\n".join(objects) + "]")


def write_parquet(path: Path, count: int) -> None:
    columns = map(pa.array, zip(*rows(count), strict=True))
    pq.write_table(pa.table(dict(zip(HEADER, columns, strict=True))), path, row_group_size=100_000)


def write_xlsx(path: Path, count: int) -> None:
    """As Excel writes it, with shared texts. A library would take ten times as long."""
    texts: dict[str, int] = {}

    def cell(place: str, value: object) -> str:
        if isinstance(value, str):
            return f'<c r="{place}" t="s"><v>{texts.setdefault(value, len(texts))}</v></c>'
        if isinstance(value, date):
            return f'<c r="{place}" s="1"><v>{(value - _DAY_ZERO).days}</v></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    def line(number: int, values: Iterable[object]) -> str:
        cells = "".join(map(cell, (f"{letter}{number}" for letter in "ABCDEF"), values))
        return f'<row r="{number}">{cells}</row>'

    body = "".join(line(number, row) for number, row in enumerate([HEADER, *rows(count)], 1))
    sheets = f'<sheets><sheet name="Data" sheetId="1" xmlns:r="{_OFFICE}" r:id="a"/></sheets>'
    shared = "".join(f"<si><t>{text}</t></si>" for text in texts)
    parts = {
        "workbook": f'<workbook xmlns="{_SHEETS}">{sheets}</workbook>',
        "styles": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
        "sharedStrings": f"<sst>{shared}</sst>",
        "worksheets/sheet1": f"<worksheet><sheetData>{body}</sheetData></worksheet>",
    }
    _write_package(path, "xml", {name: part.encode() for name, part in parts.items()})


def write_xlsb(path: Path, count: int) -> None:
    """The fewest records of [MS-XLSB] that make a workbook. No library writes this format."""

    def record(kind: int, data: bytes = b"") -> bytes:
        head = [kind] if kind < 128 else [kind & 127 | 128, kind >> 7]
        return bytes([*head, len(data)]) + data

    def text(value: str) -> bytes:
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column: int, value: object) -> bytes:
        if isinstance(value, str):
            return record(6, struct.pack("<II", column, 0) + text(value))
        number = (value - _DAY_ZERO).days if isinstance(value, date) else value
        return record(5, struct.pack("<IId", column, isinstance(value, date), number))

    body = b"".join(
        record(0, struct.pack("<I13x", number)) + b"".join(map(cell, range(len(row)), row))
        for number, row in enumerate([HEADER, *rows(count)])
    )
    styles = b"".join(record(47, struct.pack("<HH12x", 0, number)) for number in (0, 14))
    size = record(148, struct.pack("<4I", 0, count, 0, len(HEADER) - 1))
    sheet = record(156, struct.pack("<II", 0, 1) + text("a") + text("Data"))
    parts = {
        "workbook": record(131) + record(143) + sheet + record(144) + record(132),
        "styles": record(617, struct.pack("<I", 2)) + styles + record(618),
        "worksheets/sheet1": record(129) + size + record(145) + body + record(146) + record(130),
    }
    _write_package(path, "bin", parts)


def _write_package(path: Path, ending: str, parts: dict[str, bytes]) -> None:
    def related(kind: str, target: str) -> str:
        return (
            f'<Relationships><Relationship Id="a" Type="{_OFFICE}/{kind}" Target="{target}"/></Relationships>'
        )

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("_rels/.rels", related("officeDocument", f"xl/workbook.{ending}"))
        archive.writestr(
            f"xl/_rels/workbook.{ending}.rels", related("worksheet", f"worksheets/sheet1.{ending}")
        )
        for name, part in parts.items():
            archive.writestr(f"xl/{name}.{ending}", part)


def write_xls(path: Path, count: int) -> None:
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = book.add_sheet("Data")
    for number, row in enumerate([HEADER, *rows(count)]):
        for column, value in enumerate(row):
            sheet.write(number, column, value, *[day] * isinstance(value, date))
    book.save(path)


def write_ods(path: Path, count: int) -> None:
    def cell(value: object) -> str:
        typed = (
            f'"date" office:date-value="{value}"'
            if isinstance(value, date)
            else f'"float" office:value="{value}"'
        )
        typed = '"string"' if isinstance(value, str) else typed
        return f"<table:table-cell office:value-type={typed}><text:p>{value}</text:p></table:table-cell>"

    def row(values: Iterable[object]) -> str:
        return f"<table:table-row>{''.join(map(cell, values))}</table:table-row>"

    names = (
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(names)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{"".join(map(row, [HEADER, *rows(count)]))}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "rows.csv": write_csv,
    "rows.csv.gz": write_csv,
    "rows.zip": write_zip,
    "dates.csv": write_dates,
    "rows.jsonl": write_json,
    "rows.json": write_json,
    "rows.parquet": write_parquet,
    "rows.xlsx": write_xlsx,
    "rows.xlsb": write_xlsb,
    "rows.xls": write_xls,
    "rows.ods": write_ods,
}
