"""Takes claimed files into the warehouse, then puts them away.

The ledger entry always commits before the file moves. So whatever dies in between, the next try finds
the entry under the claim's key and has only the move left to do.
"""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from dropflow import warehouse
from dropflow.errors import BadFile
from dropflow.feeds import Feed
from dropflow.folder import Claim, OpenClaim
from dropflow.readers import Table, convert_text, open_table
from dropflow.settings import FeedSettings
from dropflow.warehouse import Drop, Entry, Origin, ledger
from dropflow.warehouse.loader import Loader

__all__ = ["Origin", "Outcome", "load_batch", "loaded_in_run", "retry"]


@dataclass(frozen=True)
class Outcome:
    """What became of a file. One that is `waiting` changed while it was read, and has no ledger entry."""

    name: str
    state: ledger.State | Literal["waiting"]
    rows: int = 0
    reason: str | None = None
    load_id: int | None = None


class _Withdrawn(Exception):
    """The file is no longer the one that was read."""


def load_batch(feed: Feed, keys: Sequence[str], dsn: str, origin: Origin) -> list[Outcome]:
    """Load the claims with these keys, oldest first. Safe to run again, or twice at once.

    A bad file is quarantined and the batch goes on. Any other error stops it and leaves the rest claimed.
    """
    settings, folder = feed.settings(), feed.folder
    due = set(keys)
    if due and settings.mode != "append":
        # Older claims left by a failed run go first, or they would later undo these.
        newest = max(due)
        due.update(claim.key for claim in folder.claims() if claim.key < newest)
    folder.sync()  # in case the task that claimed them died before it could

    outcomes = []
    with warehouse.connect(dsn) as connection:
        warehouse.migrate(connection)
        loader = Loader(connection, feed.name, settings, convert_text)
        for key in sorted(due):
            claim = folder.find(key)
            entry = (claim and _enter_in_ledger(claim, loader, origin)) or ledger.find(connection, key)
            if entry:
                if claim:
                    _put_away(claim, entry)
                outcomes.append(Outcome(**vars(entry)))
            elif claim:
                outcomes.append(Outcome(claim.name, "waiting", reason="It changed while it was read."))
    return outcomes


def loaded_in_run(dsn: str, feed: Feed, run_id: str) -> tuple[int, int]:
    """How many files and rows a DAG run loaded, over all its tasks and tries."""
    with warehouse.connect(dsn) as connection:
        warehouse.migrate(connection)
        return ledger.loaded_in_run(connection, feed.name, run_id)


def retry(feed: Feed, dsn: str, keys: Sequence[str] | None = None) -> list[str]:
    """Send quarantined files round again and note that in the ledger. Returns their keys."""
    with warehouse.connect(dsn) as connection:
        warehouse.migrate(connection)
        retried = feed.folder.retry(keys)
        ledger.mark_retried(connection, retried)
    return retried


def _enter_in_ledger(claim: Claim, loader: Loader, origin: Origin) -> Entry | None:
    """None if the file went back to wait, or another worker moved it first."""
    drop = Drop(claim.key, claim.name, None, claim.size, claim.arrived_at, origin)
    opened: OpenClaim | None = None

    def confirm() -> None:
        # Released under the claim's lock, so that no second worker can commit a file that waits again.
        if opened.changed() if opened else not claim.path.exists():
            claim.release()
            raise _Withdrawn

    try:
        with ExitStack() as stack:
            try:
                stack.enter_context(claim.attempt())
                opened = stack.enter_context(claim.open())
                file = opened.file
                drop = replace(drop, sha256=hashlib.file_digest(file, "sha256").hexdigest(), size=file.tell())

                def read(settings: FeedSettings) -> AbstractContextManager[Table]:
                    file.seek(0)
                    return open_table(file, claim.name, settings)

                return loader.load(drop, read, confirm)
            except BadFile as error:
                return loader.quarantine(drop, str(error), confirm)
    except _Withdrawn:
        return None
    except FileNotFoundError:
        if claim.path.exists():
            raise
        return None


def _put_away(claim: Claim, entry: Entry) -> None:
    if entry.state == "quarantined":
        claim.quarantine(entry.reason or "")
    else:
        claim.archive()
