"""`expect`: when a feed's files are due."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from dropflow.settings import fields

SCHEMA = {
    "type": "object",
    "properties": {"by": {"type": "string"}, "each": {"type": "object"}},
    "required": ["by"],
    "additionalProperties": False,
}


def parse(value: object) -> dict[str, Any]:
    from croniter import croniter  # slow to import, and few feeds need it

    if not isinstance(value, Mapping) or "by" not in value or not value.keys() <= {"by", "each"}:
        raise ValueError(
            'expected `by`, and perhaps `each`: {by: "0 9 * * 1-5", each: {shop: [north, south]}}'
        )
    by, each = fields.text(value["by"]), value.get("each") or {}
    try:
        croniter(by).get_prev()
    except ValueError:
        raise ValueError('`by` must be a cron line that can happen, such as "0 9 * * 1-5"') from None
    if not isinstance(each, Mapping):
        raise ValueError("`each` must give a column and its values, such as {shop: [north, south]}")
    values = (list(fields.texts(listed)) for listed in each.values())
    return {"by": by, "each": dict(zip(map(str, fields.columns(list(each))), values, strict=True))}


def last_two_deadlines(by: str, timezone: str, now: datetime) -> tuple[datetime, datetime]:
    """The one before the latest that has passed, and the latest."""
    from croniter import croniter

    times = croniter(by, now.astimezone(ZoneInfo(timezone)))
    latest = times.get_prev(datetime)
    return times.get_prev(datetime), latest
