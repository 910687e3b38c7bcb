"""Dates and timestamps. strptime reads them, and this guards the places where it would change one."""

import re
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from dropflow.formats.values.misfit import Misfit
from dropflow.settings import FeedSettings
from dropflow.settings.reading import EPOCH_FORMAT

_ISO_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?", re.ASCII
)
_CLOCKS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", "")
_ZONE_NAME = re.compile(r"(?<![A-Za-z])(?:[A-Z]{1,4}T|UTC|MSK|Z)(?![A-Za-z])")
_NOT_ZONES = ("OCT", "SAT", "SEPT")
DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2, "j": 3}
DATE_FORMATS = (
    *(f"%{a}{mark}%{b}{mark}%{year}" for year in "Yy" for mark in "/.-" for a, b in ("dm", "md")),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
    "%B %d, %Y",
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Moments:
    def __init__(self, settings: FeedSettings) -> None:
        self._settings = settings

    def date(self, text: str) -> str:
        moment = self._moment(text, "date")
        if moment.time() != time():
            raise ValueError("has a time of day, which a date would lose. Declare the column as timestamp")
        return moment.date().isoformat()

    def timestamp(self, text: str) -> str:
        moment, zone = self._moment(text, "timestamp"), self._settings.timezone
        try:
            if moment.tzinfo is None:
                moment = moment.replace(tzinfo=UTC if zone == "UTC" else ZoneInfo(zone))
                if moment.tzinfo is not UTC and moment.utcoffset() != moment.replace(fold=1).utcoffset():
                    raise ValueError(
                        f"happens twice or never in {zone}, as the clocks change. Add its UTC offset"
                    )
            return moment.astimezone(UTC).isoformat(" ")
        except OverflowError:
            raise ValueError("falls outside the years 1 to 9999 in UTC. Correct it") from None

    def _moment(self, text: str, kind: str) -> datetime:
        formats = formats_for(kind, self._settings)
        for pattern in formats:
            if moment := self._parsed(text, pattern):
                return moment
        # ISO 8601 is always understood: it is how the dates of a workbook or a Parquet file arrive.
        if _ISO_MOMENT.fullmatch(text.upper()):
            try:
                return datetime.fromisoformat(re.sub(r" (?=[-+Z])", "", re.sub("UTC|GMT", "Z", text.upper())))
            except ValueError as error:
                raise ValueError(f"is not a {kind}: {error}. Correct it") from None
        raise _unreadable(text, kind, formats)

    def _parsed(self, text: str, pattern: str) -> datetime | None:
        if pattern == EPOCH_FORMAT:
            return _from_epoch(text)
        zone = None
        if "%Z" in pattern:  # strptime would take the name and ignore it
            names = [each for each in _ZONE_NAME.finditer(text) if each[0] not in _NOT_ZONES]
            if not names:
                return None
            zone, text = names[-1][0], f"{text[: names[-1].start()]}UTC{text[names[-1].end() :]}"
        if "%b" in pattern:
            text = re.sub(r"(?i)\bsept\b", "Sep", text)
        try:
            moment = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            return None
        if not all(re.search(rf"(?<!\d)\d{{{length}}}(?!\d)", text) for length in _digit_runs(pattern)):
            raise ValueError(
                f"has too few digits for the format {pattern!r}, so it could be more than one date. "
                "A spreadsheet may have dropped a leading zero. Correct it"
            )
        if "%p" in pattern and "%I" not in pattern:
            _check_half_of_day(text, moment, pattern, self._settings)
        if "%I" in pattern and "%p" not in pattern:
            raise ValueError(
                f"could be before or after noon, as {pattern!r} has %I but no %p. Use %H, or add %p"
            )
        if "%y" in pattern or "%x" in pattern:
            moment = self._in_century(moment)
        return self._in_zone(moment, zone) if zone and moment.tzinfo is None else moment

    def _in_century(self, moment: datetime) -> datetime:
        first = self._settings.first_year
        if first is None:
            # Near the present, no other century is likely. 62 may be a birth year or the end of a lease.
            if datetime.now().year + 10 < moment.year:
                raise Misfit(
                    f"has a year of two digits, which could be 19{moment:%y} or 20{moment:%y}. Set the "
                    "feed's `first_year` to the earliest year that it can mean, such as `first_year: 1930`",
                    {"first_year": datetime.now().year - 90},
                )
            return moment
        try:
            return moment.replace(year=first + (moment.year - first) % 100)
        except ValueError:
            raise ValueError("is 29 February of a year that has none. Correct it, or `first_year`") from None

    def _in_zone(self, moment: datetime, name: str) -> datetime:
        if name in ("UTC", "GMT", "UT", "Z"):
            return moment.replace(tzinfo=UTC)
        for fold in (0, 1):
            local = moment.replace(tzinfo=ZoneInfo(self._settings.timezone), fold=fold)
            if local.tzname() == name:
                return local.astimezone(UTC) if moment.time() != time() else local
        raise ValueError(
            f"is in the zone {name}, which is not what {self._settings.timezone} has then. Such names mean "
            "different zones in different countries: set the feed's `timezone` to the sender's"
        )


def formats_for(kind: str, settings: FeedSettings) -> list[str]:
    """The stated formats that apply to a date or a timestamp, in the order in which they are tried."""
    if kind == "date":
        return [settings.date_format] if settings.date_format else []
    formats = [settings.timestamp_format] if settings.timestamp_format else []
    if settings.date_format == EPOCH_FORMAT:
        return [*formats, EPOCH_FORMAT]
    return formats + [settings.date_format + clock for clock in _CLOCKS if settings.date_format]


@lru_cache(maxsize=64)
def _digit_runs(pattern: str) -> tuple[int, ...]:
    """The lengths of fields that touch. Only their full width tells where one ends."""
    runs = re.findall(rf"(?:%[{''.join(DIGITS)}]){{2,}}(?!%f|\d)", pattern)
    return tuple(sum(DIGITS[code] for code in run[1::2]) for run in runs)


def _check_half_of_day(text: str, moment: datetime, pattern: str, settings: FeedSettings) -> None:
    if bool(re.search(r"(?i)(?<![a-z])pm", text)) != (moment.hour >= 12):
        setting = "timestamp_format" if pattern == settings.timestamp_format else "date_format"
        raise Misfit(
            f"has AM or PM, which %H ignores. Write %I in place of %H in the feed's `{setting}`",
            {setting: pattern.replace("%H", "%I")},
        )


def _from_epoch(text: str) -> datetime | None:
    if not re.fullmatch(r"-?\d{1,30}(?:\.\d{1,30})?", text, re.ASCII):
        return None
    if abs(Decimal(text)) >= 10**11:
        raise ValueError("is too large for seconds since 1970. It may count milliseconds: send seconds")
    try:
        return _EPOCH + timedelta(microseconds=int(Decimal(text).scaleb(6)))
    except OverflowError:
        raise ValueError("falls outside the years 1 to 9999. Correct it") from None


def _unreadable(text: str, kind: str, formats: list[str]) -> ValueError:
    if re.fullmatch(r"[1-6]\d{4}(?:[.,]\d+)?", text):
        return ValueError(
            f"is not a {kind}. It may be a spreadsheet's serial number of one: "
            f"format the cells as {kind}s, and save the file again"
        )
    if formats:
        has_names = re.search("%[bB]", formats[0])
        months = " Month names are read in English only, %b short and %B in full." if has_names else ""
        return ValueError(
            f"is not a {kind} in the format {formats[0]!r}.{months} Correct it, or `{kind}_format`"
        )
    example = "%d/%m/%Y" if kind == "date" else "%d/%m/%Y %H:%M"
    if is_epoch := kind == "timestamp" and re.fullmatch(r"\d{9,10}(?:\.\d+)?", text):
        example = EPOCH_FORMAT
    return Misfit(
        f"is not an ISO {kind} (year-month-day), and other forms are never guessed at. "
        f'State the feed\'s format, such as `{kind}_format: "{example}"`',
        {"timestamp_format": EPOCH_FORMAT} if is_epoch else {},
    )
