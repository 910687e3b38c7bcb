"""The survey of an xlsb sheet: how far it reaches, and which cells need their number format."""

import posixpath
import struct
from collections.abc import Iterator

from dropflow.formats.workbook.number_formats import BUILT_IN, formatted, kind_of
from dropflow.formats.workbook.package import Package
from dropflow.formats.workbook.sheet import Survey

# Kinds of record, from Microsoft's [MS-XLSB].
_ROW, _SHORT_NUMBER, _NUMBER, _SHARED_TEXT, _FORMULA_NUMBER = 0, 2, 5, 7, 9
_CELLS_WITH_VALUE = frozenset((*range(2, 12), 62))
_CELLS_WITHOUT_COLUMN = range(13, 19)
_TEXT_ITEM, _FORMAT, _STYLE, _PROPERTIES, _SHEET, _CELL_STYLES_START = 19, 44, 47, 153, 156, 617


class XlsbSurveyor:
    def __init__(self, package: Package, main_part: str) -> None:
        self._package = package
        related, folder = package.related(main_part), posixpath.dirname(main_part)
        self._paths: dict[str, str] = {}
        self._is_1904 = False
        for kind, data in self._records(main_part):
            if kind == _PROPERTIES:
                self._is_1904 = bool(data[0] & 1)
            elif kind == _SHEET and data[8:12] != b"\xff" * 4:
                reference, end = _text(data, 8)
                self._paths[_text(data, end)[0]] = related[reference][1]
        self._formats = self._read_formats(posixpath.join(folder, "styles.bin"))
        texts = self._records(posixpath.join(folder, "sharedStrings.bin"))
        self._text_sizes = [len(data) for kind, data in texts if kind == _TEXT_ITEM]

    def __call__(self, name: str) -> Survey:
        survey, row = Survey(name, self._package.limit), 0
        for kind, data in self._records(self._paths[name]):
            if kind == _ROW:
                row = int.from_bytes(data[:4], "little")
            elif kind in _CELLS_WITH_VALUE:
                column, style = struct.unpack_from("<II", data)
                survey.add_cell(row, column)
                code = self._formats.get(style & 0xFFFFFF)
                if kind == _SHARED_TEXT:
                    survey.text_bytes += self._text_sizes[int.from_bytes(data[8:12], "little")]
                elif code and kind in (_SHORT_NUMBER, _NUMBER, _FORMULA_NUMBER):
                    number = (
                        _short_number(data) if kind == _SHORT_NUMBER else struct.unpack_from("<d", data, 8)[0]
                    )
                    survey.set_value(row, column, formatted(number, code, self._is_1904, (name, row, column)))
            elif kind in _CELLS_WITHOUT_COLUMN:  # the library would pass over them
                raise ValueError("its cells are written in a short form. Save it as xlsx")
        return survey

    def _read_formats(self, path: str) -> dict[int, str]:
        """By style, the number formats that change a value."""
        codes = dict(BUILT_IN)
        numbers: list[int] = []
        for kind, data in self._records(path):
            if kind == _FORMAT:
                codes[int.from_bytes(data[:2], "little")] = _text(data, 2)[0]
            elif kind == _CELL_STYLES_START:  # those before are the named styles
                numbers.clear()
            elif kind == _STYLE:
                numbers.append(int.from_bytes(data[2:4], "little"))
        found = {style: codes.get(number, "") for style, number in enumerate(numbers)}
        return {style: code for style, code in found.items() if kind_of(code) != "plain"}

    def _records(self, path: str) -> Iterator[tuple[int, bytes]]:
        data, at = self._package.open(path).read(), 0
        while at < len(data):
            kind, size = data[at], data[at + 1]
            if kind < 0x80 and size < 0x80:
                at += 2
            else:
                kind, at = _varying_integer(data, at, 2)
                size, at = _varying_integer(data, at, 4)
            if at + size > len(data):
                raise ValueError("a record runs past the end of its part")
            yield kind, data[at : at + size]
            at += size


def _varying_integer(data: bytes, at: int, most_bytes: int) -> tuple[int, int]:
    """Seven bits a byte; the eighth says that another follows. Returns the value and the next offset."""
    value = 0
    for count in range(most_bytes):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            break
    return value, at + count + 1


def _text(data: bytes, at: int) -> tuple[str, int]:
    end = at + 4 + 2 * int.from_bytes(data[at : at + 4], "little")
    return data[at + 4 : end].decode("utf-16-le"), end


def _short_number(data: bytes) -> float:
    """Thirty bits of an integer or of a double, and two that say which, and whether it is in hundredths."""
    (bits,) = struct.unpack_from("<i", data, 8)
    number = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return float(number / 100 if bits & 1 else number)
