"""Work out from its first lines how a delimited file is written, or say what leaves that open."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from dropflow.errors import BadFile
from dropflow.formats.header import SAMPLE_ROWS, Row, find_header
from dropflow.formats.limits import MAX_ROW_BYTES
from dropflow.formats.raw import shown
from dropflow.settings import NO_SEPARATOR, FeedSettings

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
_ONE_COLUMN = "\x1f"  # the parsers need some separator; text does not hold this control character
_EXCEL_HINT = re.compile(r'"?sep=([\t!#-/:-@\[-`{-~])"?[,;]*(?=[\r\n])', re.IGNORECASE)

# The module's default refuses cells over 128 KiB. The limit is global, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    header_line: int
    spaced: bool = False  # a space follows each separator, and is not part of the cell
    closed: bool = False  # rows end with a separator that the header lacks


def detect_dialect(text: str, settings: FeedSettings, *, named_tsv: bool) -> Dialect:
    """The dialect of a file that starts with `text`."""
    hint = _EXCEL_HINT.match(text)
    first_line = settings.header_row or (2 if hint else 1)
    stated = settings.separator or (hint[1] if hint else None)
    if stated:
        separators = [_ONE_COLUMN if stated == NO_SEPARATOR else stated]
    else:
        separators = [separator for separator in _SEPARATORS if separator in text] or [_ONE_COLUMN]
    samples = {each: list(islice(_rows(text, each, first_line), SAMPLE_ROWS)) for each in separators}
    if not all(samples.values()):
        where = f"at or below line {first_line}, the feed's `header_row`" if settings.header_row else "in it"
        raise BadFile(f"The file has no header: there is nothing {where}. Send it again with column names.")

    tables = {}
    for separator, rows in samples.items():
        index = 0 if settings.header_row else find_header(rows)
        if index is not None and len(rows[index].cells) > 1:
            tables[separator] = rows[index:]
    if not tables:
        return _one_column(samples, settings, is_stated=bool(stated))

    separator = "\t" if named_tsv and "\t" in tables else _best_separator(tables)
    header, *body = tables[separator]
    spaced = separator != " " and all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    closed = all(len(row.cells) == len(header.cells) + 1 and not row.cells[-1].strip() for row in body)
    return Dialect(separator, header.number, spaced and header.filled > 1, closed and bool(body))


def _rows(text: str, separator: str, first_line: int) -> Iterator[Row]:
    """Rows that are not blank. A cell keeps the space before it, which shows a spaced dialect."""
    lines = islice(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""), first_line - 1, None)
    record: list[str] = []
    reader = csv.reader(_noting(lines, record), delimiter=separator, strict=True)
    while True:
        number = first_line + reader.line_num
        record.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:  # not this separator, or a fault that reading will report
            cells = ["".join(record).rstrip("\r\n")]
        if separator != " " and any(cell.startswith(' "') for cell in cells):
            first, *rest = next(csv.reader(record, delimiter=separator, skipinitialspace=True))
            space = " " if cells[1:] and cells[1].startswith(" ") else ""
            cells = [first, *(space + cell for cell in rest)]
        if "".join(cells).strip():
            yield Row(number, cells)


def _noting(lines: Iterator[str], noted: list[str]) -> Iterator[str]:
    for line in lines:
        noted.append(line)
        yield line


def _best_separator(tables: dict[str, list[Row]]) -> str:
    """The separator whose header has as many fields as the rows below it."""
    fit = {}
    for separator, (header, *body) in tables.items():
        agree = [len(row.cells) == len(header.cells) for row in body]
        # An earlier header comes before a better fit, or a ragged table could pass for another's title.
        fit[separator] = (any(agree[:1]), -header.number, sum(agree) / (len(agree) or 1))
    best = [separator for separator in tables if fit[separator] == max(fit.values())]
    if len(best) > 1:
        names = [_SEPARATORS[separator] for separator in best]
        raise BadFile(
            f"Line {tables[best[0]][0].number} and the rows below it split equally well at each "
            f"{' or each '.join(names)}. Say which with the feed's `separator` setting, such as "
            f"`separator: {names[-1]}`."
        )
    return best[0]


def _one_column(samples: dict[str, list[Row]], settings: FeedSettings, *, is_stated: bool) -> Dialect:
    """No separator gave a plain header. That means one column, unless most rows would split."""
    for separator, (first, *body) in samples.items():
        if len(first.cells) > 1:
            raise BadFile(
                f"Line {first.number}, {shown(separator.join(first.cells))}, names only some columns, so it "
                "may be a title or the header. Give the header's line in the feed's `header_row` setting."
            )
        if is_stated:
            return Dialect(separator, first.number)
        split = [row for row in body if len(row.cells) > 1]
        if len(split) * 2 > len(body) and not settings.header_row:
            raise BadFile(
                f"Line {first.number}, {shown(first.cells[0])}, may be a title or the header of a single "
                f"column: it has no {_SEPARATORS[separator]} between names, but line {split[0].number} has "
                f"one. Set `header_row: {split[0].number}` for the feed if that line is the header, or "
                "`separator: none` if the file has one column."
            )
    return Dialect(_ONE_COLUMN, min(rows[0].number for rows in samples.values()))
