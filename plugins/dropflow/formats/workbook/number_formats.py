"""What a cell's number format makes of its number: a date, a time, or digits with leading zeros."""

import operator
import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from dropflow.errors import BadFile
from dropflow.formats.workbook.sheet import cell_place

Kind = Literal["plain", "mask", "date", "datetime", "time", "duration"]

# The formats that a workbook names by number. Those from 27 on, but for 45 to 47, are East Asian or Thai.
BUILT_IN = {
    **dict.fromkeys((*range(14, 18), *range(27, 32), 36, *range(50, 59), *range(71, 75), 81), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 47, 75, 76, 78, 80), "hh:mm:ss"),
    **dict.fromkeys((22, 77), "yyyy-mm-dd hh:mm"),
    **dict.fromkeys((46, 79), "[h]:mm:ss"),
}
WESTERN_BUILT_IN = frozenset((*range(14, 23), 45, 46, 47))

_LITERALS = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm|a/p|e[-+]', re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(\d{1,20})\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
# The format of a postcode, an account or a telephone: 00000, 000-00-0000, (###) ###-####, "INV-"0000.
_MASK = re.compile(r"[A-Za-z]{0,5}-?0{2,}|0[0 ]*0|[(0#][0#() ]*[-/][-0#()/ ]*[0#]")
_MILLISECONDS_A_DAY = 86_400_000


@lru_cache(maxsize=1024)
def kind_of(number_format: str) -> Kind:
    codes = _LITERALS.sub("", number_format[:255]).partition(";")[0].lower()
    if re.search(r"\[[hms]+\]", codes):
        return "duration"
    has_clock = bool(re.search("[hs]", codes))
    if re.search("[dy]", codes) or ("m" in codes and not has_clock):
        return "datetime" if has_clock else "date"
    if has_clock:
        return "time"
    return "mask" if any(mask for _, mask in _sections(number_format)) else "plain"


def formatted(number: float, number_format: str, is_1904: bool, place: tuple[str, int, int]) -> object:
    """The value that the person saw, unrounded. `place` is the sheet, the row and the column."""
    kind = kind_of(number_format)
    if kind in ("plain", "mask"):
        return _masked(number, number_format) if kind == "mask" else number
    try:
        elapsed = timedelta(milliseconds=round(number * _MILLISECONDS_A_DAY))
        if kind == "duration" or (kind == "time" and number < 0):
            return elapsed
        if 0 <= elapsed.days < 1 and not (is_1904 and kind != "time"):
            return (datetime.min + elapsed).time()
        # Excel counts a 29 February 1900, and other programs count days before 1900 as negative.
        if is_1904 or elapsed.days != 60:
            is_early = 0 <= elapsed.days < 60
            moment = (datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30 + is_early)) + elapsed
            return moment.date() if kind == "date" and moment.time() == time() else moment
    except (OverflowError, ValueError):
        pass
    raise BadFile(f"{cell_place(*place)} is formatted as a date, but '{number:.15g}' is none. Correct it.")


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[tuple[re.Match[str] | None, str]]:
    """Each condition with its mask, up to the first section that has no condition."""
    sections = []
    for section in number_format[:255].split(";"):
        mask = re.sub(r'\[[^\]]*\]|[\\"]', "", section)
        is_fraction = re.search(r"(?<!\\)/", re.sub(r'"[^"]*"', "", section))
        is_amount = re.search(r"\[\$[^-]", section) or re.match("[A-Za-z]+0{1,2}$", mask)
        is_mask = _MASK.fullmatch(mask) and not is_fraction and not is_amount
        sections.append((_CONDITION.search(section), mask if is_mask else ""))
        if not sections[-1][0]:
            break
    return sections


def _masked(number: float, number_format: str) -> object:
    for condition, mask in _sections(number_format):
        if condition and not _COMPARISONS[condition[1]](number, int(condition[2])):
            continue
        if not mask or not 0 <= number < 1e15 or number != int(number):
            break
        places = re.findall("[0#]", mask)
        digits = str(int(number)).zfill(len("".join(places).lstrip("#")))
        if len(digits) < len(places):
            break
        extra = len(digits) - len(places)  # they go to the first place, as in Excel
        return re.sub("[0#]", "{}", mask).format(digits[: extra + 1], *digits[extra + 1 :])
    return number
