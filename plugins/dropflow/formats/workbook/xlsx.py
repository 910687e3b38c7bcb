"""The survey of an xlsx sheet: how far it reaches, and which cells need their number format.

To parse the XML in Python would take ten times as long as python-calamine does. So one regular expression
looks over each piece of it, and only a piece with something unusual is gone through cell by cell.
"""

import html
import posixpath
import re
import string
from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats import limits
from dropflow.formats.workbook.number_formats import BUILT_IN, WESTERN_BUILT_IN, formatted, kind_of
from dropflow.formats.workbook.package import Package
from dropflow.formats.workbook.sheet import Survey, cell_place, column_letters, unsaved_formula

_FIRST_PIECE_BYTES = 1 << 14  # it shows how wide the table is
_PIECE_BYTES = 1 << 21
_LEAST_CELL_BYTES = 24  # of a cell that refers to a shared text

_UNUSUAL = (
    r'<c(?:[>/\t\r\n]| [^r]| r[^=]| r=[^"]| r="[^A-Z]| r="[A-Z]+[^A-Z1-9])|:c[\s>]|>\s+<[vf]|<v>\d{16,}<'
    r"|(?:</f>|<f[^>]*/>)(?:</c>|<v ?/>|<v></v>|\s)"
)
# The numbers that python-calamine does not give as the person saw them, by the kind of their format.
_ODD_DAY = r"-[^<]*|\d{1,2}(?:\.\d*)?|\d{7,}[^<]*|[^<]*[eE][^<]*"
_MISREAD = {
    "any": "[^<]+",
    "date": _ODD_DAY,
    "datetime": rf"{_ODD_DAY}|\d+(?:\.0*)?",
    "time": r"[^0<][^<]*|0\.99999[^<]*",
    "duration": r"-?\d{7,}[^<]*|[^<]*[eE][^<]*",
}
_TAG = re.compile(rb"<(?:\w+:)?(c|row)(?=[\s>/])([^<>]*)>")
_ATTRIBUTE = re.compile(rb"""\s([rst])\s*=\s*["']([^"']*)""")
_CHILD = re.compile(rb"<(?:\w+:)?(v|f|is)(?:\s[^<>]*|/)?>([^<]*)")
_REFERENCE = re.compile(rb"\$?([A-Za-z]{1,7})\$?(\d{1,20})")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")


class XlsxSurveyor:
    def __init__(self, package: Package, main_part: str) -> None:
        self._package = package
        related, folder = package.related(main_part), posixpath.dirname(main_part)
        self._paths: dict[str, str] = {}
        self._is_1904 = False
        for _, tag, found in package.elements(main_part):
            if tag == "sheet" and found.get("id") in related:
                self._paths[found["name"]] = related[found["id"]][1]
            elif tag == "workbookPr":
                self._is_1904 |= found.get("date1904") in ("1", "true")
        self._formats: dict[bytes, str] = {}  # by style, where the format changes the value
        self._styles: dict[str, list[str]] = {}  # by a key of _MISREAD
        self._read_styles(posixpath.join(folder, "styles.xml"))
        self._text_sizes = self._read_text_sizes(posixpath.join(folder, "sharedStrings.xml"))

    def __call__(self, name: str) -> Survey:
        survey, path = Survey(name, self._package.limit), self._paths[name]
        most_text = max(self._text_sizes, default=0) * self._package.size(path) // _LEAST_CELL_BYTES
        row = -1
        for piece in self._pieces(path, b"row>"):
            if most_text > survey.text_limit:
                sizes = self._text_sizes
                survey.text_bytes += sum(
                    sum(sizes[at : at + 1]) for at in map(int, _SHARED_TEXT.findall(piece))
                )
            last = self._look_over(piece, survey)
            row = self._go_through(piece, survey, row) if last is None else last
            if survey.rows > limits.MAX_SHEET_ROWS:
                break
        return survey

    def _read_styles(self, path: str) -> None:
        codes, style = {}, 0
        for parent, tag, found in self._package.elements(path):
            if parent == "numFmts":
                codes[int(found.get("numFmtId", 0))] = found.get("formatCode", "")
            elif (parent, tag) == ("cellXfs", "xf"):
                number = int(found.get("numFmtId") or 0)
                code = codes.get(number, BUILT_IN.get(number, ""))
                if (kind := kind_of(code)) != "plain":
                    is_unknown = kind == "mask" or not (number in codes or number in WESTERN_BUILT_IN)
                    self._styles.setdefault("any" if is_unknown else kind, []).append(str(style))
                    self._formats[str(style).encode()] = code
                style += 1

    def _read_text_sizes(self, path: str) -> list[int]:
        """The library copies a shared text into each cell that uses it."""
        sizes: list[int] = []
        for piece in self._pieces(path, b"si>"):
            stated = None if sizes else re.search(rb"""uniqueCount=["'](\d{1,30})""", piece[:2000])
            if stated and int(stated[1]) > max(self._package.size(path), 10**6):
                raise ValueError("it declares more texts than it holds")
            is_plain = piece.count(b"si>") == 2 * (len(texts := piece.split(b"<si>")) - 1)
            sizes += map(len, (texts if is_plain else re.split(rb"<(?:\w+:)?si\b", piece))[1:])
        return sizes

    def _pieces(self, path: str, end_tag: bytes) -> Iterator[bytes]:
        """The part, cut after closing tags."""
        pending, size = b"", _FIRST_PIECE_BYTES
        with self._package.open(path) as stream:
            while more := stream.read(size):
                if b"\0" in more:
                    raise ValueError("its XML is not UTF-8")
                pending, size = pending + more, _PIECE_BYTES
                cut = pending.rfind(end_tag)
                if cut > 0 and not pending.startswith(b"</", pending.rfind(b"<", 0, cut)):
                    cut = pending.rfind(end_tag, 0, cut)
                if cut > 0:
                    yield pending[: cut + len(end_tag)]
                    pending = pending[cut + len(end_tag) :]
                elif len(pending) > 2 * limits.MAX_ROW_BYTES:
                    pending = self._without_empty_rows(pending)
        yield pending

    @staticmethod
    def _without_empty_rows(pending: bytes) -> bytes:
        """A million formatted rows with no cells have no closing tag."""
        pending = re.sub(rb"<row r=[^<>]*/>", b"", pending)
        if len(pending) > limits.MAX_ROW_BYTES:
            raise ValueError(f"a row is longer than the limit of {limits.in_mib(limits.MAX_ROW_BYTES)}")
        return pending

    def _look_over(self, piece: bytes, survey: Survey) -> int | None:
        """The piece's last row; or None, and nothing is noted, if it must be gone through."""
        last = _REFERENCE.match(piece, piece.rfind(b'<c r="') + len(b'<c r="'))
        if not last or not survey.columns or b"0" in self._formats or b'<c r="' not in piece:
            return None
        further_right = _beyond(column_letters(survey.columns - 1), string.ascii_uppercase)
        further_down = _beyond(last[2].decode(), string.digits)
        unusual = rf'{_UNUSUAL}|<c r="(?:{further_right}|[A-Z]+(?:{further_down}))[^>]*[^/>]>'  # not empty
        misread = [
            rf' s="({"|".join(styles)})"(?: t="n")?>(?:<f[^<]*(?:</f>)?)?<v>({_MISREAD[kind]})</v>'
            for kind, styles in self._styles.items()
        ]
        text = pa.array([piece], pa.binary())
        if _has(text, "|".join([unusual, *misread])):
            if not misread or _has(text, unusual):
                return None
            for pattern in misread:
                for found in re.finditer(pattern.encode(), piece):
                    tag = piece[piece.rfind(b"<", 0, found.start()) : found.start()]
                    if (at := _REFERENCE.match(tag, len(b'<c r="'))) and (
                        b" t=" not in tag or b't="n"' in tag
                    ):
                        self._set_number(survey, int(at[2]) - 1, _column(at[1]), found[1], found[2])
        survey.rows = max(survey.rows, int(last[2]))
        survey.cells += len(piece) // (2 * _LEAST_CELL_BYTES)  # an estimate, as counting takes long
        return int(last[2]) - 1

    def _go_through(self, piece: bytes, survey: Survey, row: int) -> int:
        parts, column = iter(_TAG.split(piece)[1:]), -1
        for tag, written, content in zip(parts, parts, parts, strict=True):
            attributes = dict(_ATTRIBUTE.findall(written))
            if tag == b"row":
                row, column = int(attributes.get(b"r", row + 2)) - 1, -1
                continue
            at = _REFERENCE.fullmatch(attributes[b"r"]) if b"r" in attributes else None
            if b"r" in attributes and (not at or not int(at[2])):
                raise ValueError(f"{attributes[b'r'][:20].decode()} is no cell")
            row, column = (int(at[2]) - 1, _column(at[1])) if at else (row, column + 1)
            if written.endswith(b"/") or not (children := dict(_CHILD.findall(content))):
                continue
            kind, value = attributes.get(b"t", b"n"), children.get(b"v", b"").strip()
            if b"f" in children and not value and kind not in (b"str", b"inlineStr"):
                formula = "=" + html.unescape(children[b"f"].decode(errors="replace"))
                raise unsaved_formula(cell_place(survey.name, row, column), formula)
            if value or kind != b"n" or b"is" in children:
                survey.add_cell(row, column)
            if value and kind == b"n":
                if (style := attributes.get(b"s") or b"0") in self._formats:
                    self._set_number(survey, row, column, style, value)
                elif len(value) > 15 and value.isdigit():  # a float would change a long identifier
                    survey.set_value(row, column, value.decode())
        return row

    def _set_number(self, survey: Survey, row: int, column: int, style: bytes, written: bytes) -> None:
        try:
            number = float(written)
        except ValueError:  # some programs leave out the type of a text
            return
        place = (survey.name, row, column)
        survey.set_value(row, column, formatted(number, self._formats[style], self._is_1904, place))


def _has(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def _beyond(last: str, alphabet: str) -> str:
    """A regular expression for the column letters, or the row numbers, that come after `last`."""
    any_char = f"[{alphabet[0]}-{alphabet[-1]}]"
    same_length = [
        f"{last[:at]}[{chr(ord(char) + 1)}-{alphabet[-1]}]{any_char}{{{len(last) - at - 1}}}"
        for at, char in enumerate(last)
        if char != alphabet[-1]
    ]
    return "|".join([f"{any_char}{{{len(last) + 1}}}", *same_length])


@lru_cache(maxsize=4096)
def _column(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("A") + 1
    return number - 1
