"""A quick way for dates and timestamps whose fields all have their full width, as most do.

The values of a column then lie at equal steps in one buffer, so each digit of all of them moves to its place
in ISO 8601 in one slice. Arrow checks the result. For anything else, moments.py reads each value.
"""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats.values.moments import DIGITS, formats_for
from dropflow.settings import FeedSettings

_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")
_ISO_STARTS = {"Y": 0, "m": 5, "d": 8, "H": 11, "M": 14, "S": 17}
_BLANKS = {"date": b"0000-00-00", "timestamp": b"0000-00-00 00:00:00+00:00"}


class _Plan(NamedTuple):
    width: int
    starts: dict[str, int]  # by strptime code
    marks: dict[int, bytes]  # by position


def convert_fixed(values: pa.Array, kind: str, settings: FeedSettings) -> pa.Array | None:
    """The canonical text, or None if this way cannot give it."""
    filled = values.drop_null() if values.null_count else values
    lengths = pc.min_max(pc.binary_length(filled)).as_py()
    if not lengths["min"] or lengths["min"] != lengths["max"]:
        return None
    width, count = lengths["min"], len(filled)
    fixed = filled.cast(pa.binary(width))
    data = fixed.buffers()[1].slice(fixed.offset * width, count * width).to_pybytes()
    for plan in map(_plan, _formats(kind, settings)):
        if not plan or plan.width != width or (kind == "date" and "H" in plan.starts):
            continue
        has_marks = all(data[at::width] == mark * count for at, mark in plan.marks.items())
        if has_marks and b"0" not in data[plan.starts["Y"] :: width]:
            try:
                text = _converted(data, plan, kind, settings.timezone)
            except pa.ArrowInvalid:  # 30 February, or an hour that a clock change repeats
                return None
            return (
                pc.replace_with_mask(values, values.is_valid(), text) if text and values.null_count else text
            )
    return None


def _formats(kind: str, settings: FeedSettings) -> list[str]:
    """A value must get the first format that fits it, so one that an earlier may shadow is left out."""
    stated = formats_for(kind, settings)
    is_unlike_iso = not any("-" in each for each in stated)
    has_own = kind == "timestamp" and settings.timestamp_format
    return [*(stated[:1] if has_own else stated), *(_ISO_FORMATS if is_unlike_iso else ())]


def _plan(pattern: str) -> _Plan | None:
    starts, marks, width = {}, {}, 0
    for piece in re.findall(r"(?s)%.|.", pattern):
        if piece[1:] in _ISO_STARTS and piece[1] not in starts:
            starts[piece[1]] = width
            width += DIGITS[piece[1]]
        elif piece in "-/.:, T_":
            marks[width] = piece.encode()
            width += 1
        else:
            return None
    return _Plan(width, starts, marks) if starts.keys() >= set("Ymd") else None


def _converted(data: bytes, plan: _Plan, kind: str, zone: str) -> pa.Array | None:
    width, count = len(_BLANKS[kind]), len(data) // plan.width
    iso = bytearray(_BLANKS[kind]) * count
    for code, start in plan.starts.items():
        for digit in range(DIGITS[code] if _ISO_STARTS[code] < width else 0):
            iso[_ISO_STARTS[code] + digit :: width] = data[start + digit :: plan.width]
    text = pa.Array.from_buffers(pa.binary(width), count, [None, pa.py_buffer(iso)])
    text = text.cast(pa.binary()).view(pa.string())
    moments = text.cast(pa.date32() if kind == "date" else pa.timestamp("s", "UTC"))
    if kind == "date" or zone == "UTC":
        return text
    local = moments.view(pa.timestamp("s"))
    # Arrow's table of clock changes may end in 2037, while Python follows the zone's rule for ever.
    years = pc.min_max(pc.year(local)).as_py()
    if years["min"] < 1970 or years["max"] > 2036:
        return None
    in_utc = pc.assume_timezone(local, zone).view(pa.timestamp("s"))
    return pc.binary_join_element_wise(in_utc.cast(pa.string()), "+00:00", "")
