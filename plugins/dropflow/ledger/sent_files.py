"""dropflow.sent_files, in the main warehouse: who uploaded what on the Drops page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dropflow.ledger import entries, rows
from dropflow.ledger.entries import Entry
from dropflow.ledger.warehouses import Warehouses
from dropflow.postgres import Connection

_SHOWN = 50


@dataclass(frozen=True)
class SentFile:
    feed: str
    name: str
    sha256: str
    sent_at: datetime


def add(connection: Connection, sender: str, file: SentFile) -> None:
    rows.insert(connection, "dropflow.sent_files", [{"sender": sender, **vars(file)}])


def of_sender(
    warehouses: Warehouses, sender: str, feeds: Sequence[str]
) -> list[tuple[SentFile, Entry | None]]:
    """The latest, each with its entry once it has one."""
    where = f"sender = %(sender)s AND feed = ANY (%(feeds)s) ORDER BY sent_at DESC LIMIT {_SHOWN}"
    sent = rows.select(
        warehouses.main, SentFile, "dropflow.sent_files", where, sender=sender, feeds=list(feeds)
    )
    # The first to arrive after the upload, and of that one's retries the last.
    same = """
        feed = %(feed)s AND hashtext(name) = hashtext(%(name)s) AND name = %(name)s AND sha256 = %(sha256)s
        AND arrived_at >= %(sent_at)s ORDER BY seen_at, load_id DESC LIMIT 1
    """
    ledgers = {feed: warehouses.of_feed(feed) for feed in feeds}
    return [(file, next(iter(entries.select(ledgers[file.feed], same, **vars(file))), None)) for file in sent]
