"""One transaction holds a file's rows, the changes they need in the table, and its ledger entry."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, cast

import psycopg
import pyarrow as pa
from psycopg import sql

from dropflow.errors import BadFile
from dropflow.postgres.connection import Connection
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.settings import TYPES, FeedSettings
from dropflow.warehouse import ledger, tables
from dropflow.warehouse.copying import copy_rows, copy_small_files
from dropflow.warehouse.ledger import Drop, Entry
from dropflow.warehouse.merging import merge_rows
from dropflow.warehouse.retyping import ConvertText, retype_columns

# By SQLSTATE class: the errors that the same file would meet every time.
_ADVICE = {
    "22": "Correct the value, or change the column's type.",
    "23": "Correct the file, or lift the constraint from the table.",
    "54": "A table holds at most 1,600 columns, and a row about 8 kB of short cells. Send fewer columns.",
}


class Rows(Protocol):
    @property
    def columns(self) -> list[str]: ...

    @property
    def batches(self) -> Iterator[pa.RecordBatch]: ...


@dataclass(frozen=True)
class SmallFile:
    """A file that has been read whole."""

    drop: Drop
    columns: tuple[str, ...]
    batches: list[pa.RecordBatch]


class Loader:
    """Records what becomes of one feed's files. A file that already has an entry gets that entry back.

    The methods that record call `confirm` last before they commit. If it raises, nothing is recorded.
    """

    def __init__(
        self, connection: Connection, feed: str, settings: FeedSettings, convert: ConvertText
    ) -> None:
        self._connection = connection
        self._feed = feed
        self._settings = settings
        self._convert = convert
        self._target = tables.Target(feed, settings)
        self._shape = tables.describe(connection, feed)

    def load(
        self,
        drop: Drop,
        read: Callable[[FeedSettings], AbstractContextManager[Rows]],
        confirm: Callable[[], None],
    ) -> Entry:
        """Load what `read` yields, unless it is a duplicate. Raises BadFile having changed nothing."""
        # How to read the file and which lock to take both depend on the table's shape, which is certain only
        # under the lock. Upgrading a lock could deadlock, so when the guess was wrong we start again.
        while True:
            settings = self.reading_settings()
            with read(settings) as rows, _blaming_the_file():
                exclusive = self._needs_table_alone(rows.columns)
                with self._transaction([drop], exclusive=exclusive):
                    misjudged_lock = self._needs_table_alone(rows.columns) and not exclusive
                    if misjudged_lock or self.reading_settings() != settings:
                        continue
                    settled = self._settle(drop, confirm)
                    if isinstance(settled, Entry):
                        return settled
                    entry = self._write(drop, rows, load_id=settled)
                    confirm()
                    return self._record(drop, entry)

    def append_together(
        self, files: Sequence[SmallFile], read_with: FeedSettings, confirm: Callable[[], None]
    ) -> dict[str, Entry]:
        """Append the plain cases in one transaction, and return their entries by claim key.

        What is left for `load`: files with an entry, duplicates, and those that change the table.
        Raises BadFile, having changed nothing, if Postgres refuses any one of them.
        """
        with _blaming_the_file(), self._transaction([file.drop for file in files], exclusive=False):
            if self.reading_settings() != read_with:
                return {}
            first_of_content: dict[str | None, SmallFile] = {}
            for file in files:
                first_of_content.setdefault(file.drop.sha256, file)
            plain = [file for file in first_of_content.values() if not self._needs_table_alone(file.columns)]
            ids = ledger.reserve_ids(self._connection, self._feed, [file.drop for file in plain])

            entries = []
            by_columns: dict[tuple[str, ...], dict[int, list[pa.RecordBatch]]] = {}
            for file in plain:
                if load_id := ids.get(file.drop.claim_key):
                    by_columns.setdefault(file.columns, {})[load_id] = file.batches
                    rows = sum(batch.num_rows for batch in file.batches)
                    entries.append((file.drop, Entry(load_id, file.drop.name, "loaded", rows)))
            for columns, batches in by_columns.items():
                copy_small_files(self._connection, tables.table_of(self._feed), columns, batches)
            confirm()
            if entries:
                ledger.record(self._connection, self._feed, "append", entries)
            return {drop.claim_key: entry for drop, entry in entries}

    def quarantine(self, drop: Drop, reason: str, confirm: Callable[[], None]) -> Entry:
        storable = reason.replace("\0", "\\0").encode(errors="backslashreplace").decode()
        with self._transaction([drop], exclusive=False):
            settled = self._settle(drop, confirm)
            if isinstance(settled, Entry):
                return settled
            confirm()
            return self._record(drop, Entry(settled, drop.name, "quarantined", 0, storable))

    def reading_settings(self) -> FeedSettings:
        """A column keeps its type when the settings stop declaring it, so its values are still checked."""
        stored = {name: kind for name, kind in self._shape.types.items() if kind in TYPES and kind != "text"}
        return replace(self._settings, types={**stored, **self._settings.types})

    def _needs_table_alone(self, columns: Sequence[str]) -> bool:
        return self._settings.mode != "append" or not self._shape.suits(self._target, columns)

    @contextmanager
    def _transaction(self, drops: Sequence[Drop], *, exclusive: bool) -> Iterator[None]:
        names = [name for drop in drops for name in (f"claim {drop.claim_key}", f"content {drop.sha256}")]
        with locked_transaction(self._connection, feed_scope(self._feed), *names, exclusive=exclusive):
            self._shape = tables.describe(self._connection, self._feed, known_to_be_ours=self._shape.exists)
            yield

    def _settle(self, drop: Drop, confirm: Callable[[], None]) -> Entry | int:
        """The entry of a file that has one already or is a duplicate. Otherwise, the id for its entry."""
        prospect = ledger.prospect(self._connection, self._feed, self._settings.mode, drop)
        if prospect is None:
            return cast(Entry, ledger.find(self._connection, drop.claim_key))
        # If someone dropped the table, the earlier load's rows went with it.
        if prospect.original_id is None or not self._shape.exists:
            return prospect.load_id
        confirm()
        reason = f"The same content as load {prospect.original_id} ({prospect.original_name})."
        entry = Entry(prospect.load_id, drop.name, "duplicate", 0, reason)
        return self._record(drop, entry, duplicate_of=prospect.original_id)

    def _write(self, drop: Drop, rows: Rows, load_id: int) -> Entry:
        connection, target, shape, mode = self._connection, self._target, self._shape, self._settings.mode
        table = tables.table_of(self._feed)

        if mode == "replace" and shape.exists:
            # Not TRUNCATE, which blocks readers and looks like an empty table to older snapshots.
            # Before retyping, since values on their way out need not fit a new type.
            connection.execute(sql.SQL("DELETE FROM {}").format(table))
        if mode == "replace" or not shape.exists:
            ledger.supersede(connection, self._feed, by=load_id)
        elif mode == "merge":
            ledger.supersede(connection, self._feed, by=load_id, sha256=drop.sha256)

        if not shape.suits(target, rows.columns):
            retype_columns(connection, target, shape, self._convert)
            tables.add_columns(connection, target, shape, rows.columns, load_id)
            tables.index_key(connection, target, shape, load_id)

        if mode == "merge":
            count = merge_rows(connection, target, rows.columns, rows.batches, load_id)
        else:
            count = copy_rows(connection, table, rows.columns, rows.batches, load_id)
        return Entry(load_id, drop.name, "loaded", count)

    def _record(self, drop: Drop, entry: Entry, duplicate_of: int | None = None) -> Entry:
        ledger.record(self._connection, self._feed, self._settings.mode, [(drop, entry)], duplicate_of)
        return entry


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        advice = _ADVICE.get((error.sqlstate or "")[:2])
        if advice is None:
            raise
        # The context names the column; its line counts the rows of one COPY, not the lines of the file.
        context = re.sub(r"^COPY .*?, line \d+[:,]? ?", "", error.diag.context or "")
        facts = (error.diag.message_primary, error.diag.message_detail, context)
        report = "; ".join(fact.rstrip(".")[:300] for fact in facts if fact)
        raise BadFile(f"Postgres refused it: {report}. {advice}") from error
