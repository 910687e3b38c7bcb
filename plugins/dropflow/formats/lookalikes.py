"""Text that would pass for a delimited table, but is something else or is written in another way."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from dropflow.errors import BadFile
from dropflow.formats.faults import Refusal
from dropflow.formats.layout import Row
from dropflow.formats.layout.cells import is_figure, is_ruler, reads_as_headings
from dropflow.formats.raw import shown
from dropflow.settings.reading import SEPARATOR_NAMES

_PAGE = re.compile(
    rb"(?i)\s*<(?:!doctype\b|!--|\?xml\b|(?:html|head|body|table|div|meta|script|h1|error)[\s>])"
)
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_HTTP_ERRORS = "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= 400)
_ERROR = re.compile(
    rf"(?i)(?:http\S* )?[45]\d\d\W+(?:{_HTTP_ERRORS})|(?=\w+ |unauthorized|forbidden)(?:{_HTTP_ERRORS})\W*$"
    r"|(?:fatal )?error(?::| \d| code:) ?\S|access denied|traceback \(most|an error (?:has )?occurred"
)
_RARE_SEPARATORS = "~^:!#*=\\`¦§¬þ·\x01\x02\x1c\x1d\x1e\x1f"
_SINGLE = "If the file has one column, set `separator: none`."
_SPACES = re.compile(r" {2,}")


def refuse_other_kinds(start: bytes) -> None:
    first_line = shown(start[:200].decode(errors="ignore").strip().partition("\n")[0])
    if _PAGE.match(start):
        raise BadFile(
            f"The file is an HTML page or XML, not a table: it starts with {first_line}. A download may "
            "have given an error or a login page. Fetch it again, or save the table as CSV."
        )
    if _JSON.match(start):
        raise BadFile(
            f"The file is JSON, not delimited text: it starts with {first_line}. If that is a server's "
            "error, fetch the file again. If it holds the rows, end its name in .json."
        )


def refuse_error_message(row: Row) -> None:
    if _ERROR.match(row.lead):
        raise BadFile(
            f"Line {row.number}, {shown(row.lead)}, looks like an error message, not like a header. "
            f"Fetch the file again. {_SINGLE}"
        )


def check_single_column(rows: Sequence[Row], *, is_stated: bool) -> None:
    """Refuse rows of one cell that are no column. `is_stated` says that the feed has a `separator`."""
    texts = [row.cells[0].strip() for row in rows if not is_ruler(row.cells)]
    if not texts:
        return
    where = f"Line {rows[0].number}, {shown(texts[0])},"
    if all(map(is_figure, texts[1:])) and len(texts) > 1:
        return
    for char in (*SEPARATOR_NAMES.keys() - {" "}, *_RARE_SEPARATORS):
        if not _splits_evenly(texts, char):
            continue
        name = SEPARATOR_NAMES.get(char, char)
        if char in SEPARATOR_NAMES and not is_stated:
            raise BadFile(
                f"{where} and each row below it are in quotes as a whole, as when a spreadsheet opened the "
                f"file with the wrong separator and saved it. Send the original file. {_SINGLE}"
            )
        advice = f"Set `separator: {name!r}` for the feed" if char.isascii() else "Send it with commas"
        raise Refusal(
            f"{where} and the rows below it seem to have the separator {char!r}. {advice}. {_SINGLE}",
            {"separator": name} if char.isascii() else None,
        )
    words = [text.split() for text in texts]
    is_even = all(len(each) == len(words[0]) for each in words)
    if _is_lined_up([row.cells[0] for row in rows if not is_ruler(row.cells)]) or (
        is_even and _are_spaced_fields(words)
    ):
        advice = "Set `separator: space` for the feed" if is_even else "Send it with a separator"
        raise Refusal(
            f"{where} looks like columns of fixed width, or columns with spaces between. {advice}. {_SINGLE}",
            {"separator": "space"} if is_even else None,
        )


def _splits_evenly(texts: Sequence[str], char: str) -> bool:
    """One line of title may stand above."""
    for table in (texts, texts[1:]) if len(texts) > 3 else (texts,):
        count = table[0].strip(char).count(char)
        if (
            count
            and "://" not in table[0]
            and all(text.count(char) == table[0].count(char) for text in table)
        ):
            if table is texts and (len(table) > 1 or count > 1):
                return True
            if count > 1 and reads_as_headings(table[0].split(char)):
                return True
    return False


def _is_lined_up(lines: Sequence[str]) -> bool:
    """Whether a run of spaces within one line has a space at the same place in all the others."""
    for table in (lines, lines[1:], lines[2:]):
        gaps = [gap for line in table[:2] for gap in _SPACES.finditer(line[:1000].rstrip()) if gap.start()]
        if len(table) < (2 if table is lines else 3):
            continue
        for gap in gaps:
            if any(
                all(line[at : at + 1] == " " and line[at:].strip() for line in table)
                for at in range(*gap.span())
            ):
                return True
    return False


def _are_spaced_fields(words: Sequence[Sequence[str]]) -> bool:
    header, *body = words
    if len(header) < 2 or not body:
        return False
    figures = [all(map(is_figure, column)) for column in zip(*body, strict=True)]
    return all(figures) or (len(header) > 2 and any(figures) and (len(body) > 1 or reads_as_headings(header)))


def check_quotes(rows: Sequence[Row]) -> None:
    """Single quotes around every text would stay in the cells."""
    texts = [[cell.strip() for cell in row.cells if cell.strip() and not is_figure(cell)] for row in rows[:5]]
    for sample in (texts[0], [cell for row in texts[1:] for cell in row if cell.upper() != "NULL"]):
        if len(sample) > 1 and all(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in sample):
            raise Refusal(
                f"Cells such as {shown(sample[0])} are in single quotes. Set `quote: single` for the feed, "
                "or `quote: double` if the quotes are part of the text.",
                {"quote": "single"},
            )
