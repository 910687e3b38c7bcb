"""The main host's work for a store in a bucket, from a thread in the scheduler."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from dropflow.airflow.internals.outside_tasks import stored_dsn
from dropflow.errors import DropflowError
from dropflow.feeds import data_dir, known_feeds
from dropflow.files import disk
from dropflow.files.places import STAGES, Places
from dropflow.ledger import claims
from dropflow.ledger.shared_settings import Shared
from dropflow.ledger.warehouses import Warehouses
from dropflow.pipeline import sharing, shipping
from dropflow.servers.s3 import Bucket

log = logging.getLogger(__name__)


def start(bucket: Bucket) -> None:
    shared: dict[str, Shared] = {}
    _repeat(lambda: _share_settings(shared), "pass the feeds' settings on", seconds=1)
    _repeat(
        lambda: catch_up(data_dir(), bucket, Warehouses(stored_dsn)),
        "bring the store up to date",
        seconds=3600,
    )


def catch_up(root: Path, bucket: Bucket, warehouses: Warehouses) -> None:
    """Ship what data/ holds from before STORE was set, and take back moves made since a restored backup."""
    for name in {
        name for stage in STAGES for name in disk.names_in(root / stage) if (root / stage / name).is_dir()
    }:
        shipping.ship_all(Places(root / "feeds" / name, *(root / stage / name for stage in STAGES)), bucket)
    with warehouses:
        for feed in known_feeds():
            held = [
                claim
                for claim in claims.of_feed(warehouses.of_feed(feed.name), feed.name)
                if not claim.remote
            ]
            shipping.reclaim(feed.store, {claim.claim_key for claim in held} - {*feed.store.claimed_keys()})


def _share_settings(shared: dict[str, Shared]) -> None:
    """A trigger does this before it wakes a task, but an edit may come while the task is held up."""
    if edited := [feed for feed in known_feeds() if sharing.as_on_disk(feed) != shared.get(feed.name)]:
        with Warehouses(stored_dsn) as warehouses:
            shared.update((feed.name, sharing.share(warehouses.main, feed)) for feed in edited)


def _repeat(job: Callable[[], None], what: str, *, seconds: float) -> None:
    def keep_going() -> None:
        while True:
            try:
                job()
            except Exception as error:
                log.warning("Could not %s: %s", what, error, exc_info=not isinstance(error, DropflowError))
                time.sleep(10)
            else:
                time.sleep(seconds)

    threading.Thread(target=keep_going, name="dropflow-bucket-keeper", daemon=True).start()
