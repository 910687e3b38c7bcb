"""Workbooks: xlsx, xlsb, xls and ods. This chooses the library by the content, and then the sheets."""

import zipfile
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from typing import BinaryIO

from dropflow.errors import BadFile
from dropflow.formats.damage import refusing_damage
from dropflow.formats.faults import Refusal, cure_of
from dropflow.formats.raw import RawTable, shown
from dropflow.formats.workbook.calamine import CalamineBook
from dropflow.formats.workbook.ods import OdsBook
from dropflow.formats.workbook.package import Package
from dropflow.formats.workbook.sheet import Book, Sheet
from dropflow.formats.workbook.sheet_table import KIND, is_blank, read_sheet
from dropflow.formats.workbook.xls import XlsBook
from dropflow.formats.workbook.xlsb import XlsbSurveyor
from dropflow.formats.workbook.xlsx import XlsxSurveyor
from dropflow.settings import FeedSettings, column_name


def read_workbook(
    file: BinaryIO, limit: int, settings: FeedSettings, known: Callable[[str], Collection[str]]
) -> Iterator[RawTable]:
    """One table for each chosen sheet. `known` gives the headings of the table with that suffix."""
    with refusing_damage(KIND):
        book = _open(file, limit, settings)
    if not book.sheets:
        raise BadFile("The workbook has no sheet of cells. Send it again with one.")
    if not settings.sheets:
        yield read_sheet(_one_sheet(book, settings.sheet), settings, known(""), "")
        return
    is_empty = True
    for suffix, name in _named_sheets(book, settings.sheets).items():
        sheet = _read(book, name)
        if _has_data(sheet):
            is_empty = False
            try:
                yield read_sheet(sheet, settings, known(suffix), suffix)
            except BadFile as error:
                raise Refusal(f"Sheet {shown(name)}: {error}", cure_of(error)) from error
    if is_empty:
        raise BadFile("The sheets that the feed's `sheets` setting names are empty. Send the workbook again.")


def _open(file: BinaryIO, limit: int, settings: FeedSettings) -> Book:
    file.seek(0)
    if file.read(2) != b"PK":
        return XlsBook(file, limit, settings.encoding if isinstance(settings.encoding, str) else None)
    package = Package(file, limit)
    if "content.xml" in package:
        return OdsBook(package)
    if not (main_part := package.main_part()):
        raise zipfile.BadZipFile("it is a zip with no workbook in it")
    surveyor = XlsbSurveyor if main_part.endswith(".bin") else XlsxSurveyor
    return CalamineBook(file, package, surveyor(package, main_part))


def _read(book: Book, name: str) -> Sheet:
    with refusing_damage(KIND):
        return book.read(name)


def _has_data(sheet: Sheet) -> bool:
    with refusing_damage(KIND):
        return not all(map(is_blank, sheet.rows()))


def _one_sheet(book: Book, wanted: str | None) -> Sheet:
    if wanted:
        return _read(book, _named(book, wanted, "sheet"))
    visible = [name for name, is_visible in book.sheets.items() if is_visible]
    filled: list[str] = []
    only: Sheet | BadFile | None = None
    for name in visible:
        try:
            if _has_data(sheet := _read(book, name)):
                filled, only = [*filled, name], sheet
        except BadFile as error:  # it does not matter if another sheet is the one to load
            filled, only = [*filled, name], error
    if len(filled) > 1:
        raise Refusal(
            f"The workbook has data on {len(filled)} sheets: {_listed(filled)}. Name the one to load in the "
            "feed's `sheet` setting, or load each to a table of its own with `sheets`.",
            {"sheets": filled},
        )
    if isinstance(only, BadFile):
        raise only
    if only is None:
        hidden = [name for name in book.sheets if name not in visible and _has_data(_read(book, name))]
        if hidden:
            raise Refusal(
                f"Only hidden sheets hold data: {_listed(hidden)}. Name one in the feed's `sheet` setting.",
                {"sheet": hidden[0]},
            )
    return only or _read(book, next(iter(book.sheets)))


def _named(book: Book, wanted: str, setting: str) -> str:
    for name in book.sheets:
        if name.strip().lower() == wanted.strip().lower():
            return name
    raise BadFile(
        f"The workbook has no sheet {shown(wanted)}, which the feed's `{setting}` setting names. "
        f"Its sheets are: {_listed(book.sheets)}. Rename one, or change the setting."
    )


def _named_sheets(book: Book, patterns: Collection[str]) -> dict[str, str]:
    """By the suffix of their table. No sheet's name can hold a star, and a star finds no hidden sheet."""
    names = {_named(book, each, "sheets") for each in patterns if "*" not in each}
    chosen: dict[str, str] = {}
    for name, is_visible in book.sheets.items():
        if name in names or (
            is_visible and any(fnmatchcase(name.lower(), each.lower()) for each in patterns)
        ):
            suffix = column_name(name) or "sheet"
            if chosen.setdefault(suffix, name) != name:
                raise BadFile(
                    f"The sheets {_listed([chosen[suffix], name])} would load to the same table. Rename one."
                )
    if not chosen:
        raise BadFile(
            f"No sheet matches the feed's `sheets` setting. The workbook's are: {_listed(book.sheets)}."
        )
    return chosen


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(shown, list(names)[:20])) + (", ..." if len(names) > 20 else "")
