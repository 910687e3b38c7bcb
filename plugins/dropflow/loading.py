"""Takes claimed files into the warehouse, then puts them away.

The ledger entry always commits before the file moves. So whatever dies in between, the next try finds
the entry under the claim's key and has only the move left to do.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Literal

from dropflow.errors import BadFile
from dropflow.feeds import Feed
from dropflow.folder import Claim, OpenClaim
from dropflow.formats import Part, convert_text, read_parts
from dropflow.ledger import migrate
from dropflow.postgres import connect
from dropflow.settings import FeedSettings
from dropflow.warehouse import Drop, Entry, Origin, ledger
from dropflow.warehouse.loader import Loader, SmallFile

__all__ = ["Origin", "Outcome", "load_batch", "loaded_in_run", "retry"]

# Each file of a group takes two of Postgres's advisory locks, of which there are some thousands in all.
_GROUP_FILES = 100
_GROUP_BYTES = 16 * 2**20
_SMALL_FILE_BYTES = 256 * 2**10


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


@contextmanager
def open_table(file: BinaryIO, name: str, settings: FeedSettings) -> Iterator[Part]:
    yield next(read_parts(file, name, settings))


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
    with connect(dsn) as connection:
        migrate(connection)
        loader = Loader(connection, feed.name, settings, convert_text)
        for group in _groups(sorted(due)):
            claims = {key: folder.find(key) for key in group}
            appended = {}
            if settings.mode == "append" and len(group) > 1:
                appended = _append_small_files(filter(None, claims.values()), loader, origin)
            for key, claim in claims.items():
                entry = (
                    appended.get(key)
                    or (claim and _enter_in_ledger(claim, loader, origin))
                    or ledger.find(connection, key)
                )
                if entry:
                    if claim:
                        _put_away(claim, entry)
                    outcomes.append(Outcome(**vars(entry)))
                elif claim:
                    outcomes.append(Outcome(claim.name, "waiting", reason="It changed while it was read."))
    return outcomes


def loaded_in_run(dsn: str, feed: Feed, run_id: str) -> tuple[int, int]:
    """How many files and rows a DAG run loaded, over all its tasks and tries."""
    with connect(dsn) as connection:
        migrate(connection)
        return ledger.loaded_in_run(connection, feed.name, run_id)


def retry(feed: Feed, dsn: str, keys: Sequence[str] | None = None) -> list[str]:
    """Send quarantined files round again and note that in the ledger. Returns their keys."""
    with connect(dsn) as connection:
        migrate(connection)
        retried = feed.folder.retry(keys)
        ledger.mark_retried(connection, retried)
    return retried


def _groups(keys: list[str]) -> list[list[str]]:
    """The first file goes alone, since it may have to make the table that the others need."""
    return [keys[:1], *(keys[start : start + _GROUP_FILES] for start in range(1, len(keys), _GROUP_FILES))]


def _append_small_files(claims: Iterable[Claim], loader: Loader, origin: Origin) -> dict[str, Entry]:
    """A shortcut, since a small file's own transaction costs several times its reading.

    It deals with no fault: whatever it leaves out is then loaded alone, which finds the reason.
    """
    settings, files, room = loader.reading_settings(), [], _GROUP_BYTES
    held: list[OpenClaim] = []

    def confirm() -> None:
        if any(opened.changed() for opened in held):
            raise _Withdrawn

    with ExitStack() as stack:
        for claim in claims:
            if claim.size > min(_SMALL_FILE_BYTES, room):
                continue
            with suppress(BadFile, FileNotFoundError), claim.attempt():
                opened = stack.enter_context(claim.open())
                drop = _drop_of(claim, origin, opened)
                with open_table(opened.file, claim.name, settings) as table:
                    batches = list(islice(table.batches, 2))
                # A small file can unpack to a large one.
                if len(batches) < 2 and (room := room - sum(batch.nbytes for batch in batches)) >= 0:
                    files.append(SmallFile(drop, tuple(table.columns), batches))
                    held.append(opened)
        with suppress(BadFile, _Withdrawn):
            if files:
                return loader.append_together(files, settings, confirm)
    return {}


def _drop_of(claim: Claim, origin: Origin, opened: OpenClaim | None = None) -> Drop:
    sha256, size = None, claim.size
    if opened:
        sha256, size = hashlib.file_digest(opened.file, "sha256").hexdigest(), opened.file.tell()
        opened.file.seek(0)
    return Drop(claim.key, claim.name, sha256, size, claim.arrived_at, origin)


def _enter_in_ledger(claim: Claim, loader: Loader, origin: Origin) -> Entry | None:
    """None if the file went back to wait, or another worker moved it first."""
    drop = _drop_of(claim, origin)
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
                file, drop = opened.file, _drop_of(claim, origin, opened)

                def read(settings: FeedSettings) -> AbstractContextManager[Part]:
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
