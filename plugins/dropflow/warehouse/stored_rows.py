"""Looking at a table's rows, and deleting them, by the loads that brought them."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from dropflow.errors import BadFile
from dropflow.postgres import Connection
from dropflow.warehouse.tables import Table, column_list

SAMPLE_ROWS = 20
_SAMPLE_CELL_CHARACTERS = 200

_CASCADES = """
SELECT conrelid::regclass::text FROM pg_constraint
WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND conrelid <> confrelid
  AND confrelid = %s::regclass
ORDER BY 1
"""


@dataclass(frozen=True)
class Sample:
    columns: list[str]
    rows: list[tuple[str | None, ...]]


# Values are literals throughout, because psycopg would take a % in a table's name for a placeholder.
def of_loads(load_ids: Sequence[int]) -> sql.Composed:
    return sql.SQL("_load_id = ANY ({}::bigint[])").format(list(load_ids))


def is_empty(connection: Connection, table: Table) -> bool:
    query = sql.SQL("SELECT FROM {} LIMIT 1").format(table.identifier)
    return not (table.exists and connection.execute(query).rowcount)


def delete_all(connection: Connection, table: Table) -> None:
    # Not TRUNCATE, which blocks readers and looks like an empty table to older snapshots.
    connection.execute(sql.SQL("DELETE FROM {}").format(table.identifier))


def delete_loads(connection: Connection, table: Table, load_ids: Sequence[int]) -> int:
    statement = sql.SQL("DELETE FROM {} WHERE {}").format(table.identifier, of_loads(load_ids))
    return connection.execute(statement).rowcount if table.has_own_columns else 0


def take_back_row(connection: Connection, table: Table, load_id: int, row: int, former: str | None) -> None:
    """Delete one row of a load, or give it the `former` values, as JSON, that the load overwrote."""
    if not table.exists:
        return
    which = sql.SQL("_load_id = {} AND _row = {}").format(load_id, row)
    if former is None:
        connection.execute(sql.SQL("DELETE FROM {} WHERE {}").format(table.identifier, which))
        return
    query = "SELECT json_object_keys(%s::json)"
    stored = {name for (name,) in connection.execute(query, (former,))}
    columns = column_list(name for name in ("_load_id", "_row", *table.types) if name in stored)
    statement = (
        "UPDATE {0} SET ({1}) = (SELECT {1} FROM json_populate_record(NULL::{0}, {2}::json)) WHERE {3}"
    )
    connection.execute(sql.SQL(statement).format(table.identifier, columns, former, which))


def refuse_cascades(connection: Connection, table: Table, cure: str) -> None:
    """Before rows are deleted only to come back: what refers to them would not come back."""
    if referring := [
        name for (name,) in connection.execute(_CASCADES, (table.identifier.as_string(connection),))
    ]:
        raise BadFile(
            f"Loading it would delete rows of '{table}' and insert them anew, and a foreign key would "
            f"delete or change rows of {', '.join(referring)} with them. {cure}"
        )


def distinct_values(connection: Connection, table: Table, column: str, load_ids: Sequence[int]) -> list[str]:
    query = sql.SQL("SELECT DISTINCT {0}::text FROM {1} WHERE {2} AND {0} IS NOT NULL")
    found = connection.execute(query.format(sql.Identifier(column), table.identifier, of_loads(load_ids)))
    return [value for (value,) in found]


def count_shared(
    connection: Connection, table: Table, columns: Sequence[str], load_id: int, others: Sequence[int]
) -> int:
    """How many of a load's rows the other loads have too, in these columns."""
    rows = sql.SQL("SELECT md5(ROW({})::text) FROM {} WHERE {}")
    sides = (
        rows.format(column_list(columns), table.identifier, of_loads(ids)) for ids in ([load_id], others)
    )
    [(count,)] = connection.execute(
        sql.SQL("SELECT count(*) FROM ({} INTERSECT ALL {}) AS shared").format(*sides)
    )
    return int(count)


def first_rows(connection: Connection, table: Table, load_id: int, *, after_row: int, at_most: int) -> Sample:
    """Those of a load's first rows that are still in the table, as text, with long cells cut."""
    columns = list(table.types)
    if not columns:
        return Sample([], [])
    cell = sql.SQL("CASE WHEN length({0}::text) > {1} THEN left({0}::text, {1}) || '…' ELSE {0}::text END")
    count = min(SAMPLE_ROWS, at_most)
    # Sorted afterwards, so that the scan ends at the last wanted row and not at the end of a huge load.
    query = sql.SQL("SELECT _row, {} FROM {} WHERE _load_id = {} AND _row <= {} LIMIT {}").format(
        sql.SQL(", ").join(cell.format(sql.Identifier(name), _SAMPLE_CELL_CHARACTERS) for name in columns),
        table.identifier,
        load_id,
        after_row + count,
        count,
    )
    with connection.transaction():
        # Under a small LIMIT the planner would bet on meeting the rows early in the table.
        connection.execute("SET LOCAL enable_seqscan = off")
        rows = sorted(connection.execute(query), key=lambda row: row[0])
    return Sample(columns, [row[1:] for row in rows])
