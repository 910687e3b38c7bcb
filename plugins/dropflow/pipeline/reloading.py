"""Rebuilding a feed's tables from its archive, in one transaction.

The files take the usual steps into scratch tables. The real ones change only at the end, so their readers
are held up for no longer than a change of columns takes.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import get_args

import psycopg

from dropflow.errors import BadFile, DropflowError, Question
from dropflow.feeds import Feed
from dropflow.ledger import bad_rows, entries, memory
from dropflow.ledger.claims import Claim
from dropflow.ledger.entries import Entry
from dropflow.ledger.history import History
from dropflow.ledger.warehouses import Warehouses
from dropflow.pipeline import blame
from dropflow.pipeline.claiming import checked_settings, ledger_for
from dropflow.pipeline.feed_tables import FeedTables
from dropflow.pipeline.incoming import Incoming, Reading
from dropflow.pipeline.recalling import recall_if_needed
from dropflow.pipeline.steps import FileLoad
from dropflow.pipeline.transaction import Transaction
from dropflow.postgres import Connection
from dropflow.postgres.connection import kept_alive
from dropflow.postgres.locks import feed_scope, locked_transaction
from dropflow.settings import FeedSettings, short_hash
from dropflow.store import StoredFile
from dropflow.warehouse import rebuilding
from dropflow.warehouse.after_load import run_after_load
from dropflow.warehouse.copying import Copier
from dropflow.warehouse.tables import Target
from dropflow.warehouse.vacuuming import vacuum, worth_vacuuming

# These files have loaded before. Only an answer to the other two questions changes what a file does.
_ANSWERED = [each for each in get_args(Question) if each not in ("resend", "duplicate")]
_GAPS_TO_NAME = 5


def reload(warehouses: Warehouses, feed: Feed) -> tuple[int, int]:
    """Returns how many files loaded, and their rows."""
    settings = feed.settings(checked_settings(warehouses, feed))
    connection, target = ledger_for(warehouses, feed, settings), Target(feed.name, settings.table or "")
    scratch = Target(feed.name, f"dropflow.reload_{short_hash(feed.name)}")
    recall_if_needed(connection, feed, settings)
    with (
        locked_transaction(connection, feed_scope(feed.name), exclusive=True),
        kept_alive(connection),
        Copier(connection) as copier,
    ):
        history = History(connection, feed.name, target.named)
        former = history.all_taken()
        files = _archived(feed, former[-1:] if _only_the_last_counts(settings, former) else former)
        real = FeedTables(connection, target, copier, is_alone=True)
        real.copy_shapes_to(scratch)
        entries.start_again(
            connection, feed.name, [entry.load_id for entry, _ in files], target.named, scratch.named
        )
        bad_rows.remove(connection, [entry.load_id for entry in former])

        loaded = [_load_again(connection, feed, settings, scratch, copier, *each) for each in files]
        rebuilt = FeedTables(connection, scratch, copier, is_alone=True)
        try:
            _take_over(connection, real, rebuilt, settings, [entry.load_id for entry in former])
        except (BadFile, psycopg.IntegrityError) as error:
            raise DropflowError(f"Nothing was changed. {blame.fault_of_file(error)}") from error
        entries.retarget(connection, feed.name, scratch.named, target.named)
        memory.forget_tables(connection, feed.name, scratch.named)
        run_after_load(connection, settings.after_load)
        bloated = worth_vacuuming(connection, real.existing())
    vacuum(connection, bloated)
    loaded = [entry for entry in loaded if entry.state == "loaded"]
    return len(loaded), sum(entry.rows for entry in loaded)


def _only_the_last_counts(settings: FeedSettings, former: Sequence[Entry]) -> bool:
    """Then a pruned archive does no harm."""
    if settings.applied_as != "replace" or not former:
        return False
    *earlier, last = former
    is_whole = last.state == "loaded" and not (last.superseded_by or last.bytes_before or settings.order_by)
    return is_whole and all(entry.superseded_by or entry.state == "duplicate" for entry in earlier)


def _archived(feed: Feed, wanted: Sequence[Entry]) -> list[tuple[Entry, StoredFile]]:
    if not wanted:
        raise DropflowError(
            f"Feed {feed.name} has loaded no file into this table, so there is nothing to reload."
        )
    store = feed.store
    found = [(entry, store.find(entry.claim_key)) for entry in wanted]
    if gaps := [str(entry) for entry, file in found if not file or file.size != entry.bytes]:
        more = f" and {len(gaps) - _GAPS_TO_NAME:,} more" if gaps[_GAPS_TO_NAME:] else ""
        raise DropflowError(
            f"The archive lacks the file of {', '.join(gaps[:_GAPS_TO_NAME])}{more}, so a reload would lose "
            "rows. Nothing was changed."
        )
    return [(entry, file) for entry, file in found if file]


def _load_again(
    connection: Connection,
    feed: Feed,
    settings: FeedSettings,
    scratch: Target,
    copier: Copier,
    former: Entry,
    file: StoredFile,
) -> Entry:
    """The new entry has the former one's id, place and times."""
    answers = [*_ANSWERED, *(former.questions if former.state == "loaded" else ())]
    claim = Claim(former.claim_key, feed.name, former.name, former.arrived_at, accepted=answers)
    draft = former.as_draft(settings.applied_as, scratch.named)
    incoming = Incoming(claim, file, draft, Reading.ALL_ROWS if settings.max_bad_rows else Reading.NEW_BYTES)
    try:
        with ExitStack() as stack:
            stream = incoming.open(stack)
            if incoming.wait_for_hash() != former.sha256:
                raise BadFile("The archived file is not as it came.")
            within = Transaction(
                connection, feed, settings, scratch, [draft], copier, is_alone=True, is_replay=True
            )
            entry = FileLoad(within, incoming, stream).run()
            copier.flush()
    except Exception as error:
        if not (fault := blame.fault_of_file(error)):
            raise
        reason = blame.discreetly(str(fault), settings)
        raise DropflowError(
            f"Nothing was changed, because {former} does not load any more. {reason}"
        ) from None
    entries.record(
        connection, [replace(entry, questions=former.questions if entry.state == "loaded" else [])]
    )
    return entry


def _take_over(
    connection: Connection,
    real: FeedTables,
    rebuilt: FeedTables,
    settings: FeedSettings,
    load_ids: Sequence[int],
) -> None:
    for suffix in rebuilt.suffixes():
        source, learned = rebuilt[suffix], rebuilt.memory_of(suffix)
        columns = [name for name, column in rebuilt.columns(suffix).items() if column.heading is not None]
        key = [name for name in rebuilding.key_of(connection, source) if name in columns]
        shape = settings.but(
            types={name: source.types[name] for name in columns}, key=tuple(key), replace_by=()
        )
        if not settings.key:
            shape = shape.but(key=(), replace_by=tuple(key))
        rebuilding.make_way(connection, real[suffix], shape, load_ids)
        table = real.make_room(suffix, columns, shape, load_ids[-1])
        rebuilding.take_rows(connection, table, source, columns, shape.key, load_ids)
        real.remember(suffix, learned)
