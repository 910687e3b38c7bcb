"""A feed on a real folder and a real Postgres, driven as the DAG drives it."""

import os
import subprocess
import sys
import time

import psycopg
from psycopg import sql

from dropflow.cli import main
from dropflow.feeds import Feed, settings_dir
from dropflow.ledger.warehouses import Warehouses
from dropflow.pipeline.claiming import claim_for_feed
from dropflow.pipeline.loading import Origin, load_batch
from dropflow.sources import Rules
from dropflow.warehouse.tables import Target

ORIGIN = Origin("feed_orders", "run-1", 0)


class Rig:
    def __init__(self, name, dsn):
        self.feed, self.dsn = Feed(name), dsn
        self.store = self.feed.store
        self.waiting = self.feed.folder.places.waiting
        self.waiting.mkdir(parents=True, exist_ok=True)

    def warehouses(self):
        return Warehouses(self.dsns().get)

    def dsns(self):
        return {"warehouse": self.dsn, "company": os.environ.get("AIRFLOW_CONN_COMPANY")}

    def configure(self, yaml):
        (settings_dir() / f"{self.feed.name}.yaml").write_text(yaml)

    def drop(self, content, name="a.csv"):
        path = self.waiting / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def claim_ready(self, settle_seconds=0):
        """As the sensor does. The files count as settled, and `settle_seconds` only orders them."""
        ready = self.feed.folder.scan(Rules(settle_seconds=0, in_order=False)).ready
        with self.warehouses() as warehouses:
            return claim_for_feed(warehouses, self.feed, Rules(settle_seconds=settle_seconds), ready)

    def claim(self, content=None, name="a.csv"):
        """Drops a file, if given one, and claims the one file that is waiting."""
        before = self.store.claimed_keys()
        if content is not None:
            self.drop(content, name)
        [claim] = [file for file in self.claim_ready() if file.key not in before]
        return claim

    def run(self, *claims):
        with self.warehouses() as warehouses:
            return load_batch(self.feed, [claim.key for claim in claims], warehouses, ORIGIN)

    def send(self, content, name="a.csv"):
        """Drops a file and runs the feed. Returns the file's state."""
        return self.load(content, name).state

    def run_feed(self, settle_seconds=0):
        """One run of the feed's DAG."""
        return self.run(*self.claim_ready(settle_seconds))

    def load(self, content=None, name="a.csv"):
        [entry] = self.run(self.claim(content, name))
        return entry

    def retry(self):
        assert main(["retry", self.feed.name]) == 0
        return self.run_feed()

    def accept(self, entry):
        assert main(["accept", str(entry.load_id)]) == 0
        [accepted] = self.run_feed()
        return accepted

    def start_worker(self, claims, sabotage):
        """Loads in another process, after running the code in `sabotage` there."""
        script = f"""
import os, signal
from dropflow import feeds
from dropflow.ledger import entries
from dropflow.pipeline import loading, steps
from dropflow.store import DiskStore
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
{sabotage}
keys = {[claim.key for claim in claims]!r}
warehouses = loading.Warehouses({self.dsns()!r}.get)
loading.load_batch(feeds.Feed({self.feed.name!r}), keys, warehouses, loading.Origin())
"""
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.DEVNULL)

    def sql(self, statement, dsn=None):
        with psycopg.connect(dsn or self.dsn) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def rows(self, *columns):
        return self.sql(
            sql.SQL("SELECT {} FROM {} ORDER BY _load_id, _row").format(
                sql.SQL(", ").join(map(sql.Identifier, columns)),
                sql.Identifier("public", Target(self.feed.name).table().name),
            )
        )

    def columns(self):
        return dict(
            self.sql(
                sql.SQL(
                    "SELECT column_name, udt_name FROM information_schema.columns "
                    "WHERE table_name = {} AND column_name NOT IN ('_load_id', '_row')"
                ).format(Target(self.feed.name).table().name)
            )
        )

    def states(self):
        return [state for (state,) in self.sql("SELECT state FROM dropflow.files ORDER BY seen_at, load_id")]

    def files_in(self, stage):
        return sorted(path.name for path in getattr(self.feed.folder.places, stage).rglob("*.csv"))

    def wait_until(self, query):
        deadline = time.monotonic() + 60
        while not self.sql(query):
            assert time.monotonic() < deadline, f"never true: {query}"
            time.sleep(0.01)
