"""Whether a feed's files have come in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dropflow.ledger import reports
from dropflow.postgres import Connection
from dropflow.settings import FeedSettings
from dropflow.settings.expectation import last_two_deadlines
from dropflow.settings.name_pattern import columns_of
from dropflow.warehouse.stored_rows import distinct_values
from dropflow.warehouse.tables import Target, describe


@dataclass(frozen=True)
class Lateness:
    """:param missing: under `each`, the values that no file has brought, such as "shop south"."""

    due: datetime
    missing: Sequence[str]

    def __str__(self) -> str:
        of = f" for {', '.join(self.missing)}" if self.missing else ""
        return f"No file came{of} by {self.due:%Y-%m-%d %H:%M %Z}."


def lateness(connection: Connection, feed: str, settings: FeedSettings, now: datetime) -> Lateness | None:
    if not settings.expect:
        return None
    since, due = last_two_deadlines(settings.expect["by"], settings.timezone, now)
    came = reports.arrived_since(connection, feed, since)
    missing = []
    for column, wanted in settings.expect["each"].items():
        found = {value.lower() for value in _values(connection, feed, settings, column, came)}
        missing += [f"{column} {value}" for value in wanted if value.lower() not in found]
    return Lateness(due, missing) if missing or not came else None


def _values(
    connection: Connection, feed: str, settings: FeedSettings, column: str, came: Sequence[tuple[int, str]]
) -> list[str]:
    if (pattern := settings.name_columns) and column in columns_of(pattern):
        from dropflow.formats.file_names import possible_value  # brings Arrow

        return [value for _, name in came if (value := possible_value(name, column, settings))]
    table = describe(connection, Target(feed, settings.table or ""), "", is_ours=True)
    if column not in table.types or not table.has_own_columns:
        return []
    return distinct_values(connection, table, column, [load_id for load_id, _ in came])
