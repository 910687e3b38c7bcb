"""Write a nested value back as JSON, with each number's digits as they were."""

import json
import math
from decimal import Decimal


class Number(str):
    """A JSON number as it was written. A float would turn 0.10 into 0.1 and round long identifiers."""


def json_text(value: object) -> str:
    match value:
        case Number():
            return str(value)
        case Decimal():
            return f"{value:f}"
        case dict():
            members = (f"{json_text(str(key))}:{json_text(item)}" for key, item in value.items())
            return "{" + ",".join(members) + "}"
        case list():
            return "[" + ",".join(map(json_text, value)) + "]"
        case bytes():
            return json_text(hex_text(value))
        case float() if not math.isfinite(value):
            return json_text(json.dumps(value))
        case _:
            return json.dumps(value, ensure_ascii=False, default=str)


def hex_text(value: bytes) -> str:
    """Bytes as Postgres spells them, so that `column::bytea` gives them back."""
    return "\\x" + value.hex()
