"""Merge mode: a file's rows take the place of the rows with the same key."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
from psycopg import sql

from dropflow.errors import BadFile
from dropflow.postgres.connection import Connection
from dropflow.warehouse.copying import copy_rows
from dropflow.warehouse.tables import OWN_COLUMNS, Target, column_list, table_of

_INCOMING = sql.Identifier("pg_temp", "incoming")
_ROWS_TO_NAME = 5


def merge_rows(
    connection: Connection,
    target: Target,
    columns: Sequence[str],
    batches: Iterable[pa.RecordBatch],
    load_id: int,
) -> int:
    """Returns the number of rows in the file. The readers have seen to it that each has a key."""
    parts = {
        "table": table_of(target.feed),
        "incoming": _INCOMING,
        "columns": column_list([*OWN_COLUMNS, *columns]),
        "key": column_list(target.key),
    }

    def run(statement: str) -> None:
        connection.execute(sql.SQL(statement).format(**parts))

    run("CREATE TEMP TABLE {incoming} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA")
    rows = copy_rows(connection, _INCOMING, columns, batches, load_id)
    _refuse_repeated_keys(connection, target.key)
    run("ANALYZE {incoming} ({key})")
    run("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {incoming})")
    run("INSERT INTO {table} ({columns}) SELECT {columns} FROM {incoming}")
    return rows


def _refuse_repeated_keys(connection: Connection, key: Sequence[str]) -> None:
    """Picking one of two rows with the same key would be a guess."""
    fault = connection.execute(
        sql.SQL(
            """
            SELECT (array_agg(_row ORDER BY _row))[:{limit}], {values} FROM {incoming}
            GROUP BY {key} HAVING count(*) > 1 ORDER BY min(_row) LIMIT 1
            """
        ).format(
            limit=_ROWS_TO_NAME,
            values=sql.SQL(", ").join(sql.SQL("left({}::text, 100)").format(sql.Identifier(n)) for n in key),
            incoming=_INCOMING,
            key=column_list(key),
        )
    ).fetchone()
    if fault is None:
        return
    rows, *values = fault
    shown = ", ".join(f"{name} = '{value}'" for name, value in zip(key, values, strict=True))
    raise BadFile(
        f"Data rows {', '.join(map(str, rows[:-1]))} and {rows[-1]} have the same key ({shown}). "
        "Keep one of them, or add a column to `key` in the feed's settings."
    )
