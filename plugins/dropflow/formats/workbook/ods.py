"""An OpenDocument spreadsheet.

Its XML gives each value with its type and its display. python-calamine would lose the merged cells and the
digit masks, and would spell out a cell that is repeated a billion times.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse  # type: ignore[import-untyped]

from dropflow.errors import BadFile
from dropflow.formats import limits
from dropflow.formats.workbook.package import Package
from dropflow.formats.workbook.sheet import Merge, Sheet, Survey, cell_place, unsaved_formula

_OFFICE, _TABLE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text", "style")
)
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_MASKED = re.compile(r"0[\d -]*\d|\(?\d[\d() ]*-[\d -]*\d")
_ERROR_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"

Run = tuple[int, int, object]  # a first column, how many columns, and their value


class OdsBook:
    def __init__(self, package: Package) -> None:
        if b"encryption-data" in package.open("META-INF/manifest.xml").read(limits.MIB):
            raise BadFile("The workbook has a password. Save it without one.")
        self.sheets: dict[str, bool] = {}
        self._tables: dict[str, _Table] = {}
        hidden_styles, table = set(), None
        opened: list[Element] = []
        for event, element in iterparse(package.open("content.xml"), ("start", "end")):
            if event == "start":
                if element.tag == f"{_TABLE}table" and opened[-1].tag == f"{_OFFICE}spreadsheet":
                    name = element.get(f"{_TABLE}name", "")
                    self.sheets[name] = element.get(f"{_TABLE}style-name", "") not in hidden_styles
                    table = self._tables[name] = _Table(Survey(name, package.limit))
                elif (
                    element.get(f"{_TABLE}display") == "false" and element.tag == f"{_STYLE}table-properties"
                ):
                    hidden_styles.add(opened[-1].get(f"{_STYLE}name"))
                opened.append(element)
                continue
            opened.pop()
            if element.tag == f"{_TABLE}table-row" and table:
                # A chart keeps a table of its own, inside a cell or a drawing.
                if all(each.tag.startswith((_TABLE, _OFFICE)) for each in opened):
                    table.add_row(element)
                del opened[-1][:]

    def read(self, name: str) -> Sheet:
        table = self._tables[name]
        if table.fault:
            raise table.fault
        table.survey.check()
        return Sheet(name, table.rows, table.survey.columns, 0, table.merges)


class _Table:
    """One sheet, with repeated rows and cells kept as the counts that they are in the file."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.merges: list[Merge] = []
        self.fault: BadFile | None = None  # it matters only if the sheet is read
        self._rows: list[tuple[int, int, list[Run]]] = []
        self._next_row = 0

    def add_row(self, element: Element) -> None:
        row, height = self._next_row, _count(element, "number-rows-repeated")
        runs: list[Run] = []
        column = 0
        for cell in element:
            width = _count(cell, "number-columns-repeated")
            value = self._value(cell, row, column) if cell.tag == f"{_TABLE}table-cell" else None
            if value is not None:
                runs.append((column, width, value))
                self.survey.add_cell(row + height - 1, column + width - 1)
                self.survey.text_bytes += len(value) * width * height if isinstance(value, str) else 0
                down, across = _count(cell, "number-rows-spanned"), _count(cell, "number-columns-spanned")
                if down * across > 1:
                    self.merges.append(Merge(row, column, row + down - 1, column + across - 1))
            column += width
        if runs:
            self._rows.append((row, height, runs))
        self._next_row += height

    def rows(self) -> Iterator[list[Any]]:
        width, done = self.survey.columns, 0
        for first, height, runs in self._rows:
            yield from ([None] * width for _ in range(first - done))
            values: list[Any] = [None] * width
            for column, count, value in runs:
                values[column : column + count] = [value] * count
            yield from (values.copy() for _ in range(height))
            done = first + height

    def _value(self, cell: Element, row: int, column: int) -> object:
        kind = cell.get(f"{_OFFICE}value-type")
        paragraphs = [each for each in cell if each.tag in (f"{_TEXT}p", f"{_TEXT}h")]
        display = "\n".join(map(self._text, paragraphs))
        if cell.get(_ERROR_TYPE) == "error":
            return display
        if kind in ("float", "percentage", "currency"):
            written = cell.get(f"{_OFFICE}value", "")
            is_masked = _MASKED.fullmatch(display) and re.sub(r"\D", "", display).lstrip("0") == written
            if is_masked or (len(written) > 15 and written.isdigit()):
                return display if is_masked else written
            return float(written)
        if kind == "date":
            written = cell.get(f"{_OFFICE}date-value", "")
            has_clock = "T" in written or re.search(r"\d:\d", display)
            return datetime.fromisoformat(written) if has_clock else date.fromisoformat(written)
        if kind == "time":
            return _duration(cell.get(f"{_OFFICE}time-value", ""))
        if kind == "boolean":
            return cell.get(f"{_OFFICE}boolean-value", "").lower() in ("true", "1")
        if not kind and not paragraphs and (formula := cell.get(f"{_TABLE}formula")):
            place = cell_place(self.survey.name, row, column)
            self.fault = self.fault or unsaved_formula(place, formula.removeprefix("of:"))
        return cell.get(f"{_OFFICE}string-value") or display or None

    def _text(self, element: Element) -> str:
        if element.tag == f"{_TEXT}s":
            spaces = int(element.get(f"{_TEXT}c", 1))
            self.survey.text_bytes += max(spaces, 0)
            return " " * spaces if self.survey.text_bytes <= self.survey.text_limit else ""
        own = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(element.tag, element.text or "")
        inner = (self._text(each) * each.tag.startswith(_TEXT) + (each.tail or "") for each in element)
        return own + "".join(inner)


def _count(element: Element, attribute: str) -> int:
    return max(1, int(element.get(_TABLE + attribute, 1)))


def _duration(written: str) -> timedelta:
    found = _DURATION.fullmatch(written)
    if not found:
        raise ValueError(f"{written[:40]} is no time")
    days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
    elapsed = timedelta(days=days, hours=hours, minutes=minutes, seconds=round(seconds, 3))
    return -elapsed if found[1] else elapsed
