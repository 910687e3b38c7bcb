"""Suggest column types from the values in one file."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import convert_text
from dropflow.formats.shaping import shaped_parts
from dropflow.formats.values.moments import DATE_FORMATS
from dropflow.settings import FeedSettings

# A type is proposed only for values of this shape, so that 00501, +47123456 and 1E5 stay text.
_SHAPES = {
    "integer": r"^(0|-?[1-9]\d{0,14})$",
    "numeric": r"^-?(0|[1-9]\d{0,14})([.,]\d+)*$",
    "boolean": r"^(?i:true|false|yes|no)$",
    "date": r"^(\d+[-/. ]\w+[-/. ]\d+|[A-Za-z]+ \d+, \d+)$",
    "timestamp": r"^\d+[-/.]\d+[-/.]\d+",
    "json": r"^[\[{]",
}

Reading = tuple[str, str | None]  # a type, and the value of the setting that it needs, if any
_NEEDS = {"numeric": "decimal_mark", "date": "date_format", "timestamp": "date_format"}


def add_types(file: BinaryIO, name: str, settings: FeedSettings, document: dict[str, Any]) -> list[str]:
    """Add the types that fit every value to `document`, which holds `settings`. Returns the doubts."""
    readings = _readings_that_fit(file, name, settings)
    types, doubts = dict(document.get("types", {})), []
    for column, fitting in readings.items():
        type_name = fitting[0][0]
        choices = [choice for each, choice in fitting if each == type_name]
        setting = _NEEDS.get(type_name, "")
        is_open = len(choices) > 1 and (None not in choices or type_name == "numeric")
        if setting == "decimal_mark" and choices == [None, "."]:
            is_open = False
        if is_open or (choices[0] and document.setdefault(setting, choices[0]) != choices[0]):
            options = " or ".join(f'"{choice}"' for choice in choices if choice)
            doubts.append(f"{column} stays text. It could be {type_name}, with {setting}: {options}")
        else:
            types[column] = type_name
    # One decimal mark serves the whole feed, so a comma rules out the columns that have points.
    if document.get("decimal_mark") == "," and not settings.decimal_mark:
        types = {
            column: type_name
            for column, type_name in types.items()
            if type_name != "numeric" or column not in readings or ("numeric", ",") in readings[column]
        }
    if types:
        document["types"] = types
    return doubts


def _readings_that_fit(file: BinaryIO, name: str, settings: FeedSettings) -> dict[str, list[Reading]]:
    """For each undeclared column with values, the ways to read them all, the narrowest type first."""
    choices: dict[str, list[str | None]] = {
        "decimal_mark": [None] if settings.decimal_mark else [None, ".", ","],
        "date_format": [None]
        if settings.date_format
        else [None, *(each for each in DATE_FORMATS if "%Y" in each)],
    }
    every = [(each, choice) for each in _SHAPES for choice in choices.get(_NEEDS.get(each, ""), [None])]
    fitting: dict[str, list[Reading]] = {}
    for table in shaped_parts(file, name, settings):
        for batch in table.batches:
            for column, values in zip(table.columns, batch.columns, strict=True):
                if column not in table.settings.types and values.null_count < len(values):
                    so_far = fitting.get(column, every)
                    fitting[column] = [reading for reading in so_far if _fits(values, reading, settings)]
    return {column: readings for column, readings in fitting.items() if readings}


def _fits(values: pa.Array, reading: Reading, settings: FeedSettings) -> bool:
    type_name, choice = reading
    if not pc.all(pc.match_substring_regex(values, _SHAPES[type_name])).as_py():
        return False
    if choice and type_name == "numeric":
        settings = settings.but(decimal_mark=choice)
    elif choice:
        settings = settings.but(date_format=choice)
    try:
        convert_text(values, type_name, settings)
    except BadFile:
        return False
    return True
