"""An xlsx or xlsb workbook, read by python-calamine.

The library gives no number formats, and it ends the process if a sheet does not fit in memory. So each
sheet is surveyed first.
"""

import io
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dropflow.formats.workbook.package import Package
from dropflow.formats.workbook.sheet import Merge, Sheet, Survey


class CalamineBook:
    def __init__(self, file: BinaryIO, package: Package, survey: Callable[[str], Survey]) -> None:
        self._survey = survey
        file.seek(0)
        try:
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))  # a disk's error stays one
        except CalamineError:  # it refuses harmless flaws in the zip, which Excel accepts
            self._book = CalamineWorkbook.from_filelike(package.repacked())
        self.sheets = {
            sheet.name: sheet.visible == SheetVisibleEnum.Visible
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }

    def read(self, name: str) -> Sheet:
        survey = self._survey(name)
        survey.check()
        sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
        if sheet.start is None:
            return Sheet(name, lambda: iter(()), 0)
        left, width = sheet.start[1], sheet.width

        def rows() -> Iterator[list[Any]]:
            found = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
            return chain(corrected(islice(found, max(survey.values, default=-1) + 1)), found)

        def corrected(found: Iterator[list[Any]]) -> Iterator[list[Any]]:
            for number, row in enumerate(found):
                for column, value in survey.values.get(number, ()):
                    if 0 <= column - left < width:
                        row[column - left] = value
                yield row

        return Sheet(
            name, rows, width, left, [Merge(*start, *end) for start, end in sheet.merged_cell_ranges]
        )
