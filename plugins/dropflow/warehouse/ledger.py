"""The ledger, dropflow.files: one entry for each claimed file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from psycopg import Cursor
from psycopg.types.json import Json

from dropflow.postgres.connection import Connection

State = Literal["loaded", "duplicate", "quarantined", "unloaded"]

_IN_EFFECT = "state = 'loaded' AND superseded_by IS NULL"


@dataclass(frozen=True)
class Origin:
    """The Airflow task that handled a file."""

    dag_id: str | None = None
    run_id: str | None = None
    map_index: int | None = None


@dataclass(frozen=True)
class Drop:
    """What is recorded about a claimed file. `sha256` is None if it could not be read."""

    claim_key: str
    name: str
    sha256: str | None
    size: int
    arrived_at: datetime
    origin: Origin


@dataclass(frozen=True)
class Entry:
    load_id: int
    name: str
    state: State
    rows: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class Prospect:
    """The id for a file's entry, and the earlier load, if any, that did what loading this file would do."""

    load_id: int
    original_id: int | None
    original_name: str | None


def find(connection: Connection, claim_key: str) -> Entry | None:
    query = "SELECT load_id, name, state, rows, reason FROM dropflow.files WHERE claim_key = %s"
    row = _search(connection, query, claim_key).fetchone()
    return Entry(*row) if row else None


def prospect(connection: Connection, feed: str, mode: str, drop: Drop) -> Prospect | None:
    """None if the file has its entry already. One query, since for small files round trips are the cost."""
    same_effect, values = f"feed = %s AND sha256 = %s AND {_IN_EFFECT}", [feed, drop.sha256]
    if mode != "append":
        # Any later load may have changed the rows, and so would another mode.
        latest = f"SELECT max(load_id) FROM dropflow.files WHERE feed = %s AND {_IN_EFFECT}"
        same_effect += f" AND mode = %s AND load_id = ({latest})"
        values += [mode, feed]
    query = f"""
        SELECT nextval('dropflow.files_load_id_seq'), load_id, name
        FROM (SELECT) AS one_row LEFT JOIN dropflow.files ON {same_effect}
        WHERE NOT EXISTS (SELECT FROM dropflow.files WHERE claim_key = %s)
    """
    row = _search(connection, query, *values, drop.claim_key).fetchone()
    return Prospect(*row) if row else None


def has_loaded(connection: Connection, feed: str) -> bool:
    query = "SELECT FROM dropflow.files WHERE feed = %s AND state IN ('loaded', 'unloaded') LIMIT 1"
    return bool(_search(connection, query, feed).rowcount)


def supersede(connection: Connection, feed: str, *, by: int, sha256: str | None = None) -> None:
    """Note that the feed's loads, or just the one of this content, have no rows left in the table."""
    query = f"UPDATE dropflow.files SET superseded_by = %s WHERE feed = %s AND {_IN_EFFECT}"
    if sha256:
        _search(connection, f"{query} AND sha256 = %s", by, feed, sha256)
    else:
        _search(connection, query, by, feed)


def reserve_ids(connection: Connection, feed: str, drops: Sequence[Drop]) -> dict[str, int]:
    """Ids by claim key, for those of these appended files that have no entry and repeat no earlier load."""
    query = f"""
        SELECT claim_key, nextval('dropflow.files_load_id_seq')
        FROM unnest(%s::text[], %s::text[]) AS new (claim_key, sha256)
        WHERE (SELECT load_id FROM dropflow.files WHERE claim_key = new.claim_key) IS NULL
          AND (SELECT load_id FROM dropflow.files
               WHERE feed = %s AND sha256 = new.sha256 AND {_IN_EFFECT}) IS NULL
    """
    keys, hashes = [drop.claim_key for drop in drops], [drop.sha256 for drop in drops]
    return dict(_search(connection, query, keys, hashes, feed))


def record(
    connection: Connection,
    feed: str,
    mode: str,
    entries: Sequence[tuple[Drop, Entry]],
    duplicate_of: int | None = None,
) -> None:
    rows = [
        {
            **vars(entry),
            **vars(drop.origin),
            "feed": feed,
            "mode": mode,
            "sha256": drop.sha256,
            "bytes": drop.size,
            "claim_key": drop.claim_key,
            "arrived_at": drop.arrived_at.isoformat(),
            "duplicate_of": duplicate_of,
        }
        for drop, entry in entries
    ]
    columns = ", ".join(rows[0])
    connection.execute(
        f"INSERT INTO dropflow.files ({columns}) "
        f"SELECT {columns} FROM json_populate_recordset(NULL::dropflow.files, %s)",
        (Json(rows),),
    )


def mark_retried(connection: Connection, claim_keys: Sequence[str]) -> None:
    connection.execute(
        "UPDATE dropflow.files SET retried_at = now() WHERE claim_key = ANY (%s) AND state = 'quarantined'",
        (list(claim_keys),),
    )


def loaded_in_run(connection: Connection, feed: str, run_id: str) -> tuple[int, int]:
    [(files, rows)] = connection.execute(
        """
        SELECT count(*), coalesce(sum(rows), 0) FROM dropflow.files
        WHERE feed = %s AND run_id = %s AND state = 'loaded'
        """,
        (feed, run_id),
    )
    return files, int(rows)


def _search(connection: Connection, query: str, *values: object) -> Cursor[tuple[Any, ...]]:
    # A plan prepared while the ledger is small would go on scanning all of it as a batch fills it.
    return connection.execute(query, values, prepare=False)
