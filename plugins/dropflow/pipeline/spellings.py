"""Reading a text column's stored values as a declared type, each in the way that it was written."""

from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.errors import BadFile
from dropflow.formats import convert_text
from dropflow.ledger.memory import Spelling
from dropflow.settings import FeedSettings

_FORMATS = {
    "integer": ("decimal_mark",),
    "numeric": ("decimal_mark",),
    "date": ("date_format",),
    "timestamp": ("date_format", "timestamp_format", "timezone"),
}
# As Postgres, JSON, Parquet and workbooks write a number.
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


def spelling_of(settings: FeedSettings) -> Spelling:
    """Of the text that a sender writes under these settings."""
    values = {key: getattr(settings, key) for keys in _FORMATS.values() for key in keys}
    return {key: value for key, value in values.items() if value and value != "UTC"}


def respell(values: pa.Array, kind: str, spellings: Sequence[Spelling], settings: FeedSettings) -> pa.Array:
    """The values as canonical text. Raises BadFile for one that is not of the type, or is ambiguous."""
    is_number = kind in ("integer", "numeric")
    written = [settings]
    for spelling in filter(None, spellings):
        then = settings.but(**{key: spelling[key] for key in _FORMATS.get(kind, ()) if key in spelling})
        if then not in written:
            written.append(then)
    readings = [(values, each) for each in written]
    with_a_point = settings.but(decimal_mark=".")
    if is_number and None in spellings:
        is_plain = pc.match_substring_regex(values, _PLAIN_NUMBER)
        if all(spelling is None for spelling in spellings):
            readings = [(pc.if_else(is_plain, None, values), settings)]
        readings.append((pc.if_else(is_plain, values, None), with_a_point))
    if len(readings) == 1:
        return convert_text(values, kind, settings)
    if not is_number:
        return _agreed(values, kind, readings)
    # As numeric first, because 1.759 is no integer, and would otherwise seem to have only one meaning.
    return convert_text(_agreed(values, "numeric", readings), kind, with_a_point)


def _agreed(values: pa.Array, kind: str, readings: Sequence[tuple[pa.Array, FeedSettings]]) -> pa.Array:
    results = [_those_that_fit(some, kind, settings) for some, settings in readings]
    agreed = []
    for value, *found in zip(values.to_pylist(), *results, strict=True):
        meanings = {Decimal(each) if kind == "numeric" else each: each for each in found if each is not None}
        if len(meanings) > 1:
            raise BadFile(
                f"{value!r} could mean {' or '.join(meanings.values())}, because the column holds values "
                "that were written in different ways."
            )
        if not meanings:
            convert_text(pa.array([value]), kind, readings[0][1])  # says why, unless the value is blank
        agreed.append(next(iter(meanings.values()), None))
    return pa.array(agreed, pa.string())


def _those_that_fit(values: pa.Array, kind: str, settings: FeedSettings) -> list[str | None]:
    try:
        return list(convert_text(values, kind, settings).to_pylist())
    except BadFile:
        if len(values) == 1:
            return [None]
    half = len(values) // 2
    return _those_that_fit(values[:half], kind, settings) + _those_that_fit(values[half:], kind, settings)
