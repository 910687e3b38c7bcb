"""The claim step: a file gets its place in the order and its claim, and only then moves to the store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from dropflow.errors import SettingsError
from dropflow.feeds import Feed
from dropflow.files import keys
from dropflow.files.names import display, is_temporary
from dropflow.ledger import claims, memory
from dropflow.ledger.claims import Claim
from dropflow.ledger.warehouses import Warehouses
from dropflow.pipeline.shipping import reclaim
from dropflow.postgres import Connection
from dropflow.settings import MAIN_CONNECTION, FeedSettings
from dropflow.sources import Arrival, FolderSource, ReadyFile, Rules, places_in_order
from dropflow.sources.readiness import TRANSFER_PAUSE_SECONDS
from dropflow.store import DiskStore, StoredFile, bucket_of_store, store_for
from dropflow.warehouse.tables import Target, describe

# A retry writes its claim a moment before it moves its file.
_RETRY_GRACE = timedelta(minutes=10)


def claim_for_feed(
    warehouses: Warehouses, feed: Feed, rules: Rules, ready: Sequence[ReadyFile]
) -> list[StoredFile]:
    """Claim these files. Returns them with all that earlier runs left claimed, which get today's settings.

    They move to data/processing/ even if the store is a bucket: only a rename goes to exactly one caller.
    """
    source, store = feed.folder, feed.store
    text = checked_settings(warehouses, feed)
    connection = ledger_for(warehouses, feed, feed.settings(text))
    stored = list(store.all_claimed())
    stored_keys = {file.key for file in stored}
    _adopt(connection, feed, stored)
    claims.set_settings(connection, list(stored_keys), text)
    if not ready:
        return stored

    elsewhere = [
        claim
        for claim in claims.of_feed(connection, feed.name)
        if claim.claim_key not in stored_keys and not claim.remote
    ]
    arrivals = source.arrivals(rules, ready)
    seen = dict(_seen_before(source, arrivals, elsewhere))
    last_place = max(
        filter(None, [memory.of_feed(connection, feed.name).last_seen_at, *map(keys.seen_at, stored_keys)]),
        default=None,
    )
    new = [file for file in arrivals if file not in seen]
    placed = [(file, keys.seen_at(claim.claim_key)) for file, claim in seen.items() if file.is_ready]
    placed += places_in_order(new, after=last_place, settle_seconds=rules.settle_seconds)
    # A file that is not whole needs a claim only if another is about to overtake it.
    while placed and not placed[-1][0].is_ready:
        placed.pop()
    placed.sort(key=lambda each: each[1])

    written = {file: _new_claim(feed, file, place, text) for file, place in placed}
    kept = {claim.claim_key for file, claim in seen.items() if not file.is_ready}
    long_ago = datetime.now(UTC) - _RETRY_GRACE
    stale = [
        c.claim_key for c in elsewhere if c.claim_key not in kept and (c.identity or c.claimed_at < long_ago)
    ]
    if bucket_of_store():
        reclaim(store, stale)
    with connection.transaction():
        claims.remove(connection, stale)
        claims.add(connection, list(written.values()))
        memory.note_place(connection, feed.name, placed[-1][1])
    return stored + _hand_over(source, ready, {file.relative: c.claim_key for file, c in written.items()})


def claim_without_ledger(source: FolderSource, rules: Rules, ready: Sequence[ReadyFile]) -> list[StoredFile]:
    """As `claim_for_feed`, for a user's own folder."""
    stored = list(store_for(source.places).all_claimed())
    if not ready:
        return stored
    last_place = keys.seen_at(stored[-1].key) if stored else None
    whole = [file for file in source.arrivals(rules, ready) if file.is_ready]
    placed = places_in_order(whole, after=last_place, settle_seconds=rules.settle_seconds)
    return stored + _hand_over(source, ready, {file.relative: keys.new_key(place) for file, place in placed})


def claims_for(warehouses: Warehouses, feed: Feed, files: Sequence[StoredFile]) -> list[Claim]:
    """In order, with their settings. A file that has its entry has no claim."""
    connection, wanted = warehouses.of_feed(feed.name), [file.key for file in files]
    found = claims.by_keys(connection, wanted)
    if len(found) < len(files):
        _adopt(connection, feed, files)
        found = claims.by_keys(connection, wanted)
    if any(claim.settings is None for claim in found):
        text = checked_settings(warehouses, feed)
        found = [replace(claim, settings=text) if claim.settings is None else claim for claim in found]
    return found


def ledger_for(warehouses: Warehouses, feed: Feed, settings: FeedSettings) -> Connection:
    """The database that the settings name. Commands and the page follow the feed there from now on."""
    connection = warehouses[settings.connection]
    name = None if settings.connection == MAIN_CONNECTION else settings.connection
    has_settings, known = settings != FeedSettings(), memory.of_feed(warehouses.main, feed.name)
    if (has_settings, name) != (known.has_settings, known.connection):
        memory.note_settings(warehouses.main, feed.name, has_settings=has_settings, name=name)
    return connection


def checked_settings(warehouses: Warehouses, feed: Feed) -> str:
    """The text of the feed's settings. Raises SettingsError if they are wrong, or have vanished."""
    text = feed.settings_text()
    if text is None and memory.of_feed(warehouses.main, feed.name).has_settings:
        connection = warehouses.of_feed(feed.name)
        if any(
            describe(connection, Target(feed.name, named), suffix, is_ours=True).exists
            for named, suffix in memory.all_tables(connection, feed.name)
        ):
            raise SettingsError(
                f"{feed.settings_path} is gone, and the feed's table was loaded with it. Put it back, or "
                "write an empty file there to go on with the defaults. Files wait meanwhile."
            )
    feed.settings(text or "")
    return text or ""


def _adopt(connection: Connection, feed: Feed, files: Sequence[StoredFile]) -> None:
    """A file is in the store with no claim after an upgrade from ledger version 1, or after a restore."""
    claims.add(
        connection, [Claim(file.key, feed.name, file.name, keys.arrived_at(file.key)) for file in files]
    )


def _seen_before(
    source: FolderSource, arrivals: Sequence[Arrival], earlier: Sequence[Claim]
) -> Iterator[tuple[Arrival, Claim]]:
    by_identity = {claim.identity: claim for claim in earlier}
    now = datetime.now(UTC).timestamp()
    for file in arrivals:
        claim = by_identity.pop(file.identity, None)
        if claim is None or (claim.start and source.start_of(file.relative, like=claim.start) != claim.start):
            continue
        # A file that lay whole under a temporary name was being kept for later, not sent slowly.
        is_kept_for_later = now - max(file.dated, claim.claimed_at.timestamp()) > TRANSFER_PAUSE_SECONDS
        if not (is_temporary(claim.name.rpartition("/")[2]) and is_kept_for_later):
            yield file, claim


def _new_claim(feed: Feed, file: Arrival, place: datetime, settings: str) -> Claim:
    return Claim(
        keys.new_key(place),
        feed.name,
        display(file.relative),
        arrived_at=datetime.fromtimestamp(file.changed, UTC),
        identity=file.identity,
        start=None if file.is_ready else feed.folder.start_of(file.relative),
        settings=settings,
    )


def _hand_over(source: FolderSource, ready: Sequence[ReadyFile], key_of: dict[str, str]) -> list[StoredFile]:
    store = DiskStore(source.places)
    in_order = sorted(ready, key=lambda file: key_of[file.relative])
    taken = [source.hand_over(file, key_of[file.relative], store) for file in in_order]
    store.sync()
    return list(filter(None, taken))
