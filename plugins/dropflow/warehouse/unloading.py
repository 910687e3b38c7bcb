"""Taking one appended load back out."""

from psycopg import sql

from dropflow.errors import DropflowError
from dropflow.postgres.connection import Connection
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.warehouse.tables import describe, table_of


def unload(connection: Connection, load_id: int) -> tuple[str, str, int]:
    """Delete the load's rows, so its file can load anew. Returns feed, file name and rows deleted."""
    found = connection.execute(
        "SELECT feed, name FROM dropflow.files WHERE load_id = %s", (load_id,)
    ).fetchone()
    if found is None:
        raise DropflowError(f"There is no load {load_id}. The ids are in column load_id of dropflow.files.")
    feed, name = found
    with locked_transaction(connection, feed_scope(feed), exclusive=True):
        [(state, mode, superseded_by)] = connection.execute(
            "SELECT state, mode, superseded_by FROM dropflow.files WHERE load_id = %s", (load_id,)
        )
        if state != "loaded":
            raise DropflowError(f"Load {load_id} ({name}) has no rows to take out: its state is {state}.")
        if superseded_by:
            raise DropflowError(
                f"Load {load_id} ({name}) has no rows left: load {superseded_by} replaced them."
            )
        if mode != "append":
            raise DropflowError(
                f"Load {load_id} ({name}) was made in {mode} mode, and the rows it replaced are gone. "
                "To go back, drop an earlier file from archive/ again."
            )
        rows = 0
        if describe(connection, feed).exists:
            delete = sql.SQL("DELETE FROM {} WHERE _load_id = {}").format(table_of(feed), load_id)
            rows = connection.execute(delete).rowcount
        connection.execute("UPDATE dropflow.files SET state = 'unloaded' WHERE load_id = %s", (load_id,))
    return feed, name, rows
