"""Takes a batch of claimed files into the warehouse, then puts them away.

The entry always commits before the file moves. So whatever dies in between, the next try finds the entry
under the claim's key and has only the move left to do.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import psycopg

from dropflow.errors import MAX_TRIES, BadFile, Doubt, worker_died
from dropflow.feeds import Feed
from dropflow.files import keys as claim_keys
from dropflow.ledger import claims, entries, memory
from dropflow.ledger.claims import Claim
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.ledger.rows import storable
from dropflow.ledger.warehouses import Warehouses
from dropflow.pipeline import blame
from dropflow.pipeline.claiming import claims_for
from dropflow.pipeline.feed_tables import NeedsFeedAlone
from dropflow.pipeline.incoming import Incoming, ReadMore
from dropflow.pipeline.recalling import recall_if_needed
from dropflow.pipeline.steps import FileLoad
from dropflow.pipeline.transaction import Transaction
from dropflow.postgres import connect
from dropflow.postgres.connection import kept_alive
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.settings import FeedSettings
from dropflow.store import StoredFile
from dropflow.warehouse.after_load import run_after_load
from dropflow.warehouse.copying import Copier
from dropflow.warehouse.tables import Target, any_exists
from dropflow.warehouse.vacuuming import vacuum, worth_vacuuming

log = logging.getLogger(__name__)

# A small file's own transaction costs several times its reading, so appended ones share. Each takes two
# of Postgres's advisory locks, of which there are some thousands in all.
_GROUP_FILES = 100
_SMALL_FILE_BYTES = 256 * 2**10
# How long a new feed's other tasks let the one with its oldest file go first.
_FIRST_FILE_SECONDS = 5.0


@dataclass(frozen=True)
class Origin:
    """The Airflow task that handled a file."""

    dag_id: str | None = None
    run_id: str | None = None
    map_index: int | None = None


@dataclass(frozen=True)
class _Group:
    """Files to load in one transaction."""

    files: Sequence[Incoming]
    is_alone: bool = False  # with the feed to itself


class _Moved(Exception):
    """A file changed while it was read, or another worker has dealt with it."""


def load_batch(feed: Feed, keys: Sequence[str], warehouses: Warehouses, origin: Origin) -> list[Entry]:
    """Load the claims with these keys, in order. Safe to run again, or twice at once.

    A bad file is quarantined and the batch goes on. A bad moment stops it and leaves the rest claimed.
    A file that changed while it was read waits again, and has no entry.
    """
    feed.store.sync()  # in case the task that claimed them died before it could
    return _Batch(warehouses, feed, origin).run(keys)


class _Batch:
    def __init__(self, warehouses: Warehouses, feed: Feed, origin: Origin) -> None:
        self._warehouses = warehouses
        self._connection_name = warehouses.name_for(feed.name)
        self._connection = warehouses[self._connection_name]
        self._feed = feed
        self._store = feed.store
        self._origin = origin
        self._settings: dict[str | None, FeedSettings] = {}
        self._recorded: dict[str, Entry] = {}
        self._sent_back: set[str] = set()  # names
        self._in_hand = 0  # which file of its group is being read

    def run(self, keys: Sequence[str]) -> list[Entry]:
        claimed = self._claimed(keys)
        if any(self._settings_of(claim).applied_as != "append" for claim, _ in claimed):
            # Older claims left by a failed run go first, or these would make them late.
            newest = max(keys)
            keys = list({*keys, *(key for key in self._store.claimed_keys() if key < newest)})
            claimed = self._claimed(keys)
        files = [self._incoming(claim, file) for claim, file in claimed]
        if files:
            recall_if_needed(self._connection, self._feed, self._settings_of(files[0].claim))
            self._let_the_first_file_go_first(files[0])
        alone = files[:1] if self._will_make_the_table(files) else []
        queue = deque(
            [*(_Group([file], is_alone=True) for file in alone), *self._groups(files[len(alone) :])]
        )
        while queue:
            queue.extendleft(reversed(self._try(queue.popleft())))

        # Those that an earlier try or another worker recorded.
        earlier = entries.by_keys(self._connection, [key for key in keys if key not in self._recorded])
        for file in self._store.claimed_among(earlier):
            entry = earlier[file.key]
            self._put_away(file, entry, History(self._connection, entry.feed, entry.target).settled_by(entry))
        if {*keys} - {*self._recorded, *earlier}:
            self._store.explain_absence()
        return [found for key in sorted(keys) if (found := self._recorded.get(key) or earlier.get(key))]

    def _claimed(self, keys: Sequence[str]) -> list[tuple[Claim, StoredFile]]:
        stored = {file.key: file for file in self._store.claimed_among(keys)}
        found = claims_for(self._warehouses, self._feed, list(stored.values()))
        return [(claim, stored[claim.claim_key]) for claim in found]

    def _incoming(self, claim: Claim, file: StoredFile) -> Incoming:
        place, settings = claim_keys.seen_at(file.key), self._settings_of(claim)
        draft = Entry(
            load_id=0,
            feed=claim.feed,
            name=file.name,
            claim_key=file.key,
            mode=settings.applied_as,
            bytes=file.size,
            arrived_at=claim.arrived_at,
            seen_at=place,
            began_at=place,
            target=settings.table or "",
            **vars(self._origin),
        )
        return Incoming(claim, file, draft)

    def _settings_of(self, claim: Claim) -> FeedSettings:
        if claim.settings not in self._settings:
            self._settings[claim.settings] = self._feed.settings(claim.settings)
        return self._settings[claim.settings]

    def _let_the_first_file_go_first(self, own_first: Incoming) -> None:
        """A feed judges every file by those before it, so its oldest one should make the table."""
        deadline = time.monotonic() + _FIRST_FILE_SECONDS
        while time.monotonic() < deadline and not memory.all_tables(self._connection, self._feed.name):
            if self._is_oldest(own_first):
                return
            time.sleep(0.01)

    def _will_make_the_table(self, files: Sequence[Incoming]) -> bool:
        """Whether the first will. A try would show that too, but only after reading all of its group."""
        if len(files) < 2 and all(file.file.size <= _SMALL_FILE_BYTES for file in files):
            return False
        target = Target(self._feed.name, files[0].entry.target)
        suffixes = {"", *memory.of_tables(self._connection, target.feed, target.named)}
        return not any_exists(self._connection, target, suffixes) and self._is_oldest(files[0])

    def _is_oldest(self, file: Incoming) -> bool:
        return min(self._store.claimed_keys(), default=file.file.key) >= file.file.key

    def _groups(self, files: Sequence[Incoming]) -> Iterator[_Group]:
        # By name, since a file must see the entry of the last one of its name.
        shared: dict[str, Incoming] = {}
        for file in files:
            # One that has failed before goes alone, so that a death is laid at the right door.
            is_small = (
                file.entry.mode == "append" and file.file.size <= _SMALL_FILE_BYTES and not file.claim.tries
            )
            first = next(iter(shared.values()), file)
            fits = len(shared) < _GROUP_FILES and first.claim.settings == file.claim.settings
            if shared and not (is_small and fits and file.entry.name not in shared):
                yield _Group(list(shared.values()))
                shared = {}
            if is_small:
                shared[file.entry.name] = file
            else:
                yield _Group([file], is_alone=file.entry.mode != "append")
        if shared:
            yield _Group(list(shared.values()))

    def _try(self, group: _Group) -> list[_Group]:
        """Returns what is left to do of the group."""
        for file in group.files:
            if file.entry.name in self._sent_back:  # it may be the rest of the one that waits again
                self._release(file)
        present = self._store.still_claimed([file.file for file in group.files])
        counted = claims.start_try(self._connection, [file.key for file in present])
        by_key = {claim.claim_key: claim for claim in counted}
        files = [file for file in group.files if file.file.key in by_key]
        if not files:
            return []
        # Not sooner, so that ids ascend in the order that files load, even if two workers share a batch.
        if unnumbered := [file.entry for file in files if not file.entry.load_id]:
            load_ids = self._warehouses.new_ids(self._connection, len(unnumbered))
            for entry, load_id in zip(unnumbered, load_ids, strict=True):
                entry.load_id = load_id
        # The user's SQL may sum the table up, and must then see every other load.
        is_alone = group.is_alone or bool(self._settings_of(files[0].claim).after_load)
        group, self._in_hand = _Group(files, is_alone), 0
        if len(files) == 1 and counted[0].tries > MAX_TRIES:
            files[0].opened, problem = None, counted[0].problem
            self._quarantine(files[0], _failed_every_time(problem) if problem else worker_died())
            return []
        with ExitStack() as open_files:
            try:
                try:
                    self._load(group, open_files)
                except Exception:
                    for file in files:
                        file.wait_for_hash()  # an entry in quarantine has one too
                    raise
                return []
            except BaseException as error:
                return self._after(error, group)

    def _after(self, error: BaseException, group: _Group) -> list[_Group]:
        files, at = group.files, self._in_hand
        keys, fault = [file.file.key for file in files], blame.fault_of_file(error)
        has_moved = isinstance(error, FileNotFoundError) and not all(file.file.exists() for file in files)
        if has_moved or isinstance(error, _Moved | ReadMore):
            left = [group]
        elif isinstance(error, NeedsFeedAlone):
            left = [_Group(files[:at]), _Group([files[at]], is_alone=True), _Group(files[at + 1 :])]
        elif blame.is_not_the_files_fault(error):
            self._end_try(files, error, counts=False)
            raise error
        elif len(files) > 1:
            # What Postgres refused may be the rows of any file that was gathered so far.
            parts = ([file] for file in files) if isinstance(error, psycopg.Error) else None
            left = list(map(_Group, parts or (files[:at], [files[at]], files[at + 1 :])))
        elif fault:
            claims.end_try(self._connection, keys, counts=False)
            self._quarantine(files[0], fault)
            return []
        else:
            is_private = self._settings_of(files[0].claim).is_private
            log.warning("Could not load %s", files[0].entry.name, exc_info=None if is_private else error)
            self._end_try(files, error, counts=True)
            if isinstance(error, OSError) or self._connection.broken:
                raise error  # the task's next try is a little later, and has a new connection
            return [group]
        claims.end_try(self._connection, keys, counts=False)
        return [each for each in left if each.files]

    def _end_try(self, files: Sequence[Incoming], error: BaseException, *, counts: bool) -> None:
        with suppress(Exception), ExitStack() as stack:
            # The batch's own connection may be broken, or stopped in mid-statement.
            connection = stack.enter_context(connect(self._warehouses.dsn_of(self._connection_name)))
            problem = blame.describe(error, self._settings_of(files[0].claim))
            claims.end_try(connection, [file.file.key for file in files], counts=counts, problem=problem)

    def _load(self, group: _Group, open_files: ExitStack) -> None:
        streams = []
        for self._in_hand, file in enumerate(group.files):
            file.opened = None
            streams.append(file.open(open_files))
        self._in_hand = 0
        drafts, settings = [file.entry for file in group.files], self._settings_of(group.files[0].claim)
        with self._transaction(group), kept_alive(self._connection), Copier(self._connection) as copier:
            within = Transaction(
                self._connection,
                self._feed,
                settings,
                Target(self._feed.name, drafts[0].target),
                drafts,
                copier,
                is_alone=group.is_alone,
            )
            loaded = []
            for self._in_hand, file in enumerate(group.files):
                loaded.append(FileLoad(within, file, streams[self._in_hand]).run())
            copier.flush()
            self._record(group.files, loaded)
            if any(entry.state == "loaded" and not entry.reason for entry in loaded):
                run_after_load(self._connection, settings.after_load)
            # Only a transaction with the feed to itself does more than add rows.
            bloated = worth_vacuuming(self._connection, within.tables.existing()) if group.is_alone else []
        self._finish(group.files, loaded)
        vacuum(self._connection, bloated)

    def _quarantine(self, file: Incoming, fault: BadFile) -> None:
        reason, questions = str(fault), fault.questions if isinstance(fault, Doubt) else []
        if (settings := self._settings_of(file.claim)).is_private:
            tables = memory.of_tables(self._connection, file.entry.feed, file.entry.target).values()
            reason = blame.discreetly(
                reason, settings, {name for each in tables for name in each.columns or ()}
            )
        if file.previous:
            reason = f"It was read as the rest of {file.previous}. {reason}"
            if file.previous.state == "quarantined":
                reason += " If it is a file of its own, delete that one from quarantine and retry."
        if questions:
            reason += f" To load it as it is: make accept ID={file.entry.load_id}"
            questions = [*file.claim.accepted, *questions]
        entry = replace(file.entry, state="quarantined", reason=storable(reason), questions=questions)
        file.settles = []
        with suppress(_Moved):
            with self._transaction(_Group([file])):
                self._record([file], [entry])
            self._finish([file], [entry])

    @contextmanager
    def _transaction(self, group: _Group) -> Iterator[None]:
        drafts, scope = [file.entry for file in group.files], feed_scope(self._feed.name)
        names = [
            name for file in group.files for name in (f"name {file.entry.name}", f"content {file.likeness}")
        ]
        with locked_transaction(self._connection, scope, *names, exclusive=group.is_alone):
            if entries.by_keys(self._connection, [draft.claim_key for draft in drafts]):
                raise _Moved
            yield

    def _record(self, files: Sequence[Incoming], recorded: Sequence[Entry]) -> None:
        # Sent back under the lock, so that no second worker can commit a file that waits again.
        if changed := [file for file in files if file.has_changed()]:
            for file in changed:
                self._release(file)
                self._sent_back.add(file.entry.name)
            raise _Moved
        claims.remove(self._connection, [entry.claim_key for entry in recorded])
        entries.record(self._connection, recorded)

    def _release(self, file: Incoming) -> None:
        """A copy from a server has no folder to go back to, and is read again."""
        if not self._settings_of(file.claim).source:
            self._store.release(file.file)

    def _finish(self, files: Sequence[Incoming], recorded: Sequence[Entry]) -> None:
        self._recorded |= {entry.claim_key: entry for entry in recorded}
        moves = zip(files, recorded, strict=True)
        self._store.do_all([partial(self._put_away, file.file, entry, file.settles) for file, entry in moves])

    def _put_away(self, file: StoredFile, entry: Entry, settled: Sequence[Entry]) -> None:
        for each in settled:
            self._store.archive_from_quarantine(each.claim_key)
        if entry.state == "quarantined" and not entry.superseded_by:
            self._store.quarantine(file, entry.reason or "")
        else:
            self._store.archive(file)


def _failed_every_time(problem: str) -> BadFile:
    return BadFile(f"It failed {MAX_TRIES} times. The last error was: {problem}")
