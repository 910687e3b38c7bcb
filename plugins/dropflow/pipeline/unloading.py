"""Taking an appended load back out."""

from dropflow.errors import DropflowError
from dropflow.feeds import Feed
from dropflow.ledger import bad_rows, entries, memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.postgres import Connection
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.warehouse.after_load import run_after_load
from dropflow.warehouse.stored_rows import delete_loads
from dropflow.warehouse.tables import Target, describe
from dropflow.warehouse.vacuuming import vacuum, worth_vacuuming


def unload(connection: Connection, entry: Entry) -> tuple[list[int], int]:
    """Delete the rows of the load and of those that continue it. Returns their ids, and how many rows."""
    after_load = Feed(entry.feed).settings().after_load
    with locked_transaction(connection, feed_scope(entry.feed), exclusive=True):
        entry = entries.by_id(connection, entry.load_id) or entry
        if entry.state != "loaded":
            raise DropflowError(f"The file of {entry} has no rows to take out: its state is {entry.state}.")
        if entry.superseded_by:
            raise DropflowError(f"No rows are left of {entry}: load {entry.superseded_by} replaced them.")
        if entry.mode != "append":
            raise DropflowError(
                f"The rows that {entry} replaced are gone, since it was made in {entry.mode} mode. "
                "To go back, drop an earlier file from archive/ again."
            )
        load_ids = History(connection, entry.feed, entry.target).with_those_that_continue_it(entry.load_id)
        target = Target(entry.feed, entry.target)
        suffixes = memory.of_tables(connection, entry.feed, entry.target)
        tables = [describe(connection, target, suffix, is_ours=True) for suffix in suffixes]
        rows = sum(delete_loads(connection, table, load_ids) for table in tables)
        entries.mark_unloaded(connection, load_ids)
        bad_rows.remove(connection, load_ids)
        run_after_load(connection, after_load)
        bloated = worth_vacuuming(connection, tables)
    vacuum(connection, bloated)
    return load_ids, rows
