"""Check text against a declared type, and spell it so that Postgres can read it only one way."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats.faults import Cure, Refusal, fault_cap
from dropflow.formats.raw import shown
from dropflow.formats.values.documents import json_value
from dropflow.formats.values.fixed_moments import convert_fixed
from dropflow.formats.values.misfit import Misfit
from dropflow.formats.values.moments import Moments
from dropflow.formats.values.numbers import Numbers
from dropflow.settings import FeedSettings

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(
    ("false", "f", "no", "n", "0"), "false"
)
# Whole columns that match need no Python for each value.
_CANONICAL = {"integer": r"^(0|-?[1-9]\d{0,17})$", "numeric": r"^-?\d{1,100}(\.\d{1,100})?$"}
_NULL_MARKER = re.compile(r"(?i)\\N|#?N/?A|n\.a\.|null|nil|none|nan|<na>|\(null\)|-{1,3}|\.{1,3}|\?|–|—")
_FEW_VALUES = 20  # Python converts these sooner than Arrow sets up
_MAX_REMEMBERED = 20_000


class BadValue(Refusal):
    """A value that is not of its column's type, at `index` in its array. Equal faults share a `kind`."""

    def __init__(self, message: str, index: int = 0, kind: str = "", cure: Cure | None = None) -> None:
        super().__init__(message, cure)
        self.index = index
        self.kind = kind


def convert_text(values: pa.Array, type_name: str, settings: FeedSettings) -> pa.Array:
    """The values as canonical text of that type. Raises BadFile for the first that is not of it."""
    converted, faults = Converter(type_name, settings).convert(values)
    if faults:
        raise faults[0]
    return converted


class Converter:
    """Converts one column, block by block."""

    def __init__(self, type_name: str, settings: FeedSettings) -> None:
        self._type_name = type_name
        self._settings = settings
        self._convert = _converter(type_name, settings)
        self._remembered: dict[str, str | None] = {}

    def convert(self, values: pa.Array) -> tuple[pa.Array, list[BadValue]]:
        """The values as canonical text, and the first faults. A faulty value becomes null."""
        type_name, settings = self._type_name, self._settings
        if settings.null_values:
            markers = pa.array(settings.null_values, pa.string())
            values = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(values), markers), None, values)
        if type_name == "text":
            return values, []
        is_respelled = type_name == "numeric" and settings.decimal_mark == ","
        if type_name in _CANONICAL and not is_respelled:
            matches = pc.match_substring_regex(values, _CANONICAL[type_name])
            if pc.all(matches, min_count=0).as_py():
                return values, []

        has_many_moments = type_name in ("date", "timestamp") and len(values) > _FEW_VALUES
        if has_many_moments and (fixed := convert_fixed(values, type_name, settings)) is not None:
            return fixed, []

        encoded = values.dictionary_encode()
        converted, errors = self._each(encoded.dictionary.to_pylist())
        faults = []
        if errors:
            is_faulty = pc.is_in(encoded.indices, pa.array(errors, pa.int32()))
            for index in pc.indices_nonzero(is_faulty)[: fault_cap(settings)].to_pylist():
                faults.append(
                    self._fault(values[index].as_py(), index, errors[encoded.indices[index].as_py()])
                )
        return pa.array(converted, pa.string()).take(encoded.indices), faults

    def _each(self, distinct: list[str]) -> tuple[list[str | None], dict[int, ValueError]]:
        converted: list[str | None] = [None] * len(distinct)
        errors: dict[int, ValueError] = {}
        remembered = self._remembered
        for position, value in enumerate(distinct):
            if value in remembered:
                converted[position] = remembered[value]
            elif text := value.strip():
                try:
                    converted[position] = self._convert(text)
                except ValueError as error:
                    errors[position] = error
                    if len(errors) == fault_cap(self._settings):
                        break
                else:
                    if len(remembered) < _MAX_REMEMBERED and len(value) < 50:
                        remembered[value] = converted[position]
        return converted, errors

    def _fault(self, value: str, index: int, error: ValueError) -> BadValue:
        said, cure = str(error), error.cure if isinstance(error, Misfit) else None
        if _NULL_MARKER.fullmatch(value.strip()):
            said += ". If it stands for an empty cell, add it to the feed's `null_values`"
            cure = {"null_values": [*self._settings.null_values, value.strip()]}
        return BadValue(f"{shown(value)} {said}.", index, re.sub(r"\d", "", said), cure)


def _converter(type_name: str, settings: FeedSettings) -> Callable[[str], str]:
    match type_name:
        case "integer":
            return Numbers(settings.decimal_mark).integer
        case "numeric":
            return Numbers(settings.decimal_mark).numeric
        case "date":
            return Moments(settings).date
        case "timestamp":
            return Moments(settings).timestamp
    return {"text": str, "boolean": _boolean, "json": json_value}[type_name]  # type: ignore[return-value]


def _boolean(text: str) -> str:
    if text.lower() not in _BOOLEANS:
        raise ValueError(
            f"is not a boolean. Write one of {', '.join(_BOOLEANS)}, or declare the column as text"
        )
    return _BOOLEANS[text.lower()]
