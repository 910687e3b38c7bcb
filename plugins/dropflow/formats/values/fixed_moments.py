"""A quick way for dates and timestamps whose fields all have their full width, as most do.

Arrow moves the digits into ISO order and checks them. For anything else, moments.py reads each value.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dropflow.formats.values.moments import DIGITS, formats_for
from dropflow.settings import FeedSettings

_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")
_FIELDS = "YmdHMS"
_AFTER = ("-", "-", " ", ":", ":", "")  # what follows each field in ISO 8601


def convert_fixed(values: pa.Array, kind: str, settings: FeedSettings) -> pa.Array | None:
    """The canonical text of values that are not null, or None if this way cannot give it."""
    stated = formats_for(kind, settings)
    # Each value must get the first format that fits it. One with other marks than ISO's cannot come first.
    is_unlike_iso = not any("-" in each for each in stated)
    has_own = kind == "timestamp" and settings.timestamp_format
    for pattern in [*(stated[:1] if has_own else stated), *(_ISO_FORMATS if is_unlike_iso else ())]:
        plan = _plan(pattern)
        if not plan or not re.fullmatch(plan[0], values[0].as_py(), re.ASCII):
            continue
        shape, starts = plan
        if (kind == "date" and "H" in starts) or not pc.all(
            pc.match_substring_regex(values, f"^{shape}$")
        ).as_py():
            return None
        try:
            return _converted(values.view(pa.binary()), starts, kind, settings.timezone)
        except pa.ArrowInvalid:  # 30 February, or an hour that a clock change repeats
            return None
    return None


def _plan(pattern: str) -> tuple[str, dict[str, int]] | None:
    """A regular expression for the format, and where each field starts."""
    shape, starts, position = "", {}, 0
    for piece in re.findall(r"(?s)%.|.", pattern):
        if piece[1:] and piece[1] in _FIELDS:
            starts[piece[1]] = position
            position += DIGITS[piece[1]]
            shape += r"[1-9]\d{3}" if piece == "%Y" else r"\d\d"
        elif piece in "-/.:, T_":
            position += 1
            shape += f"[{piece}]"
        else:
            return None
    return (shape, starts) if starts.keys() >= set("Ymd") else None


def _converted(values: pa.Array, starts: dict[str, int], kind: str, zone: str) -> pa.Array | None:
    pieces: list[object] = []
    for code, after in zip(_FIELDS[:3] if kind == "date" else _FIELDS, _AFTER, strict=False):
        start = starts.get(code)
        pieces += [b"00" if start is None else pc.binary_slice(values, start, start + DIGITS[code]), after]
    pieces = [each.encode() if isinstance(each, str) else each for each in pieces[:-1]]
    text = pc.binary_join_element_wise(*pieces, b"").view(pa.string())
    moments = text.cast(pa.date32() if kind == "date" else pa.timestamp("s"))
    if kind == "date":
        return text
    if zone != "UTC":
        # Arrow's table of clock changes may end in 2037, while Python follows the zone's rule for ever.
        years = pc.min_max(pc.year(moments)).as_py()
        if years["min"] < 1970 or years["max"] > 2036:
            return None
        text = pc.assume_timezone(moments, zone).cast(pa.int64()).cast(pa.timestamp("s")).cast(pa.string())
    return pc.binary_join_element_wise(text, "+00:00", "")
