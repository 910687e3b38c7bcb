"""The task's half of a watch: the files that are now its run's to handle."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dropflow.airflow.connections import open_warehouses
from dropflow.airflow.watch import MAX_FILES, Watch
from dropflow.feeds import Feed, rules_of
from dropflow.settings import SourceSettings
from dropflow.sources import Rules
from dropflow.store import StoredFile, bucket_of_store

if TYPE_CHECKING:
    from dropflow.ledger.warehouses import Warehouses
    from dropflow.pipeline.fetching import Fetched

# The pipeline is imported in the functions, so that parsing the DAGs does not load Postgres's client.


@dataclass(frozen=True)
class Taken:
    files: Sequence[StoredFile] = ()
    in_order: bool = False


def take(watch: Watch, renamed: Sequence[str] = ()) -> Taken:
    """:param renamed: the stamps of the files that the trigger saw renamed into place."""
    if not is_claimed_by_task(watch):
        if watch.feed:
            return _for_feed(watch.feed)
        return Taken(_from_server(watch, watch.remote) if watch.remote else watch.store.all_claimed())
    rules = watch.as_set_up()[0].with_renamed(renamed)
    return Taken(claim_in_folder(watch, rules, open_warehouses), rules.in_order)


def claim_in_folder(
    watch: Watch, rules: Rules, opened: Callable[[], AbstractContextManager["Warehouses"]]
) -> Sequence[StoredFile]:
    """The files that are ready, with those that earlier runs left claimed."""
    from dropflow.pipeline.claiming import claim_for_feed, claim_without_ledger

    ready, left_claimed = watch.gather(rules).ready, len(watch.store.claimed_keys())
    if not (ready or left_claimed):
        return []
    ready = ready[: max(0, MAX_FILES - left_claimed)]
    if not watch.feed:
        return claim_without_ledger(watch.folder, rules, ready)
    with opened() as warehouses:
        return claim_for_feed(warehouses, watch.feed, rules, ready)


def is_claimed_by_task(watch: Watch) -> bool:
    """That is so for a folder on a disk that the workers share. Otherwise the look has made the claims."""
    return not (bucket_of_store() or watch.remote or (watch.feed and watch.feed.has_remote_source()))


def _for_feed(feed: Feed) -> Taken:
    from dropflow.pipeline.claiming import checked_settings, claim_for_feed, ledger_for
    from dropflow.pipeline.fetching import Fetched, fetch
    from dropflow.pipeline.sharing import for_task

    with open_warehouses() as warehouses:
        feed = for_task(warehouses, feed)
        settings, fetched = feed.settings(checked_settings(warehouses, feed)), Fetched()
        if settings.source:
            fetched = fetch(ledger_for(warehouses, feed, settings), feed.name, settings.source, feed.store)
        rules = rules_of(settings)
        return Taken(_to_handle(claim_for_feed(warehouses, feed, rules, []), fetched), rules.in_order)


def _from_server(watch: Watch, remote: SourceSettings) -> list[StoredFile]:
    from dropflow.ledger import claims
    from dropflow.pipeline.fetching import fetch

    with open_warehouses() as warehouses:
        fetched = fetch(warehouses.main, watch.folder.places.namespace, remote, watch.store)
        stored = watch.store.all_claimed()
        # A user's own task writes no entry, so a claim ends here.
        claims.remove(warehouses.main, [file.key for file in stored])
    return _to_handle(stored, fetched)


def _to_handle(stored: Sequence[StoredFile], fetched: "Fetched") -> list[StoredFile]:
    files = [file for file in stored if fetched.first_missing is None or file.key < fetched.first_missing]
    if fetched.problem and not files:
        raise fetched.problem
    return files
