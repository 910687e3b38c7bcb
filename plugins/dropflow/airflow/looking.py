"""The trigger's half of a watch. It runs on the main host, where the folders and the settings files are.

A trigger may run twice at once, so whatever it writes is safe to repeat.
"""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dropflow.airflow.connections import open_warehouses
from dropflow.airflow.taking import claim_in_folder
from dropflow.airflow.watch import WAKE_SECONDS, Watch, settles_soon
from dropflow.files import disk
from dropflow.settings import SourceSettings
from dropflow.sources import Rules
from dropflow.sources.changes import FolderChanges
from dropflow.store import DiskStore, bucket_of_store

if TYPE_CHECKING:
    from dropflow.ledger.warehouses import Warehouses
    from dropflow.postgres import Connection
    from dropflow.servers.s3 import Bucket

_MIN_PAUSE_SECONDS = 0.2
# A request to a bucket costs money, so files that were retried or left behind are looked for this seldom.
STORE_LOOK_SECONDS = 10.0
# Hundreds of feeds must not take all of Postgres's connections.
_ledger_turns = threading.BoundedSemaphore(8)


@dataclass(frozen=True)
class Look:
    """:param work: the same for as long as the same files wait for the task. None if none do.
    :param pause: seconds until the next look, if the source has a say in that.
    :param problem: what is wrong with the source. Files that were claimed before can still load.
    :param is_quiet: nothing is there, or on its way, so only a change can bring work.
    :param renamed: the stamps of the files that need not settle.
    """

    work: Hashable | None = None
    is_urgent: bool = False
    pause: float | None = None
    problem: str | None = None
    is_quiet: bool = False
    renamed: Sequence[str] = ()


def look(
    watch: Watch, poke_interval: float, *, in_store_too: bool, changes: FolderChanges | None = None
) -> Look:
    rules, remote = watch.as_set_up()
    if remote:
        return _at_server(watch, rules, remote)
    if changes:
        rules = rules.with_renamed(changes.before_a_look(rules))
    scan = watch.folder.scan(rules)
    pause = None
    if scan.next_look is not None:
        pause = min(poke_interval, max(scan.next_look - WAKE_SECONDS, _MIN_PAUSE_SECONDS))
    if bucket := bucket_of_store():
        has_files = scan.ready or settles_soon(scan) or DiskStore(watch.folder.places).claimed_keys()
        problem = _claim_and_ship(watch, rules, bucket) if has_files else None
        claimed = watch.store.claimed_keys() if has_files or in_store_too else []
        is_quiet = not (has_files or claimed or scan.unsettled)
        return Look(_work(watch, rules, claimed), pause=pause, problem=problem, is_quiet=is_quiet)
    if settles_soon(scan):
        return Look(is_urgent=True, renamed=list(rules.renamed))
    ready = [(file.relative, disk.version(file.status)) for file in scan.ready]
    work = _work(watch, rules, [*ready, *watch.store.claimed_keys()])
    return Look(work, pause=pause, is_quiet=not (work or scan.unsettled), renamed=list(rules.renamed))


def _work(watch: Watch, rules: Rules, files: Sequence[object]) -> Hashable | None:
    """With the settings, because the last run may have failed for lack of them."""
    if not files:
        return None
    if (feed := watch.feed) and bucket_of_store():
        from dropflow.pipeline.sharing import share

        with _warehouses() as warehouses:
            share(warehouses.main, feed)
    return hash((*files, feed.settings_text() if feed else rules))


def _claim_and_ship(watch: Watch, rules: Rules, bucket: "Bucket") -> str | None:
    """No task may see this folder, so the claim is made here."""
    from dropflow.pipeline.shipping import ship_claimed

    ship_claimed(watch.folder.places, bucket)
    claim_in_folder(watch, rules, _warehouses)
    return ship_claimed(watch.folder.places, bucket)


def _at_server(watch: Watch, rules: Rules, remote: SourceSettings) -> Look:
    from dropflow.ledger import claims, entries
    from dropflow.pipeline.claiming import ledger_for
    from dropflow.pipeline.surveying import Survey

    feed, store, name = watch.feed, watch.store, watch.folder.places.namespace
    settings = feed and feed.settings()
    if feed:  # by this the feed stays known, and goes red, if its settings file vanishes
        disk.make_directories(watch.folder.places.processing)

    @contextmanager
    def ledger() -> Iterator["Connection"]:
        with _warehouses() as warehouses:
            yield ledger_for(warehouses, feed, settings) if feed and settings else warehouses.main

    def loaded_among(connection: "Connection", names: dict[str, str]) -> set[str]:
        if feed:
            return entries.loaded_among(connection, name, names)
        return {key for key in names if store.archived(key)}

    pause, problem = Survey(name, remote, rules, ledger, loaded_among).look_if_due()
    with ledger() as connection:
        to_fetch = claims.to_fetch(connection, name, but=[], limit=2)
    files = [*(claim.claim_key for claim in to_fetch), *store.claimed_keys()]
    pause = max(_MIN_PAUSE_SECONDS, min(pause, STORE_LOOK_SECONDS))
    return Look(_work(watch, rules, files), pause=pause, problem=problem)


@contextmanager
def _warehouses() -> Iterator["Warehouses"]:
    import psycopg

    try:
        with _ledger_turns, open_warehouses() as warehouses:
            yield warehouses
    except psycopg.Error as error:
        raise ConnectionError(f"The warehouse could not be used: {error}") from error
