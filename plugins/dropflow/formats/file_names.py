"""The values that a file's name gives under `name_columns`."""

import re
from collections.abc import Mapping
from decimal import Decimal

import pyarrow as pa

from dropflow.errors import BadFile
from dropflow.formats.values import convert_text
from dropflow.settings import FeedSettings
from dropflow.settings.name_pattern import splits

# A number with a fixed text around it, or a date that starts with its year: these sort by their digits.
_SORTS_AS_TEXT = re.compile(r"\D*\d+\D*|\d{4}[\d\W_TWQ]*", re.IGNORECASE)
_DIGITS = 40


def name_values(name: str, settings: FeedSettings, types: Mapping[str, str]) -> dict[str, str]:
    """As canonical text of their types. Where a name splits in several ways, the types may decide."""
    if not settings.name_columns:
        return {}
    said = f"The name {name!r} does not fit the feed's `name_columns`, {settings.name_columns!r}"
    fitting, fault = [], ""
    for split in splits(settings.name_columns, name):
        try:
            fitting.append({each: _typed(each, text, types, settings) for each, text in split.items()})
        except BadFile as error:
            fault = fault or f": {error}"
    if not fitting:
        raise BadFile(f"{said}{fault or '.'} Rename the file, or change the setting.")
    if fitting[1:]:
        readings = " or as ".join(", ".join(map(repr, each.values())) for each in fitting[:2])
        raise BadFile(
            f"{said}, in only one way: it reads as {readings}. Declare a type that tells the parts apart."
        )
    return fitting[0]


def possible_value(name: str, column: str, settings: FeedSettings) -> str | None:
    """None if the name does not fit."""
    try:
        return name_values(name, settings, settings.types)[column]
    except BadFile:
        return None


def sort_key(value: str, column: str, kind: str) -> str:
    """Text whose bytes sort as the values of `order_by` do."""
    if kind in ("integer", "numeric"):
        return f"{Decimal(value) + 10**20:0{_DIGITS}.6f}"
    if kind == "text" and not _SORTS_AS_TEXT.fullmatch(value):
        raise BadFile(
            f"The name's {column}, {value!r}, has no plain order. "
            "Declare its type, and `date_format` for a date."
        )
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_DIGITS), value.lower()) if kind == "text" else value


def _typed(column: str, text: str, types: Mapping[str, str], settings: FeedSettings) -> str:
    try:
        value = convert_text(pa.array([text]), types.get(column, "text"), settings)[0].as_py()
    except BadFile as error:
        raise BadFile(f"as its {column}, {error}") from None
    if value is None:
        raise BadFile(f"its {column} is empty.")
    return str(value)
