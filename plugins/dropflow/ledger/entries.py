"""dropflow.files: one entry for each claim, written in the transaction that holds the file's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from psycopg.types.json import Jsonb

from dropflow.errors import Question
from dropflow.files import keys as claim_keys
from dropflow.ledger import rows
from dropflow.postgres import Connection

State = Literal["loaded", "duplicate", "quarantined", "unloaded"]

IN_EFFECT = "state = 'loaded' AND superseded_by IS NULL"
# Spelled so that only their own index fits. The planner cannot know that a feed's loads have nearly all been
# replaced, and with any other index would read them all.
IN_EFFECT_IN_TABLE = f"ARRAY[feed, target] = ARRAY[%(feed)s, %(target)s]::text[] AND {IN_EFFECT}"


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
    set_aside: int = 0
    target: str = ""
    order_value: str | None = None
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

    def as_draft(self, mode: str, target: str) -> "Entry":
        """With only what was known when its file was claimed, and who handled it."""
        facts = (self.load_id, self.feed, self.name, self.claim_key, mode, self.bytes, self.arrived_at)
        task = {
            name: getattr(self, name)
            for name in ("finished_at", "retried_at", "dag_id", "run_id", "map_index")
        }
        return Entry(*facts, self.seen_at, self.seen_at, target=target, **task)

    def __str__(self) -> str:
        return f"load {self.load_id} ({self.name})"


def select(connection: Connection, where: str, **values: object) -> list[Entry]:
    return rows.select(connection, Entry, "dropflow.files", where, **values)


def by_id(connection: Connection, load_id: int) -> Entry | None:
    return next(iter(select(connection, "load_id = %(id)s", id=load_id)), None)


def by_keys(connection: Connection, keys: Sequence[str]) -> dict[str, Entry]:
    found = select(connection, "claim_key = ANY (%(keys)s)", keys=list(keys))
    return {entry.claim_key: entry for entry in found}


def new_ids(connection: Connection, count: int) -> list[int]:
    query = "SELECT nextval('dropflow.files_load_id_seq') FROM generate_series(1, %s)"
    return [load_id for (load_id,) in connection.execute(query, (count,))]


def last_id(connection: Connection) -> int:
    [(load_id,)] = connection.execute("SELECT coalesce(max(load_id), 0) FROM dropflow.files")
    return int(load_id)


def skip_ids_up_to(connection: Connection, load_id: int) -> None:
    sequence = "dropflow.files_load_id_seq"
    query = f"SELECT setval('{sequence}', %s) FROM {sequence} WHERE last_value < %s + (NOT is_called)::int"
    if load_id:
        connection.execute(query, (load_id, load_id))


def record(connection: Connection, entries: Sequence[Entry]) -> None:
    """Postgres's clock gives `finished_at` to those that have none."""
    values = [
        {k: v for k, v in vars(each).items() if v is not None or k != "finished_at"} for each in entries
    ]
    rows.insert(connection, "dropflow.files", values)


def start_again(
    connection: Connection, feed: str, load_ids: Sequence[int], target: str, scratch: str
) -> None:
    """Delete these entries, which a reload writes anew for `scratch`. Quarantined pieces go along."""
    ours = "feed = %(feed)s AND target = %(target)s"
    for statement in (
        # Tells those who follow the changes that the rows are gone.
        f"UPDATE dropflow.files SET superseded_by = load_id WHERE {ours} AND {IN_EFFECT}",
        "DELETE FROM dropflow.files WHERE load_id = ANY (%(ids)s)",
        "DELETE FROM dropflow.deleted_keys WHERE load_id = ANY (%(ids)s)",
        f"UPDATE dropflow.files SET target = %(scratch)s WHERE {ours} AND state = 'quarantined'",
    ):
        rows.run(connection, statement, feed=feed, ids=list(load_ids), target=target, scratch=scratch)


def retarget(connection: Connection, feed: str, old: str, new: str) -> None:
    query = "UPDATE dropflow.files SET target = %(new)s WHERE feed = %(feed)s AND target = %(old)s"
    rows.run(connection, query, feed=feed, old=old, new=new)


def supersede_all(connection: Connection, feed: str, target: str, *, by: int) -> None:
    """Note that none of the feed's loads has rows left in its table."""
    query = f"UPDATE dropflow.files SET superseded_by = %(by)s WHERE {IN_EFFECT_IN_TABLE}"
    rows.run(connection, query, feed=feed, target=target, by=by)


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


def loaded_among(connection: Connection, feed: str, names: dict[str, str]) -> set[str]:
    """Those of these keys, given with their files' names, whose rows came in, at once or after a retry."""
    query = """
        SELECT key FROM unnest(%(keys)s::text[], %(names)s::text[], %(places)s::timestamptz[])
            AS claimed (key, name, place)
        WHERE EXISTS (
            SELECT FROM dropflow.files
            WHERE feed = %(feed)s AND hashtext(name) = hashtext(claimed.name) AND seen_at = claimed.place
              AND (state IN ('loaded', 'duplicate') OR superseded_by IS NOT NULL)
        )
    """
    places = list(map(claim_keys.seen_at, names))
    found = rows.run(
        connection, query, feed=feed, keys=list(names), names=list(names.values()), places=places
    )
    return {key for (key,) in found}


def mark_retried(connection: Connection, keys: Sequence[str]) -> None:
    query = "UPDATE dropflow.files SET retried_at = now() WHERE claim_key = ANY (%(keys)s)"
    rows.run(connection, query, keys=list(keys))
