"""Check text against a declared type, and spell it so that Postgres can read it only one way."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import NoReturn
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats.raw import UNSTORABLE, shown
from dropflow.settings import FeedSettings

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(
    ("false", "f", "no", "n", "0"), "false"
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,6})?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([.,' ’\xa0\u202f])\d{3})(?:\1\d{3})*", re.ASCII)
_ISO_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?", re.ASCII
)

# Whole columns that match need no Python for each value.
_CANONICAL = {"integer": r"^-?\d{1,18}$", "numeric": r"^-?\d{1,100}(\.\d{1,100})?$"}


class BadValue(BadFile):
    """A value that is not of its column's type. `index` is its first place in the array."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def convert_text(values: pa.Array, type_name: str, settings: FeedSettings) -> pa.Array:
    """The values as canonical text of that type. Raises BadFile for the first that is not of it."""
    if type_name == "text":
        return values
    is_respelled = type_name == "numeric" and settings.decimal_mark == ","
    if type_name in _CANONICAL and not is_respelled:
        matches = pc.match_substring_regex(values, _CANONICAL[type_name])
        if pc.all(matches, min_count=0).as_py():
            return values

    convert = _CONVERTERS[type_name]
    encoded = values.dictionary_encode()
    converted = []
    for value in encoded.dictionary.to_pylist():
        try:
            text = value.strip()
            converted.append(convert(text, settings) if text else None)
        except ValueError as error:
            raise BadValue(f"{shown(value)} {error}.", pc.index(values, value).as_py()) from None
    return pa.array(converted, pa.string()).take(encoded.indices)


def _number(text: str, settings: FeedSettings, kind: str) -> str:
    mark = settings.decimal_mark
    plain = text.replace("\N{MINUS SIGN}", "-")
    if mark:  # only once the decimal mark is known can another mark be taken to group thousands
        whole, point, fraction = plain.partition(mark)
        if grouped := _GROUPED.fullmatch(whole):
            whole = whole.replace(grouped[1], "")
        plain = "" if "." in whole else whole + "." * len(point) + fraction
    if not _NUMBER.fullmatch(plain):
        if mark:
            raise ValueError(f"is not {kind} with the decimal mark {mark!r}. Correct it, or `decimal_mark`")
        if re.fullmatch(r"[-+]?\d[\d.,'’\s]*", plain):
            raise ValueError(
                f'is not {kind} as it stands. Set `decimal_mark: ","` or `decimal_mark: "."` for the feed, '
                "and other marks are taken to group thousands"
            )
        raise ValueError(f"is not {kind}. Correct it, leave it empty, or declare the column as text")
    return plain


def _numeric(text: str, settings: FeedSettings) -> str:
    return _within_numeric(_number(text, settings, "a number"))


def _within_numeric(number: str) -> str:
    value = Decimal(number) if _NUMBER.fullmatch(number) else None
    if value is None or value.adjusted() >= 131_072 or int(value.as_tuple().exponent) < -16_383:
        raise ValueError("has more digits than Postgres can hold. Declare the column as text")
    return str(value)


def _integer(text: str, settings: FeedSettings) -> str:
    number = _number(text, settings, "an integer")
    value = Decimal(number)
    if not settings.decimal_mark and re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", number):
        raise ValueError("may have a decimal point or a thousands mark. Set the feed's `decimal_mark`")
    # 1.23457E+15 is what a spreadsheet leaves of a long identifier: the last digits are gone.
    if int(value.as_tuple().exponent) > 0 or value != value.to_integral_value():
        raise ValueError("is not an integer written in full. Correct it, or declare the column as numeric")
    if not -(2**63) <= value < 2**63:
        raise ValueError("is too large for an integer. Declare the column as numeric or text")
    return str(int(value))


def _boolean(text: str, _: FeedSettings) -> str:
    if text.lower() not in _BOOLEANS:
        raise ValueError(
            f"is not a boolean. Write one of {', '.join(_BOOLEANS)}, or declare the column as text"
        )
    return _BOOLEANS[text.lower()]


def _moment(text: str, formats: list[str], kind: str, example: str) -> datetime:
    for pattern in formats:
        try:
            return datetime.strptime(text, pattern)
        except ValueError:
            continue
    # ISO 8601 is always understood: it is how the dates of a workbook or a Parquet file arrive.
    if _ISO_MOMENT.fullmatch(text.upper()):
        try:
            return datetime.fromisoformat(re.sub(r" (?=[-+Z])", "", text.upper()))
        except ValueError as error:
            raise ValueError(f"is not a {kind}: {error}. Correct it") from None
    if formats:
        raise ValueError(f"is not a {kind} in the format {formats[0]!r}. Correct it, or `{kind}_format`")
    raise ValueError(
        f"is not an ISO {kind} (year-month-day), and other forms are never guessed at. "
        f'State the feed\'s format, such as `{kind}_format: "{example}"`'
    )


def _date(text: str, settings: FeedSettings) -> str:
    moment = _moment(text, [settings.date_format] if settings.date_format else [], "date", "%d/%m/%Y")
    if moment.time() != time():
        raise ValueError("has a time of day, which a date would lose. Declare the column as timestamp")
    return moment.date().isoformat()


def _timestamp(text: str, settings: FeedSettings) -> str:
    formats = [settings.timestamp_format] if settings.timestamp_format else []
    if settings.date_format:
        formats += [settings.date_format + clock for clock in (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", "")]
    moment = _moment(text, formats, "timestamp", "%d/%m/%Y %H:%M")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC if settings.timezone == "UTC" else ZoneInfo(settings.timezone))
        if moment.tzinfo is not UTC and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(
                f"happens twice or never in {settings.timezone}, as the clocks change. Add its UTC offset"
            )
    try:
        return moment.astimezone(UTC).isoformat(" ")
    except OverflowError:
        raise ValueError("falls outside the years 1 to 9999 in UTC. Correct it") from None


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"is not JSON, which has no {constant}. Write null, or declare the column as text")


def _json(text: str, _: FeedSettings) -> str:
    try:
        pending = [
            json.loads(
                text,
                parse_int=_within_numeric,
                parse_float=_within_numeric,
                parse_constant=_not_json,
                object_pairs_hook=list,
            )
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON ({error}). Correct it, or declare the column as text") from None
    except RecursionError:
        raise ValueError("is nested too deeply. Declare the column as text") from None
    while pending and "\\u" in text:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending.extend(item)
        elif isinstance(item, str) and UNSTORABLE.search(item):
            raise ValueError("holds \\u0000 or half a surrogate pair, which jsonb refuses. Remove it")
    return text


_CONVERTERS: dict[str, Callable[[str, FeedSettings], str]] = {
    "integer": _integer,
    "numeric": _numeric,
    "boolean": _boolean,
    "date": _date,
    "timestamp": _timestamp,
    "json": _json,
}
