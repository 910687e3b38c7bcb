"""A sheet's values as text."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

_SHOWN_DIGITS = 15  # a spreadsheet shows and exports no more; the rest is the noise of binary fractions
_EXACT_INTEGERS = 2**53


def cell_text(value: object, decimal_comma: bool = False) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case bool():
            return str(value).lower()
        case int() | float():
            return _number(value).replace(".", ",") if decimal_comma else _number(value)
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' * (value.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
        case CellError():
            return value.value
    return str(value)


def column_text(values: Sequence[Any], decimal_comma: bool) -> tuple[pa.Array, bool]:
    """What `cell_text` gives for each, with null for an empty cell; and whether some value is a number."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {float}:
        text = _numbers(pa.array(values, pa.float64()))
        return pc.replace_substring(text, ".", ",") if decimal_comma else text, True
    if kinds == {date}:
        return pa.array(values, pa.date32()).cast(pa.string()), False
    if kinds == {datetime}:
        text = pa.array(values, pa.timestamp("us")).cast(pa.string())
        return pc.replace_substring(text, ".000000", ""), False
    if kinds - {str}:
        values = [cell_text(value, decimal_comma) for value in values]
    text = pa.array(values, pa.string())
    return pc.if_else(pc.equal(text, ""), None, text) if "" in values else text, bool(kinds & {int, float})


def _number(value: float) -> str:
    """The whole value, not the rounded one on display."""
    if abs(value) < _EXACT_INTEGERS and value == int(value):
        return str(int(value))
    return f"{Decimal(f'{value:.{_SHOWN_DIGITS}g}'):f}"


def _numbers(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    is_odd = pc.or_(pc.greater(pc.binary_length(text), _SHOWN_DIGITS), pc.equal(text, "-0"))
    is_odd = pc.fill_null(pc.or_(is_odd, pc.match_substring(text, "e")), False)
    if not is_odd.true_count:
        return text
    respelled = pa.array(map(_number, values.filter(is_odd).to_pylist()), pa.string())
    return pc.replace_with_mask(text, is_odd, respelled)
