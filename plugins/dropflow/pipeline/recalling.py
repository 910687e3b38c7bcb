"""A table from ledger version 1 has no memory, so its feed learns once from the files in its archive."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from dropflow.feeds import Feed
from dropflow.formats import read_parts
from dropflow.ledger import entries, memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.ledger.memory import ColumnMemory, Spelling, TableMemory
from dropflow.pipeline.content import Content
from dropflow.pipeline.sampling import unchecked
from dropflow.pipeline.watchdog import watched
from dropflow.postgres import Connection
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.settings import FeedSettings
from dropflow.store import bucket_of_store
from dropflow.warehouse.tables import Target, describe

_FILES = 20
_BYTES = 256 * 2**20
# Version 1 read these formats with their own numbers.
_NATIVE_NUMBERS = r"name ~* '\.(json|jsonl|ndjson|xlsx|xlsm|parquet|pq)(\.|$)'"


@dataclass(frozen=True)
class _Archived:
    entry: Entry
    headings: dict[str, str]  # by column
    ends_line: bool | None


def recall_if_needed(connection: Connection, feed: Feed, settings: FeedSettings) -> None:
    def is_needed() -> bool:
        return memory.of_tables(connection, feed.name, "").get("", TableMemory()).columns is None

    if not is_needed():
        return
    files = list(_latest_archived(connection, feed, settings))
    with locked_transaction(connection, feed_scope(feed.name), exclusive=True):
        if not is_needed():
            return
        loaded = "feed = %(feed)s AND state = 'loaded'"
        has_native = entries.select(connection, f"{loaded} AND {_NATIVE_NUMBERS} LIMIT 1", feed=feed.name)
        spellings: list[Spelling] = [{}, None] if has_native else [{}]
        columns = {
            name: ColumnMemory(
                heading=next((file.headings[name] for file in files if name in file.headings), None),
                in_every_file=bool(files) and all(name in file.headings for file in files),
                spellings=spellings,
            )
            for name in describe(connection, Target(feed.name), "", is_ours=True).types
        }
        memory.save_table(connection, feed.name, "", "", TableMemory(True, columns))
        settings_changed_at = _changed_at(feed)
        for file in files:
            is_as_then = file.entry.finished_at and settings_changed_at < file.entry.finished_at
            stated = settings.for_reading() if is_as_then else None
            entries.fill_in(connection, file.entry, file.ends_line, list(file.headings), stated)


def _latest_archived(connection: Connection, feed: Feed, settings: FeedSettings) -> Iterator[_Archived]:
    where = f"feed = %(feed)s AND state = 'loaded' ORDER BY load_id DESC LIMIT {_FILES}"
    room = _BYTES
    for entry in entries.select(connection, where, feed=feed.name):
        file = feed.store.archived(entry.claim_key)
        if file and room > 0:
            room -= file.size
            # A file that today's settings cannot read teaches nothing, and must stop no other.
            with suppress(Exception), file.open() as opened:
                part = next(watched(read_parts(opened.stream, file.name, unchecked(settings)), file.size))
                content = Content(
                    file.name, opened.stream, file.size, feed.store, History(connection, feed.name, "")
                )
                yield _Archived(
                    entry, dict(zip(part.columns, part.headings, strict=True)), content.ends_line()
                )


def _changed_at(feed: Feed) -> datetime:
    if bucket_of_store():  # then tasks do not see the file
        return datetime.now(UTC)
    try:
        return datetime.fromtimestamp(feed.settings_path.stat().st_mtime, UTC)
    except OSError:
        return datetime.fromtimestamp(0, UTC)
