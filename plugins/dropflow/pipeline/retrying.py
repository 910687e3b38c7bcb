"""Sending a file that was put away through the pipeline again. It keeps its place in the order."""

from collections.abc import Sequence

from dropflow.errors import DropflowError, Question
from dropflow.feeds import Feed
from dropflow.files import keys
from dropflow.ledger import claims, entries
from dropflow.ledger.claims import Claim
from dropflow.ledger.entries import Entry
from dropflow.postgres import Connection
from dropflow.store import StoredFile


def retry(connection: Connection, feed: Feed, key: str | None = None) -> int:
    """The quarantined file with this key, or all of the feed's. Returns how many that was."""
    store = feed.store
    files = store.all_quarantined() if key is None else list(filter(None, [store.quarantined(key)]))
    recorded = entries.by_keys(connection, [file.key for file in files])
    sent = 0
    for file in files:
        entry = recorded.get(file.key)
        if entry and entry.superseded_by:  # a later file brought its rows, and was stopped before this move
            store.archive_from_quarantine(file.key)
        else:
            sent += _claim_again(connection, feed, file, entry, accepted=[])
    return sent


def accept(connection: Connection, entry: Entry) -> None:
    """Load a file that is held on a doubt, or a duplicate."""
    if entry.retried_at:
        raise DropflowError(f"The file of {entry} has been tried again since. Accept its newer entry.")
    if not entry.can_be_accepted:
        cure = f" {entry.reason}" if entry.state == "quarantined" else ""
        raise DropflowError(f"The file of {entry} is not held on a doubt: it is {entry.state}.{cure}")
    feed = Feed(entry.feed)
    is_duplicate = entry.state == "duplicate"
    file = (feed.store.archived if is_duplicate else feed.store.quarantined)(entry.claim_key)
    accepted: Sequence[Question] = ["duplicate"] if is_duplicate else entry.questions
    if not file or not _claim_again(connection, feed, file, entry, accepted):
        raise DropflowError(
            f"The file of {entry} is not in {'the archive' if is_duplicate else 'quarantine'}."
        )


def _claim_again(
    connection: Connection, feed: Feed, file: StoredFile, entry: Entry | None, accepted: Sequence[Question]
) -> bool:
    key, store = keys.key_after(file.key), feed.store
    arrived_at = entry.arrived_at if entry else keys.arrived_at(file.key)
    claims.add(connection, [Claim(key, feed.name, file.name, arrived_at, accepted=list(accepted))])
    if not store.claim_again(file, key):
        return False  # the claim is another retry's too, or else is cleared away in time
    entries.mark_retried(connection, [file.key])
    return True
