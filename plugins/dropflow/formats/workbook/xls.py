"""An xls workbook, read by xlrd, which also gives its number formats."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import xlrd

from dropflow.errors import BadFile
from dropflow.formats.workbook.number_formats import BUILT_IN, formatted, kind_of
from dropflow.formats.workbook.sheet import Merge, Sheet, Survey

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # an xlsx with a password is wrapped as an xls is


class XlsBook:
    def __init__(self, file: BinaryIO, limit: int, encoding: str | None) -> None:
        """`encoding` is for workbooks from before 1997 that do not state theirs."""
        file.seek(0)
        content = file.read()
        self._text_limit = limit
        try:
            self._book = xlrd.open_workbook(
                file_contents=content,
                formatting_info=True,
                ragged_rows=True,
                encoding_override=encoding,
                logfile=io.StringIO(),
            )
        except xlrd.XLRDError as error:
            if _ENCRYPTED in content or "encrypted" in str(error):
                raise BadFile("The workbook has a password. Save it without one.") from error
            raise
        self.sheets = {sheet.name: not sheet.visibility for sheet in self._book.sheets()}
        self._formats = {}  # by style, where the format changes the value
        for style, found in enumerate(self._book.xf_list):
            stated = self._book.format_map.get(found.format_key)
            code = (stated and stated.format_str) or BUILT_IN.get(found.format_key, "")
            if kind_of(code) != "plain":
                self._formats[style] = code

    def read(self, name: str) -> Sheet:
        sheet = self._book.sheet_by_name(name)
        survey = Survey(name, self._text_limit)
        for row in range(sheet.nrows):
            survey.text_bytes += sum(len(value) for value in sheet.row_values(row) if type(value) is str)
        survey.check()

        def rows() -> Iterator[list[Any]]:
            for row in range(sheet.nrows):
                values = sheet.row_values(row)
                for column, kind in enumerate(sheet.row_types(row)):
                    if kind != xlrd.XL_CELL_TEXT:
                        values[column] = self._value(sheet, row, column, kind, values[column])
                yield values + [None] * (sheet.ncols - len(values))

        merges = [Merge(top, left, bottom - 1, right - 1) for top, bottom, left, right in sheet.merged_cells]
        return Sheet(name, rows, sheet.ncols, 0, merges)

    def _value(self, sheet: Any, row: int, column: int, kind: int, value: Any) -> object:
        if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            code = self._formats.get(sheet.cell_xf_index(row, column))
            place = (sheet.name, row, column)
            return formatted(value, code, bool(self._book.datemode), place) if code else float(value)
        if kind == xlrd.XL_CELL_BOOLEAN:
            return bool(value)
        return xlrd.error_text_from_code[value] if kind == xlrd.XL_CELL_ERROR else None
