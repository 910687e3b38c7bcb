"""Work out from its first lines how a delimited file is written, or say what leaves that open."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from dropflow.errors import BadFile
from dropflow.formats.faults import Refusal
from dropflow.formats.layout import SAMPLE_ROWS, Row
from dropflow.formats.layout.cells import is_number, reads_as_headings
from dropflow.formats.limits import MAX_ROW_BYTES
from dropflow.formats.raw import shown
from dropflow.settings import NO_SEPARATOR, FeedSettings
from dropflow.settings.reading import SEPARATOR_NAMES

ONE_COLUMN = "\0"  # the parser needs some separator, and no text that is read holds this one
_SEPARATORS = ",;\t|"
_QUOTES = {None: '"', "double": '"', "single": "'", "none": None}
_EXCEL_HINT = re.compile(r'"?sep=([\t!#-/:-@\[-`{-~])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_ESCAPED_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}

# The module's default refuses cells over 128 KiB. The limit is global, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escapes: bool = False  # a backslash protects the next character
    spaced: bool = False  # spaces follow each separator, and are not part of the cell

    def parse(self, lines: Iterable[str], *, strict: bool = True) -> Any:
        """The standard library's reader for these lines."""
        return csv.reader(
            map(self._with_plain_escapes, lines) if self.escapes else lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.escapes else None,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def _with_plain_escapes(self, line: str) -> str:
        r"""The parser would drop every backslash: `\t` must become a tab, and `\N` must stay."""

        def plain(found: re.Match[str]) -> str:
            char = found[1]
            if char in _ESCAPED_LETTERS:
                return "\\" + _ESCAPED_LETTERS[char]
            return found[0] if char in f"\\\"'\r\n{self.separator}" else "\\" + found[0]

        return re.sub(r"(?s)\\(.)", plain, line) + ("" if line.endswith(("\n", "\r")) else "\n")


def lines_of(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def detect_dialect(start: bytes, settings: FeedSettings, *, named_tsv: bool) -> tuple[Dialect, list[Row]]:
    """The dialect of a file that starts so, and its first rows in that dialect."""
    hint = _EXCEL_HINT.match(start[:100].decode(errors="ignore"))
    first_line = settings.header_row or (2 if hint else 1)
    stated = settings.separator or (hint[1] if hint else None)
    plain = Dialect(ONE_COLUMN, _QUOTES[settings.quote], bool(settings.escape))

    def sample(dialect: Dialect) -> list[Row]:
        is_plain = not (dialect.escapes or dialect.spaced or (dialect.quote and ord(dialect.quote) in start))
        return list(islice((_plain_rows if is_plain else _rows)(start, dialect, first_line), SAMPLE_ROWS))

    if stated:
        dialect = plain if stated in (NO_SEPARATOR, plain.quote) else replace(plain, separator=stated)
        rows = sample(dialect)
        if stated == " " and rows and not all(rows[0].cells):  # columns lined up with spaces
            dialect = replace(dialect, spaced=True)
            rows = sample(dialect)
    else:
        samples = {each: sample(replace(plain, separator=each)) for each in _SEPARATORS if ord(each) in start}
        separator = _best_separator(samples, settings, named_tsv)
        dialect = replace(plain, separator=separator)
        rows = samples[separator] if separator in samples else sample(dialect)
    if not rows:
        where = f"at or below line {first_line}, the feed's `header_row`" if settings.header_row else "in it"
        raise BadFile(f"The file has no header: there is nothing {where}. Send it again with column names.")
    return dialect, rows


def _plain_rows(start: bytes, dialect: Dialect, first_line: int) -> Iterator[Row]:
    """As `_rows`, in half the time, where each line is a row."""
    after_gap = False
    for number, line in enumerate(islice(lines_of(start), first_line - 1, None), first_line):
        row = Row(number, line.rstrip("\r\n").split(dialect.separator), after_gap)
        after_gap = not row.filled
        if row.filled:
            yield row


def _rows(start: bytes, dialect: Dialect, first_line: int) -> Iterator[Row]:
    """Rows that are not blank. A cell keeps the space before it, which shows a spaced dialect."""
    record: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(lines_of(start), first_line - 1, None):
            record.append(line)
            yield line

    reader, after_gap = dialect.parse(lines()), False
    spaced_quote = f"{dialect.separator} {dialect.quote}"
    while True:
        number = first_line + reader.line_num
        record.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:  # not this separator, or a fault that reading will report
            cells = record[0].rstrip("\r\n").split(dialect.separator)
            if dialect.quote and record[0].startswith(dialect.quote):
                cells = ["".join(record).rstrip("\r\n")]
        else:
            if spaced_quote in record[0] and any(cell.startswith(spaced_quote[1:]) for cell in cells):
                first, *rest = next(replace(dialect, spaced=True).parse(record, strict=False))
                space = " " if cells[1:] and cells[1].startswith(" ") else ""
                cells = [first, *(space + cell for cell in rest)]
        row = Row(number, cells, after_gap, first_line + reader.line_num - 1)
        after_gap = not row.filled
        if row.filled:
            yield row


def _best_separator(samples: dict[str, list[Row]], settings: FeedSettings, named_tsv: bool) -> str:
    """The separator that splits the most rows into the same number of fields."""
    if len(samples) == 1:
        [(only, rows)] = samples.items()
        if rows and len(rows[0].cells) > 1:
            return only
    fits = {each: fit for each, rows in samples.items() if (fit := _fit(rows, settings))}
    if not fits:
        return next((each for each, rows in samples.items() if not rows), ONE_COLUMN)
    if named_tsv and "\t" in fits:
        return "\t"
    best = [each for each in fits if fits[each] == max(fits.values())]
    if len(best) > 1:
        names = [SEPARATOR_NAMES[each] for each in best]
        raise Refusal(
            f"Line {samples[best[0]][0].number} and the rows below it split equally well at each "
            f"{' or each '.join(names)}. Say which with the feed's `separator` setting, such as "
            f"`separator: {names[-1]}`.",
            {"separator": names[-1]},
        )
    _check_not_one_column(samples[best[0]], best[0], settings)
    return best[0]


def _fit(rows: Sequence[Row], settings: FeedSettings) -> tuple[bool, float, int] | None:
    """Larger is better. None if the separator splits only the odd row, as in a single column of text."""
    widths = [len(row.cells) for row in rows]
    split = [width for width in widths if width > 1]
    if not split or (settings.header_row and widths[0] == 1):
        return None
    first = next(at for at, width in enumerate(widths) if width > 1)
    usual, agreeing = Counter(split).most_common(1)[0]
    table = rows[widths.index(usual) :]
    is_plain_table = agreeing > 1 and agreeing >= 0.8 * len(table) and not _is_prose(table)
    is_most = len(split) * 2 > len(rows) - 1
    if first and not (is_most or is_plain_table or reads_as_headings(rows[first].cells)):
        return None
    # Under a title, the header is split too. Decimal commas split the rows but not their header.
    lacks_header = first > 0 and any(is_number(rows[first].cells[end]) for end in (0, -1))
    is_headed = not lacks_header and (len(split) > 1 or len(rows) == 1)
    return is_headed, (len(split) + agreeing) / len(rows) / 2 + agreeing / len(table), -first


def _is_prose(rows: Sequence[Row]) -> bool:
    return all(cell.startswith(" ") for row in rows for cell in row.cells[1:] if cell)


def _check_not_one_column(rows: Sequence[Row], separator: str, settings: FeedSettings) -> None:
    """`Hart, Zoe` or `1,50` under a line with no separator."""
    first, *body = rows
    split = [row for row in body if len(row.cells) > 1]
    if len(first.cells) > 1 or settings.header_row or reads_as_headings(split[0].cells):
        return
    are_decimals = all(
        len(row.cells) == 2 and row.cells[1].isdigit() and is_number(row.lead) for row in split
    )
    is_sentences = _is_prose(split) and not any(is_number(cell) for row in split for cell in row.cells)
    if are_decimals or is_sentences:
        raise Refusal(
            f"Line {first.number}, {shown(first.cells[0])}, may be a title or the header of a single "
            f"column: it has no {SEPARATOR_NAMES[separator]} between names, but line {split[0].number} has "
            f"one. Set `header_row: {split[0].number}` for the feed if that line is the header, or "
            "`separator: none` if the file has one column.",
            {"separator": NO_SEPARATOR},
        )
