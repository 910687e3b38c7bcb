"""dropflow.files: one entry for each claim, written in the transaction that holds the file's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from psycopg.types.json import Jsonb

from dropflow.errors import DropflowError, Question
from dropflow.ledger import rows
from dropflow.postgres import Connection

State = Literal["loaded", "duplicate", "quarantined", "unloaded"]

IN_EFFECT = "state = 'loaded' AND superseded_by IS NULL"


@dataclass
class Entry:
    """docs/ledger.md describes the columns."""

    load_id: int
    feed: str
    name: str
    claim_key: str
    mode: str
    bytes: int
    arrived_at: datetime
    seen_at: datetime
    began_at: datetime
    state: State = "loaded"
    rows: int = 0
    sha256: str | None = None
    reason: str | None = None
    notes: str | None = None
    questions: list[Question] = field(default_factory=list)
    duplicate_of: int | None = None
    superseded_by: int | None = None
    continues: int | None = None
    bytes_before: int = 0
    rows_before: int = 0
    ends_line: bool | None = None
    overwritten_row: str | None = None
    settings: dict[str, Any] | None = None
    columns: dict[str, list[str]] | None = None
    finished_at: datetime | None = field(default=None, compare=False)
    retried_at: datetime | None = None
    dag_id: str | None = None
    run_id: str | None = None
    map_index: int | None = None

    @property
    def bytes_in_all(self) -> int:
        """With those of the earlier pieces, if its sender resumed."""
        return self.bytes_before + self.bytes

    @property
    def rows_in_all(self) -> int:
        """With those of the loads that it continues."""
        return self.rows_before + self.rows

    @property
    def can_be_accepted(self) -> bool:
        is_held = self.state == "quarantined" and bool(self.questions)
        return (is_held or self.state == "duplicate") and not self.retried_at

    def __str__(self) -> str:
        return f"load {self.load_id} ({self.name})"


def select(connection: Connection, where: str, **values: object) -> list[Entry]:
    return rows.select(connection, Entry, "dropflow.files", where, **values)


def by_id(connection: Connection, load_id: int) -> Entry | None:
    return next(iter(select(connection, "load_id = %(id)s", id=load_id)), None)


def existing(connection: Connection, load_id: int) -> Entry:
    if entry := by_id(connection, load_id):
        return entry
    raise DropflowError(f"There is no load {load_id}. The ids are in column load_id of dropflow.files.")


def by_keys(connection: Connection, keys: Sequence[str]) -> dict[str, Entry]:
    found = select(connection, "claim_key = ANY (%(keys)s)", keys=list(keys))
    return {entry.claim_key: entry for entry in found}


def new_ids(connection: Connection, count: int) -> list[int]:
    query = "SELECT nextval('dropflow.files_load_id_seq') FROM generate_series(1, %s)"
    return [load_id for (load_id,) in connection.execute(query, (count,))]


def record(connection: Connection, entries: Sequence[Entry]) -> None:
    values = [
        {name: value for name, value in vars(each).items() if name != "finished_at"} for each in entries
    ]
    rows.insert(connection, "dropflow.files", values)


def supersede_all(connection: Connection, feed: str, *, by: int) -> None:
    """Note that none of the feed's loads has rows left in its table."""
    query = f"UPDATE dropflow.files SET superseded_by = %(by)s WHERE feed = %(feed)s AND {IN_EFFECT}"
    rows.run(connection, query, feed=feed, by=by)


def supersede(connection: Connection, load_ids: Sequence[int], *, by: int) -> None:
    """A quarantined file among them then needs no retry."""
    query = """
        UPDATE dropflow.files
        SET superseded_by = %(by)s, retried_at = CASE WHEN state = 'quarantined' THEN now() END
        WHERE load_id = ANY (%(ids)s) AND superseded_by IS NULL
    """
    rows.run(connection, query, ids=list(load_ids), by=by)


def mark_completed(connection: Connection, entry: Entry, *, lost_last_row: bool) -> None:
    """The rest of its last line has come, so it no longer counts as a file with no final line end."""
    shorten = ", rows = rows - 1" if lost_last_row else ""
    query = (
        f"UPDATE dropflow.files SET ends_line = NULL, overwritten_row = NULL{shorten} WHERE load_id = %(id)s"
    )
    rows.run(connection, query, id=entry.load_id)


def fill_in(
    connection: Connection,
    entry: Entry,
    ends_line: bool | None,
    columns: list[str],
    settings: dict[str, Any] | None,
) -> None:
    """What ledger version 1 did not note."""
    query = """
        UPDATE dropflow.files SET ends_line = %(ends_line)s, columns = %(columns)s, settings = %(settings)s
        WHERE load_id = %(id)s
    """
    stated = None if settings is None else Jsonb(settings)
    rows.run(
        connection,
        query,
        id=entry.load_id,
        ends_line=ends_line,
        columns=Jsonb({"": columns}),
        settings=stated,
    )


def mark_unloaded(connection: Connection, load_ids: Sequence[int]) -> None:
    query = "UPDATE dropflow.files SET state = 'unloaded' WHERE load_id = ANY (%(ids)s)"
    rows.run(connection, query, ids=list(load_ids))


def mark_retried(connection: Connection, keys: Sequence[str]) -> None:
    query = "UPDATE dropflow.files SET retried_at = now() WHERE claim_key = ANY (%(keys)s)"
    rows.run(connection, query, keys=list(keys))
