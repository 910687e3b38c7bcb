"""Drops numbered files into four feeds, and remembers what each must become."""

import hashlib
import random
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tests.faults.places import OnDisk
from tests.support.stack import wait_until

LARGE_ROWS = 150_000
_NOTES = ("plain", "Zoë, 東京", 'a "quoted" word', "007", "back\\slash")


@dataclass(frozen=True)
class Drop:
    feed: str
    name: str
    sha256: str
    is_bad: bool
    row_hashes: dict  # by the row's id


def row_hash(place, row_id, note):
    """The checker has Postgres work out the same number from each stored row."""
    return int(hashlib.md5(f"{place}|{row_id}|{note}".encode()).hexdigest()[:15], 16)


class Dropper:
    """Three feeds are kept busy. The quiet one gets a file only when asked, so its sensor is deferred."""

    def __init__(self, stack, seed, places=None):
        prefix = f"faults_{secrets.token_hex(3)}"
        self.feeds = [f"{prefix}_{role}" for role in ("a", "b", "merge", "quiet")]
        *self.appending, self.merging, self.quiet = self.feeds
        self.drops = []
        self.refused = 0
        self.places = places or OnDisk(stack)
        self._stack = stack
        self._random = random.Random(seed)
        self._lock = threading.RLock()
        self._latest = {}  # each feed's last small good file, as (drop, content)

    def create_feeds(self):
        for feed in self.feeds:
            self.places.create_feed(feed, "mode: merge\nkey: id\n" if feed == self.merging else "")
        wait_until(
            lambda: all(self._stack.waiting_run(f"feed_{feed}") for feed in self.feeds), "the feeds to wait"
        )

    @contextmanager
    def dropping(self, files_a_second):
        stop = threading.Event()

        def keep_dropping():
            while not stop.wait(1 / files_a_second):
                feed = self._random.choice([*self.appending, self.merging])
                self._random.choices((self.good, self.bad, self.duplicate), (92, 4, 4))[0](feed)

        with ThreadPoolExecutor(1) as thread:
            dropping = thread.submit(keep_dropping)
            try:
                yield
            finally:
                stop.set()
            dropping.result()

    # Each of these returns None if the volume had no room for the file.

    def good(self, feed, rows=None):
        with self._lock:
            ids = self._new_ids(rows or 2 + len(self.drops) % 40)
            if feed == self.merging and feed in self._latest:
                # Overwriting a row of the file before makes any two that load out of order show.
                ids.append(next(iter(self._latest[feed][0].row_hashes)))
            drop, content = self._compose(feed, ids)
            if self._write(drop, content) is None:
                return None
            if not rows:
                self._latest[feed] = drop, content
            return drop

    def bad(self, feed):
        """Good rows come first, and none of them may reach the table."""
        with self._lock:
            drop, content = self._compose(feed, self._new_ids(20), ending="one,cell,too many\n")
            return self._write(replace(drop, is_bad=True, row_hashes={}), content)

    def duplicate(self, feed):
        with self._lock:
            if feed not in self._latest:
                return self.good(feed)
            original, content = self._latest[feed]
            return self._write(replace(original, name=self._next_name()), content)

    def _next_name(self):
        return f"{len(self.drops):06}.csv"

    def _new_ids(self, count):
        return [f"{len(self.drops)}-{index}" for index in range(count)]

    def _compose(self, feed, ids, ending=""):
        lines, hashes = ["id,note\n"], {}
        for place, row_id in enumerate(ids, 1):
            note = f"{_NOTES[place % len(_NOTES)]} from {len(self.drops)}"
            lines.append('{},"{}"\n'.format(row_id, note.replace('"', '""')))
            hashes[row_id] = row_hash(place, row_id, note)
        content = "".join([*lines, ending]).encode()
        return Drop(feed, self._next_name(), hashlib.sha256(content).hexdigest(), False, hashes), content

    def _write(self, drop, content):
        if not self.places.send(drop.feed, drop.name, content):
            self.refused += 1
            return None
        self.drops.append(drop)
        return drop
