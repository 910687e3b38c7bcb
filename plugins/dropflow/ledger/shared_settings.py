"""dropflow.shared_settings: a copy of each feed's settings file, for workers that share no disk."""

from dataclasses import dataclass

from dropflow.ledger import rows
from dropflow.postgres import Connection


@dataclass(frozen=True)
class Shared:
    """:param text: None if the feed has no settings file.
    :param problem: why the file cannot be read.
    """

    feed: str
    text: str | None = None
    problem: str | None = None


def of_feed(connection: Connection, feed: str) -> Shared | None:
    found = rows.select(connection, Shared, "dropflow.shared_settings", "feed = %(feed)s", feed=feed)
    return next(iter(found), None)


def feed_names(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT feed FROM dropflow.shared_settings")]


def save(connection: Connection, shared: Shared) -> None:
    otherwise = "ON CONFLICT (feed) DO UPDATE SET text = excluded.text, problem = excluded.problem"
    rows.insert(connection, "dropflow.shared_settings", [vars(shared)], otherwise)
