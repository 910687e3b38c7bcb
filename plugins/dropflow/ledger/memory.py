"""dropflow.feeds and dropflow.tables: what a feed has learned."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

from dropflow.errors import Question
from dropflow.ledger import rows
from dropflow.postgres import Connection

# How a text column's values are written: the feed's formats when they loaded, or None for Postgres's own way.
Spelling = Mapping[str, str] | None


@dataclass(frozen=True)
class FeedMemory:
    """`has_settings` and `connection` count in the main warehouse, and the rest in the feed's own.

    :param accepted: the questions that the feed asks no more.
    """

    has_settings: bool = False
    connection: str | None = None
    last_seen_at: datetime | None = None
    accepted: list[Question] = field(default_factory=list)


@dataclass(frozen=True)
class ColumnMemory:
    """:param heading: None if no file is known to have had the column."""

    heading: str | None = None
    in_every_file: bool = False
    spellings: list[Spelling] = field(default_factory=list)


@dataclass(frozen=True)
class TableMemory:
    """That there is one says that the feed made the table.

    :param has_had_rows: until a file with rows has come, the feed has nothing to judge a header by.
    :param columns: None for a table from ledger version 1, until the feed has looked at its archive.
    """

    has_had_rows: bool = False
    columns: Mapping[str, ColumnMemory] | None = field(default_factory=dict)


def of_feed(connection: Connection, feed: str) -> FeedMemory:
    found = rows.select(connection, FeedMemory, "dropflow.feeds", "feed = %(feed)s", feed=feed)
    return found[0] if found else FeedMemory()


def connections(connection: Connection) -> dict[str, str]:
    """By feed, for those that do not use the main warehouse."""
    return dict(
        connection.execute(
            "SELECT feed, connection FROM dropflow.feeds WHERE connection IS NOT NULL"
        ).fetchall()
    )


def note_settings(connection: Connection, feed: str, *, has_settings: bool, name: str | None) -> None:
    otherwise = """
        ON CONFLICT (feed) DO UPDATE
        SET has_settings = excluded.has_settings, connection = excluded.connection
    """
    row = {"feed": feed, "has_settings": has_settings, "connection": name}
    rows.insert(connection, "dropflow.feeds", [row], otherwise)


def note_place(connection: Connection, feed: str, seen_at: datetime) -> None:
    otherwise = (
        "ON CONFLICT (feed) DO UPDATE SET last_seen_at = greatest(feeds.last_seen_at, excluded.last_seen_at)"
    )
    rows.insert(connection, "dropflow.feeds", [{"feed": feed, "last_seen_at": seen_at}], otherwise)


def stop_asking(connection: Connection, feed: str, questions: Sequence[Question]) -> None:
    otherwise = """
        ON CONFLICT (feed) DO UPDATE
        SET accepted = ARRAY (SELECT DISTINCT unnest(feeds.accepted || excluded.accepted))
    """
    rows.insert(connection, "dropflow.feeds", [{"feed": feed, "accepted": list(questions)}], otherwise)


def all_tables(connection: Connection, feed: str) -> list[tuple[str, str]]:
    """The target and suffix of each table that the feed has ever loaded into."""
    query = "SELECT target, suffix FROM dropflow.tables WHERE feed = %(feed)s ORDER BY 1, 2"
    return [(target, suffix) for target, suffix in rows.run(connection, query, feed=feed)]


def forget_tables(connection: Connection, feed: str, target: str) -> None:
    query = "DELETE FROM dropflow.tables WHERE feed = %(feed)s AND target = %(target)s"
    rows.run(connection, query, feed=feed, target=target)


def of_tables(connection: Connection, feed: str, target: str) -> dict[str, TableMemory]:
    """By the suffix of the table's name, which is empty for the feed's own table."""
    query = """
        SELECT suffix, has_had_rows, columns FROM dropflow.tables
        WHERE feed = %(feed)s AND target = %(target)s
    """
    return {
        suffix: TableMemory(
            had_rows, columns and {name: ColumnMemory(**each) for name, each in columns.items()}
        )
        for suffix, had_rows, columns in rows.run(connection, query, feed=feed, target=target)
    }


def save_table(connection: Connection, feed: str, target: str, suffix: str, memory: TableMemory) -> None:
    otherwise = """
        ON CONFLICT (feed, target, suffix) DO UPDATE
        SET has_had_rows = excluded.has_had_rows, columns = excluded.columns
    """
    rows.insert(
        connection,
        "dropflow.tables",
        [{"feed": feed, "target": target, "suffix": suffix, **asdict(memory)}],
        otherwise,
    )
