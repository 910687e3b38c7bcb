"""Retiring a feed. Nothing that it has loaded or been sent is deleted."""

from datetime import UTC, datetime

from dropflow.errors import DropflowError
from dropflow.feeds import Feed, data_dir
from dropflow.files import disk
from dropflow.ledger import claims, memory, sources
from dropflow.ledger.warehouses import Warehouses
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.store import bucket_of_store
from dropflow.warehouse.tables import Target, describe


def remove(warehouses: Warehouses, feed: Feed) -> list[str]:
    """Returns a line for each thing that is kept."""
    connection, places = warehouses.of_feed(feed.name), feed.folder.places
    if feed.has_remote_source():
        raise DropflowError(
            f"Feed {feed.name} has a `source`. Delete config/feeds/{feed.settings_path.name} first, "
            "or take `source` out of it. Nothing was changed."
        )
    left_over = places.archive / f"never-loaded-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    with locked_transaction(connection, feed_scope(feed.name), exclusive=True):
        if claimed := feed.store.all_claimed():
            raise DropflowError(
                f"Feed {feed.name} is loading {len(claimed):,} files. Nothing was changed. "
                "Try again when they are done; `make status` says if they cannot be."
            )
        if places.waiting.exists():
            disk.move(places.waiting, left_over)
        disk.remove_empty_directories(left_over)
        disk.remove_empty_directories(places.processing)
        given_up = [claim.claim_key for claim in claims.of_feed(connection, feed.name)]
        sources.untake(connection, given_up)
        claims.remove(connection, given_up)
        tables = [
            describe(connection, Target(feed.name, named), suffix, is_ours=True)
            for named, suffix in memory.all_tables(connection, feed.name)
        ]
    kept = [f"the table {table}" for table in tables if table.exists] + ["its entries in dropflow.files"]
    folders = {
        left_over: "files that never loaded",
        places.archive: "its archive",
        places.quarantine: "its quarantine",
    }
    for folder, what in folders.items():
        if disk.names_in(folder):
            kept.append(f"{what}, in data/{folder.relative_to(data_dir())}/")
    if bucket_of_store():
        kept.append(f"its files, in {feed.store.where('archive')} and {feed.store.where('quarantine')}")
    if feed.settings_text() is not None:
        kept.append(f"its settings, {feed.settings_path.name}, which apply again if the folder comes back")
    return kept
