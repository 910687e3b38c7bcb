"""Each feed's files by stage, and what holds them up."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psycopg

from dropflow.errors import DropflowError
from dropflow.feeds import Feed, rules_of
from dropflow.files import disk
from dropflow.files.names import is_temporary
from dropflow.ledger import claims, memory, reports, sources
from dropflow.ledger.claims import Claim
from dropflow.ledger.warehouses import Warehouses
from dropflow.monitor.lateness import Lateness, lateness
from dropflow.pipeline.claiming import checked_settings
from dropflow.postgres import Connection
from dropflow.postgres.locks import feed_scope, scopes_in_use
from dropflow.settings import MAIN_CONNECTION
from dropflow.sources import Rules
from dropflow.store import StoredFile, bucket_of_store

# Longer than any wait for a file to settle, and than the recovery from a dead worker.
STALL = timedelta(minutes=2)
_MOST_TO_COUNT = 10_000


@dataclass(frozen=True)
class FeedState:
    """`loaded` and `duplicate` come from the ledger and only grow. The rest are what is there now.

    :param problem: why the feed can take no files, if it cannot.
    :param stall: why the feed is not moving, if it has files to load and loads none.
    :param in_quarantine: None if the store was not seen.
    """

    feed: Feed
    waiting: int
    loading: int
    loaded: int
    duplicate: int
    quarantined: int
    problem: str | None
    stall: str | None
    late: Lateness | None = None
    in_quarantine: Sequence[StoredFile] | None = None


def by_database(
    warehouses: Warehouses, feeds: Sequence[Feed]
) -> Iterator[tuple[Connection | str, list[Feed]]]:
    """The feeds of each database, with a connection to it or with the reason why there is none."""
    elsewhere = memory.connections(warehouses.main)
    groups: dict[str, list[Feed]] = {}
    for feed in feeds:
        groups.setdefault(elsewhere.get(feed.name, MAIN_CONNECTION), []).append(feed)
    for name, group in groups.items():
        try:
            connection: Connection | str = warehouses[name]
        except DropflowError as error:
            connection = str(error)
        except psycopg.OperationalError:
            connection = f"The database of connection '{name}' does not answer."
        yield connection, group


def snapshot(warehouses: Warehouses, feeds: Sequence[Feed]) -> list[FeedState]:
    states: dict[Feed, FeedState] = {}
    store_problem = None
    for connection, group in by_database(warehouses, feeds):
        if isinstance(connection, str):
            states |= {feed: FeedState(feed, 0, 0, 0, 0, 0, connection, None) for feed in group}
            continue
        counts = reports.files_by_state(connection)
        finished = reports.finished_since(connection, datetime.now(UTC) - STALL)
        at_work = scopes_in_use(connection, [feed_scope(feed.name) for feed in group])
        for feed in group:
            is_moving = feed.name in finished or feed_scope(feed.name) in at_work
            if store_problem:
                loaded, duplicate = counts[feed.name]["loaded"], counts[feed.name]["duplicate"]
                states[feed] = FeedState(feed, 0, 0, loaded, duplicate, 0, store_problem, None)
                continue
            states[feed] = state = _state(warehouses, connection, feed, counts[feed.name], is_moving)
            if state.in_quarantine is None and bucket_of_store():
                store_problem = state.problem  # or each feed in turn would wait for the bucket's timeout
    return [states[feed] for feed in feeds]


def _state(
    warehouses: Warehouses, connection: Connection, feed: Feed, entries: Counter[str], is_moving: bool
) -> FeedState:
    store = feed.store
    waiting = 0
    quarantined: Sequence[StoredFile] | None = None
    claimed: list[str] = []
    problem = stall = late = None
    try:
        claimed, quarantined = store.claimed_keys(), store.all_quarantined()
        is_remote = feed.has_remote_source()
        present = _in_folder(feed) if not is_remote or feed.folder.places.waiting.exists() else {}
        waiting = len(present)  # stands if the settings cannot be read
        settings = feed.settings(checked_settings(warehouses, feed))
        late = lateness(connection, feed.name, settings, datetime.now(UTC))
        held = claims.by_keys(connection, claimed) if claimed else []
        due: list[float] = []
        if settings.source:
            waiting, problem, unfetched = _at_server(connection, feed, settings.source["url"], claimed)
            held += unfetched
            if present:
                stall = f"It has a `source`, so the {len(present):,} files in its folder are not taken."
        else:
            waiting, due = _due_in_folder(present, rules_of(settings))

        due += [claim.claimed_at.timestamp() for claim in held]
        waited = timedelta(seconds=datetime.now(UTC).timestamp() - min(due)) if due else timedelta()
        if failed := next((claim for claim in held if claim.problem), None):
            stall = f"{failed.name} could not load. {failed.problem}"
        elif waited > STALL and not is_moving:
            stall = f"A file has waited for {waited // timedelta(minutes=1):,} minutes, and none is loading."
    except DropflowError as error:
        problem = str(error)
    except OSError as error:
        problem = f"Cannot read {error.filename}: {error.strerror}."
    return FeedState(
        feed,
        waiting,
        len(claimed),
        entries["loaded"],
        entries["duplicate"],
        len(quarantined or ()),
        problem,
        stall,
        late,
        quarantined,
    )


def _in_folder(feed: Feed) -> dict[str, os.stat_result]:
    """A listing and not a scan, which would open each file."""
    return dict(disk.regular_files(feed.folder.places.waiting, skip=is_temporary))


def _due_in_folder(present: dict[str, os.stat_result], rules: Rules) -> tuple[int, list[float]]:
    """How many files the feed wants, and when each whole one had settled."""
    wanted, marker = list(filter(rules.wants, present)), rules.done_marker
    whole = [name for name in wanted if (name + marker in present if marker else present[name].st_size)]
    return len(wanted), [present[name].st_ctime + rules.settle_seconds for name in whole]


def _at_server(
    connection: Connection, feed: Feed, url: str, claimed: Sequence[str]
) -> tuple[int, str | None, list[Claim]]:
    """As the latest look left it: how many files wait, what went wrong, and the claims not yet fetched."""
    source = sources.find(connection, feed.name, url)
    if not source:
        return 0, None, []
    unfetched = claims.to_fetch(connection, feed.name, but=claimed, limit=_MOST_TO_COUNT)
    return len(sources.coming(connection, source)) + len(unfetched), source.problem, unfetched
