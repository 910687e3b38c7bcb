"""Each feed's files by stage, and what holds them up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psycopg

from dropflow.errors import DropflowError
from dropflow.feeds import Feed
from dropflow.files import disk
from dropflow.files.names import is_temporary
from dropflow.ledger import claims, memory, reports
from dropflow.ledger.warehouses import Warehouses
from dropflow.monitor.lateness import Lateness, lateness
from dropflow.pipeline.claiming import checked_settings
from dropflow.postgres import Connection
from dropflow.postgres.locks import feed_scope, scopes_in_use
from dropflow.settings import MAIN_CONNECTION

# Longer than any wait for a file to settle, and than the recovery from a dead worker.
STALL = timedelta(minutes=2)


@dataclass(frozen=True)
class FeedState:
    """`loaded` and `duplicate` come from the ledger and only grow. The rest are what the folders hold now.

    :param problem: why the feed can take no files, if it cannot.
    :param stall: why the feed is not moving, if it has files to load and loads none.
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
    for connection, group in by_database(warehouses, feeds):
        if isinstance(connection, str):
            states |= {feed: FeedState(feed, 0, 0, 0, 0, 0, connection, None) for feed in group}
            continue
        counts = reports.files_by_state(connection)
        finished = reports.finished_since(connection, datetime.now(UTC) - STALL)
        at_work = scopes_in_use(connection, [feed_scope(feed.name) for feed in group])
        for feed in group:
            is_moving = feed.name in finished or feed_scope(feed.name) in at_work
            states[feed] = _state(warehouses, connection, feed, counts[feed.name], is_moving)
    return [states[feed] for feed in feeds]


def _state(
    warehouses: Warehouses, connection: Connection, feed: Feed, entries: Counter[str], is_moving: bool
) -> FeedState:
    store = feed.store
    waiting = quarantined = 0
    claimed: list[str] = []
    problem = stall = late = None
    try:
        claimed, quarantined = store.claimed_keys(), len(store.all_quarantined())
        # A listing and not a scan, which would open each file.
        present = dict(disk.regular_files(store.places.waiting, skip=is_temporary))
        waiting = len(present)  # stands if the settings cannot be read
        rules = feed.rules()
        wanted = list(filter(rules.wants, present))
        waiting = len(wanted)
        settings = feed.settings(checked_settings(warehouses, feed))
        late = lateness(connection, feed.name, settings, datetime.now(UTC))

        held = claims.by_keys(connection, claimed) if claimed else []
        marker = rules.done_marker
        whole = [name for name in wanted if (name + marker in present if marker else present[name].st_size)]
        due = [present[name].st_ctime + rules.settle_seconds for name in whole]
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
        quarantined,
        problem,
        stall,
        late,
    )
