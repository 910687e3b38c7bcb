"""The settings that say how a file is read. docs/feed-settings.md explains each key."""

import codecs
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from dropflow.settings import fields
from dropflow.settings.fields import Columns, Count, Flag, Text, Texts, choice, text, whole_number

TYPES = ("text", "integer", "numeric", "boolean", "date", "timestamp", "json")
NO_SEPARATOR = "none"
EPOCH_FORMAT = "%s"
WHOLE_OBJECT = "."  # as `rows_at`: each outermost object is a row
SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
MAX_HEADER_ROWS = 10


def _types(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("expected an indented `column: type` line for each column")
    names = fields.columns(list(value))
    return dict(zip(names, (fields.one_of(name, TYPES) for name in value.values()), strict=True))


def _moment_format(value: object) -> str:
    pattern, moment = text(value), datetime(2001, 11, 23, tzinfo=UTC)
    if pattern == EPOCH_FORMAT:
        return pattern
    try:
        if datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date():
            return pattern
    except (ValueError, re.error):  # strptime lets a regular expression's error out when a code is repeated
        pass
    raise ValueError('expected strptime codes for the year, month and day, such as "%d/%m/%Y"')


def _timezone(value: object) -> str:
    try:
        return ZoneInfo(text(value)).key
    except (LookupError, OSError, ValueError):
        raise ValueError("expected a zone such as UTC or Europe/Paris") from None


def _encodings(value: object) -> str | tuple[str, ...]:
    names = fields.texts(value)
    try:
        for name in names:
            "a".encode(name)
            codecs.getincrementaldecoder(name)
        return names if len(names) > 1 else names[0]
    except (LookupError, UnicodeError):
        raise ValueError("expected an encoding such as windows-1252, shift_jis or utf-16-le") from None


def _separator(value: object) -> str:
    named = {name: char for char, name in SEPARATOR_NAMES.items()} | {"\\t": "\t", "none": NO_SEPARATOR}
    char = text(value)
    if char.lower() in named:
        return named[char.lower()]
    if len(char) != 1 or not char.isascii() or char.isalnum() or char in '"\r\n\0':
        raise ValueError("expected comma, semicolon, tab, pipe, space, none, or one punctuation character")
    return char


_Types = Annotated[
    Mapping[str, str],
    PlainValidator(_types),
    WithJsonSchema({"type": "object", "additionalProperties": {"enum": list(TYPES)}}),
]
_MomentFormat = Annotated[str, BeforeValidator(_moment_format)]
_Encodings = Annotated[str | tuple[str, ...], BeforeValidator(_encodings)]


class ReadingSettings(BaseModel):
    """How a feed's files are read."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    types: _Types = Field(default_factory=dict, description="A type for each column named. Others are text.")
    required: Columns = Field(default=(), description="Columns that must have a value in every row.")
    date_format: _MomentFormat | None = Field(default=None, description='strptime codes, such as "%d/%m/%Y".')
    timestamp_format: _MomentFormat | None = Field(
        default=None, description='strptime codes, or "%s" for seconds since 1970.'
    )
    first_year: Annotated[int, whole_number(1000, 9900)] | None = Field(
        default=None, description="The first of the hundred years that a two-digit year can mean."
    )
    timezone: Annotated[str, BeforeValidator(_timezone)] = Field(
        default="UTC", description="The zone of timestamps that have no offset."
    )
    decimal_mark: Annotated[Literal[".", ","], choice(".", ",")] | None = Field(
        default=None, description="Once it is set, numbers may have thousands marks and a currency sign."
    )
    null_values: Texts = Field(default=(), description="Texts that stand for an empty cell, such as NA.")
    encoding: _Encodings | None = Field(default=None, description="An encoding, or a list to try in order.")
    separator: Annotated[str, BeforeValidator(_separator)] | None = Field(
        default=None, description="comma, semicolon, tab, pipe, space, none, or one punctuation character."
    )
    quote: Annotated[Literal["double", "single", "none"], choice("double", "single", "none")] | None = Field(
        default=None, description="The quotes around a cell."
    )
    escape: Annotated[Literal["backslash"], choice("backslash")] | None = Field(
        default=None, description="A backslash protects the character after it."
    )
    header_row: Count | None = Field(
        default=None, description="The line or sheet row where the table starts."
    )
    header_rows: Annotated[int, whole_number(0, MAX_HEADER_ROWS)] | None = Field(
        default=None, description="How many rows the header has; 0 for none."
    )
    columns: Texts = Field(default=(), description="The headings of a file that has no header, in order.")
    skip_rows: Texts = Field(
        default=(), description='Leave out rows that match, such as "#*" or "Page * of *".'
    )
    footer_rows: Annotated[int, whole_number(0, 1000)] | None = Field(
        default=None, description="How many rows at the end are left out; 0 if every row is data."
    )
    allow_short_rows: Flag = Field(default=False, description="Fill a row that ends early with NULL.")
    max_bad_rows: Annotated[int, whole_number(0, 100_000)] = Field(
        default=0, description="Set up to this many faulty rows aside, and load the rest."
    )
    sheet: Text | None = Field(default=None, description="The workbook sheet to read.")
    sheets: Texts = Field(default=(), description='Sheets to load, each to a table of its own; "*" for all.')
    rows_at: Text | None = Field(
        default=None, description="The JSON key that holds the rows, such as data.items."
    )

    def but(self, **changes: Any) -> Self:
        """A copy with these values, which are not checked."""
        return self.model_copy(update=changes)

    def stated(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        known = type(self).model_fields
        return {
            key: value
            for key, value in vars(self).items()
            if value != known[key].get_default(call_default_factory=True)
        }

    def check_together(self) -> None:
        """Raises ValueError for keys of a settings file that contradict each other."""
        if self.sheet and self.sheets:
            raise ValueError("`sheet` is for one sheet and `sheets` for several. Keep one of them.")
        if self.columns and self.header_rows:
            raise ValueError("`columns` is for files with no header. Remove it, or `header_rows`.")
        if (self.separator, self.quote) == ("'", "single") or (self.separator == "\\" and self.escape):
            raise ValueError("`separator` cannot be the character that `quote` or `escape` names.")
