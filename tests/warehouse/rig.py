"""A feed on a real folder and a real Postgres, driven as the DAG drives it."""

import os
import subprocess
import sys
import time

import psycopg
from psycopg import sql

from dropflow.feeds import Feed, settings_dir
from dropflow.folder import Rules
from dropflow.loading import Origin, load_batch
from dropflow.warehouse import table_name

ORIGIN = Origin("feed_orders", "run-1", 0)


class Rig:
    def __init__(self, name, dsn):
        self.feed, self.dsn = Feed(name), dsn
        self.folder = self.feed.folder
        self.folder.places.waiting.mkdir(parents=True)

    def configure(self, yaml):
        (settings_dir() / f"{self.feed.name}.yaml").write_text(yaml)

    def claim(self, text=None, name="a.csv"):
        """Drops a file, if given one, and claims the one file that is waiting."""
        if text is not None:
            (self.folder.places.waiting / name).write_bytes(text.encode())
        [claim] = self.folder.claim(self.folder.scan(Rules(settle_seconds=0)).ready)
        return claim

    def run(self, *claims):
        return load_batch(self.feed, [claim.key for claim in claims], self.dsn, ORIGIN)

    def load(self, text=None, name="a.csv"):
        [outcome] = self.run(self.claim(text, name))
        return outcome

    def start_worker(self, claims, sabotage):
        """Loads in another process, after running the code in `sabotage` there."""
        script = f"""
import os, signal
from dropflow import feeds, folder, loading, warehouse
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
{sabotage}
keys = {[claim.key for claim in claims]!r}
loading.load_batch(feeds.Feed({self.feed.name!r}), keys, {self.dsn!r}, loading.Origin())
"""
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.DEVNULL)

    def sql(self, statement):
        with psycopg.connect(self.dsn) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def rows(self, *columns):
        return self.sql(
            sql.SQL("SELECT {} FROM {} ORDER BY _load_id, _row").format(
                sql.SQL(", ").join(map(sql.Identifier, columns)),
                sql.Identifier("public", table_name(self.feed.name)),
            )
        )

    def columns(self):
        return dict(
            self.sql(
                sql.SQL(
                    "SELECT column_name, udt_name FROM information_schema.columns "
                    "WHERE table_name = {} AND column_name NOT IN ('_load_id', '_row')"
                ).format(table_name(self.feed.name))
            )
        )

    def states(self):
        return [state for (state,) in self.sql("SELECT state FROM dropflow.files ORDER BY load_id")]

    def files_in(self, stage):
        return sorted(path.name for path in getattr(self.folder.places, stage).rglob("*.csv"))

    def wait_until(self, query):
        deadline = time.monotonic() + 60
        while not self.sql(query):
            assert time.monotonic() < deadline, f"never true: {query}"
            time.sleep(0.01)
