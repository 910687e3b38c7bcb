"""Taking an appended load back out."""

from dropflow.errors import DropflowError
from dropflow.ledger import entries, memory
from dropflow.ledger.history import History
from dropflow.postgres import Connection
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.warehouse.stored_rows import delete_loads
from dropflow.warehouse.tables import describe, table_name


def unload(connection: Connection, load_id: int) -> tuple[list[int], int]:
    """Delete the rows of the load and of those that continue it. Returns their ids, and how many rows."""
    feed = entries.existing(connection, load_id).feed
    with locked_transaction(connection, feed_scope(feed), exclusive=True):
        entry = entries.existing(connection, load_id)
        if entry.state != "loaded":
            raise DropflowError(f"The file of {entry} has no rows to take out: its state is {entry.state}.")
        if entry.superseded_by:
            raise DropflowError(f"No rows are left of {entry}: load {entry.superseded_by} replaced them.")
        if entry.mode != "append":
            raise DropflowError(
                f"The rows that {entry} replaced are gone, since it was made in {entry.mode} mode. "
                "To go back, drop an earlier file from archive/ again."
            )
        load_ids = History(connection, feed).with_those_that_continue_it(load_id)
        names = [table_name(feed, suffix) for suffix in memory.of_tables(connection, feed)]
        rows = sum(
            delete_loads(connection, describe(connection, name, is_ours=True), load_ids) for name in names
        )
        entries.mark_unloaded(connection, load_ids)
    return load_ids, rows
