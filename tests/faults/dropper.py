"""Drops numbered files into a feed of each mode, and remembers what each must become."""

import hashlib
import random
import secrets
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tests.faults.places import OnDisk
from tests.support.stack import wait_until

LARGE_ROWS = 150_000
# Each role's settings, and its share of the stream of files.
_ROLES = {
    "append": ("", 35),
    "resend": ("resend: replace\n", 20),
    "merge": ("mode: merge\nkey: id\n", 15),
    "replace": ("mode: replace\n", 15),
    "replace_by": ("replace_by: [shop]\n", 15),
    "quiet": ("", 0),
}
_HEADER = b"id,shop,note\n"
_NOTES = ("plain", "Zoë, 東京", 'a "quoted" word', "007", "back\\slash")
_IN_PLACE_SHARE = 0.1
_VERSIONS_OF_A_NAME = 4
_NAMES_IN_USE = 30


@dataclass(frozen=True)
class Drop:
    """:param rows: how many rows it brings. Of a growing export, the new ones.
    :param slots: the count and the summed hashes of those rows, by what a later file can take the place
        of: a key, a group, a name or the table.
    """

    feed: str
    name: str
    sha256: str
    rows: int
    slots: dict
    is_bad: bool = False


@dataclass(frozen=True)
class _Version:
    name: str
    count: int = 0  # of the files that have had this name
    content: bytes = _HEADER
    rows: int = 0


def row_hash(place, *cells):
    """The checker has Postgres work out the same number from each stored row."""
    return int(hashlib.md5("|".join((str(place), *cells)).encode()).hexdigest()[:15], 16)


class Dropper:
    """The quiet feed gets a file only when asked, so its sensor is deferred. The others are kept busy."""

    def __init__(self, stack, seed, places=None):
        prefix = f"faults_{secrets.token_hex(3)}"
        self.feed = {role: f"{prefix}_{role}" for role in _ROLES}
        self.roles = {feed: role for role, feed in self.feed.items()}
        self.feeds = list(self.roles)
        self.drops = []
        self.refused = 0
        self.places = places or OnDisk(stack)
        self._stack = stack
        self._random = random.Random(seed)
        self._lock = threading.RLock()
        self._latest = {}  # each feed's last small good file, as (number, drop, content)
        self._in_use = defaultdict(deque)  # each feed's names that will come again

    def create_feeds(self):
        for feed, role in self.roles.items():
            self.places.create_feed(feed, _ROLES[role][0])
        wait_until(
            lambda: all(self._stack.waiting_run(f"feed_{feed}") for feed in self.feeds), "the feeds to wait"
        )

    @contextmanager
    def dropping(self, files_a_second):
        """Yields the dropping thread's future, which is done early only if that failed."""
        stop = threading.Event()

        def keep_dropping():
            due = time.monotonic()
            while not stop.wait(due - time.monotonic()):
                self.any_file()
                # Time spent on writing is made up for, but a long hold-up is not.
                due = max(due + 1 / files_a_second, time.monotonic() - 1)

        with ThreadPoolExecutor(1) as thread:
            dropping = thread.submit(keep_dropping)
            try:
                yield dropping
            finally:
                stop.set()
            dropping.result()

    # Each of these returns None if the volume had no room for the file.

    def any_file(self):
        [role] = self._random.choices(list(_ROLES), [share for _, share in _ROLES.values()])
        kinds = {
            self.good: 72,
            self.bad: 4,
            # Nothing says what becomes of a duplicate when its original is sent again with other rows.
            self.duplicate: 0 if role == "resend" else 4,
            self.again: {"append": 20, "resend": 100}.get(role, 0),
        }
        [kind] = self._random.choices(list(kinds), list(kinds.values()))
        return kind(self.feed[role])

    def good(self, feed, rows=None):
        with self._lock:
            number, keys = len(self.drops), self._new_keys(rows)
            if self.roles[feed] in ("merge", "replace_by") and feed in self._latest:
                # Overwriting rows of the file before makes any two that load out of order show.
                keys.append((f"{self._latest[feed][0]}-0",) * 2)
            drop, content = self._compose(feed, _Version(self._next_name()), keys)
            if self._write(drop, content) is None:
                return None
            if not rows:
                self._latest[feed] = number, drop, content
            return drop

    def bad(self, feed):
        """Good rows come first, and none of them may reach the table."""
        with self._lock:
            start, keys = _Version(self._next_name()), self._new_keys(20)
            drop, content = self._compose(feed, start, keys, ending=b"one,cell,too,many\n")
            return self._write(replace(drop, is_bad=True, rows=0, slots={}), content)

    def duplicate(self, feed):
        with self._lock:
            if feed not in self._latest:
                return self.good(feed)
            _, original, content = self._latest[feed]
            return self._write(replace(original, name=self._next_name()), content)

    def again(self, feed):
        """Under a name that comes several times: with other rows in the resend feed, and otherwise grown."""
        with self._lock:
            in_use = self._in_use[feed]
            # To write over a file that is still waiting would lose it, and be no fault of Dropflow's.
            is_taken = in_use and self.places.is_taken(feed, in_use[0].name, in_use[0].count)
            last = in_use.popleft() if is_taken else _Version(self._next_name())
            start = _Version(last.name) if self.roles[feed] == "resend" else last
            drop, content = self._compose(feed, start, self._new_keys())
            if self._write(drop, content, over=last.content if last.count else None) is None:
                return None
            if last.count + 1 < _VERSIONS_OF_A_NAME and len(in_use) < _NAMES_IN_USE:
                in_use.append(_Version(last.name, last.count + 1, content, start.rows + drop.rows))
            return drop

    def _next_name(self):
        return f"{len(self.drops):06}.csv"

    def _new_keys(self, count=None):
        """Each row's id and shop."""
        number = len(self.drops)
        return [(f"{number}-{index}", f"{number}-{index % 2}") for index in range(count or 2 + number % 40)]

    def _compose(self, feed, start, keys, ending=b""):
        number, lines, slots = len(self.drops), [], {}
        for place, (row_id, shop) in enumerate(keys, start.rows + 1):
            note = f"{_NOTES[place % len(_NOTES)]} from {number}"
            lines.append('{},{},"{}"\n'.format(row_id, shop, note.replace('"', '""')))
            by_role = {"merge": row_id, "replace_by": shop, "resend": start.name, "replace": "the table"}
            slot = by_role.get(self.roles[feed], number)
            count, total = slots.get(slot, (0, 0))
            slots[slot] = count + 1, total + row_hash(place, row_id, shop, note)
        content = start.content + "".join(lines).encode() + ending
        return Drop(feed, start.name, hashlib.sha256(content).hexdigest(), len(keys), slots), content

    def _write(self, drop, content, over=None):
        in_place = self._random.random() < _IN_PLACE_SHARE
        if not self.places.send(drop.feed, drop.name, content, in_place=in_place, over=over):
            self.refused += 1
            return None
        self.drops.append(drop)
        return drop
