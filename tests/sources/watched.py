"""A feed with any source and store, taken through the same steps as by its trigger and its tasks."""

import json
import os
from contextlib import contextmanager
from unittest.mock import patch

from dropflow.feeds import Feed
from dropflow.monitor.snapshot import snapshot
from dropflow.pipeline.loading import load_batch
from dropflow.pipeline.sharing import for_task
from tests.support.stack import wait_until
from tests.warehouse.rig import ORIGIN, Rig


@contextmanager
def on_a_worker():
    """With the store in a bucket, a worker has neither of the main host's folders."""
    missing = {"DROPFLOW_DATA": "/proc/no-data", "DROPFLOW_FEED_SETTINGS": "/proc/no-settings"}
    with patch.dict(os.environ, missing if os.environ.get("DROPFLOW_STORE") else {}):
        yield


class Watched(Rig):
    def __init__(self, name, dsn, sender):
        from dropflow.airflow.watch import Watch

        self.feed, self.dsn, self.sender = Feed(name), dsn, sender
        self.store, self.watch = self.feed.store, Watch(self.feed.folder.path)
        self.configure()

    def configure(self, yaml="", *, settle_seconds=0, **source):
        source = {"url": self.sender.url, "connection": "partner", "every_seconds": "0.001", **source}
        own = f"source: {json.dumps(source)}\n" if source["url"] else ""
        super().configure(f"settle_seconds: {settle_seconds}\n{own}{yaml}")

    def look(self, *, when_due=False):
        from dropflow.airflow.looking import look

        if not when_due:
            with self.warehouses() as warehouses:
                warehouses.main.execute("UPDATE dropflow.sources SET next_look_at = now()")
        return look(self.watch, 1, in_store_too=True)

    def wait_for_work(self):
        """Until all that has been sent is ready."""

        def is_ready():
            found = self.look()
            assert not found.problem
            return found.work and not self.sql("SELECT 1 FROM dropflow.source_files WHERE coming ~ '^[0-9]'")

        wait_until(is_ready, "the files to be ready", timeout=30, interval=0.1)

    def take(self):
        from dropflow.airflow.taking import take

        with on_a_worker():
            return take(self.watch).files

    def run(self, *claims):
        with on_a_worker(), self.warehouses() as warehouses:
            feed = for_task(warehouses, self.feed)
            return load_batch(feed, [claim.key for claim in claims], warehouses, ORIGIN)

    def run_feed(self):
        self.wait_for_work()
        return self.run(*self.take())

    def send(self, text, name="a.csv"):
        self.sender.put(name, text)
        [entry] = self.run_feed()
        return entry

    def is_idle(self):
        found = self.look()
        return not (found.work or found.problem or self.state().waiting)

    def state(self):
        with self.warehouses() as warehouses:
            return snapshot(warehouses, [self.feed])[0]

    def values(self, column="id"):
        return sorted(value for (value,) in self.rows(column))
