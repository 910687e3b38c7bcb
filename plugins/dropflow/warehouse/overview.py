"""Questions that people ask of the ledger. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from psycopg import sql

from dropflow.postgres.connection import Connection
from dropflow.warehouse.ledger import State
from dropflow.warehouse.tables import describe, table_of

PAGE_ENTRIES = 50
SAMPLE_ROWS = 20
_SAMPLE_CELL_CHARACTERS = 200


@dataclass(frozen=True)
class Record:
    """A ledger entry. docs/feeds.md describes the columns."""

    load_id: int
    feed: str
    name: str
    state: State
    mode: str
    rows: int
    bytes: int
    sha256: str | None
    reason: str | None
    claim_key: str
    duplicate_of: int | None
    superseded_by: int | None
    arrived_at: datetime
    finished_at: datetime
    retried_at: datetime | None
    dag_id: str | None
    run_id: str | None
    map_index: int | None


@dataclass(frozen=True)
class Page:
    """Entries, newest first, and the `before` that gives the next page if there is one."""

    records: list[Record]
    older: int | None


@dataclass(frozen=True)
class Sample:
    columns: list[str]
    rows: list[tuple[str | None, ...]]


_RECORDS = f"SELECT {', '.join(field.name for field in fields(Record))} FROM dropflow.files"


def files_by_state(connection: Connection) -> defaultdict[str, Counter[str]]:
    """For each feed, how many entries it has in each state."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    query = "SELECT feed, state, count(*) FROM dropflow.files GROUP BY feed, state"
    for feed, state, files in connection.execute(query):
        counts[feed][state] = files
    return counts


def rows_over_time(connection: Connection, step: timedelta, steps: int) -> defaultdict[str, list[int]]:
    """For each feed, the rows loaded in each of the last `steps` periods, oldest first."""
    series: defaultdict[str, list[int]] = defaultdict(lambda: [0] * steps)
    query = """
        SELECT feed, floor(date_part('epoch', now() - finished_at) / %s)::int AS age, sum(rows)
        FROM dropflow.files WHERE state = 'loaded' AND finished_at > now() - %s AND finished_at <= now()
        GROUP BY feed, age
    """
    for feed, age, rows in connection.execute(query, (step.total_seconds(), step * steps)):
        series[feed][-1 - age] = int(rows)
    return series


def search(
    connection: Connection,
    feeds: Sequence[str],
    *,
    text: str = "",
    state: str = "",
    before: int | None = None,
) -> Page:
    """These feeds' entries whose name or reason holds `text`. Paged by id, so a deep page costs no more."""
    conditions = ["feed = ANY (%(feeds)s)"]
    if text:
        conditions.append("strpos(lower(concat_ws(E'\\n', name, reason)), lower(%(text)s)) > 0")
    if state:
        conditions.append("state = %(state)s")
    if before is not None:
        conditions.append("load_id < %(before)s")
    query = f"{_RECORDS} WHERE {' AND '.join(conditions)} ORDER BY load_id DESC LIMIT {PAGE_ENTRIES + 1}"
    values = {"feeds": list(feeds), "text": text, "state": state, "before": before}
    records = [Record(*row) for row in connection.execute(query, values)]
    shown = records[:PAGE_ENTRIES]
    return Page(shown, shown[-1].load_id if len(records) > PAGE_ENTRIES else None)


def find_record(connection: Connection, load_id: int) -> Record | None:
    row = connection.execute(f"{_RECORDS} WHERE load_id = %s", (load_id,)).fetchone()
    return Record(*row) if row else None


def first_rows(connection: Connection, record: Record) -> Sample:
    """Those of the file's first rows that are still in its table, as text, with long cells cut."""
    columns = list(describe(connection, record.feed).types)
    if not columns:
        return Sample([], [])
    cell = sql.SQL("CASE WHEN length({0}::text) > {1} THEN left({0}::text, {1}) || '…' ELSE {0}::text END")
    # Sorted afterwards, so that the scan ends at the last wanted row and not at the end of a huge load.
    query = sql.SQL(
        "SELECT _row, {cells} FROM {table} WHERE _load_id = {id} AND _row <= {n} LIMIT {n}"
    ).format(
        cells=sql.SQL(", ").join(
            cell.format(sql.Identifier(name), _SAMPLE_CELL_CHARACTERS) for name in columns
        ),
        table=table_of(record.feed),
        id=record.load_id,
        n=min(SAMPLE_ROWS, record.rows),
    )
    with connection.transaction():
        # Under a small LIMIT the planner would bet on meeting the rows early in the table.
        connection.execute("SET LOCAL enable_seqscan = off")
        rows = sorted(connection.execute(query), key=lambda row: row[0])
    return Sample(columns, [row[1:] for row in rows])
