"""Compares what was dropped with the ledger, the folders and the tables."""

import hashlib
from collections import Counter, defaultdict, namedtuple
from itertools import pairwise

from psycopg import sql

_Entry = namedtuple("_Entry", "name sha256 load_id state rows reason superseded_by seen_at committed")
_ENTRIES = """
SELECT name, sha256, load_id, state, rows, reason, superseded_by, seen_at, position
FROM dropflow.files LEFT JOIN (
    SELECT load_id, min(position) AS position FROM dropflow.changes WHERE feed = %s GROUP BY 1
) AS first_change USING (load_id)
WHERE feed = %s
"""
_ROWS_BY_CONTENT = """
SELECT f.sha256, count(*),
       sum(('x' || left(md5(concat_ws('|', t._row, t.id, t.shop, t.note)), 15))::bit(60)::bigint)
FROM {} t LEFT JOIN dropflow.files f ON f.load_id = t._load_id AND f.state = 'loaded'
GROUP BY 1
"""


def problems(stack, dropper):
    """One line for each thing that is wrong."""
    found = []
    for feed, role in dropper.roles.items():
        drops = [drop for drop in dropper.drops if drop.feed == feed]
        for check in (
            _ledger(stack, feed, role, drops),
            _places(dropper.places, feed, drops),
            _rows(stack, feed, drops),
        ):
            found += [f"{feed}: {problem}" for problem in check]
        if not stack.waiting_run(f"feed_{feed}"):
            found.append(f"{feed}: it is not waiting")
    return found


def _ledger(stack, feed, role, drops):
    entries = defaultdict(list)
    for entry in map(_Entry._make, stack.sql(_ENTRIES, feed, feed)):
        entries[entry.name, entry.sha256].append(entry)
    matched = []
    for drop in drops:
        own = entries.pop((drop.name, drop.sha256), [])
        if len(own) == 1:
            matched.append((drop, own[0]))
        else:
            yield f"{drop.name} has {len(own)} ledger entries: {own}"
    for name, sha256 in entries:
        yield f"{name} is in the ledger with sha256 {sha256}, and was never dropped so"
    yield from _outcomes(matched)

    # Appended files load side by side, except for those of one name.
    queues = defaultdict(list)
    for drop, entry in matched:
        queues[drop.name if role in ("append", "resend", "quiet") else feed].append(entry)
    for queue in queues.values():
        yield from _order(queue)
        yield from _succession(queue, replaces=role in ("replace", "resend"))


def _outcomes(matched):
    loads = Counter(drop.sha256 for drop, entry in matched if entry.state == "loaded")
    for drop, entry in matched:
        # Of two files with the same bytes, either may be the one that loads.
        allowed = [("quarantined", 0)] if drop.is_bad else [("loaded", drop.rows), ("duplicate", 0)]
        if (entry.state, entry.rows) not in allowed:
            yield f"{drop.name} has the wrong entry: {entry.state}, {entry.rows} rows, {entry.reason}"
        if not drop.is_bad and loads[drop.sha256] != 1:
            yield f"the content of {drop.name} was loaded {loads[drop.sha256]} times"


def _order(queue):
    """A table shows only the last word, so each step towards it is checked in the ledger."""
    for earlier, later in pairwise(queue):
        if not earlier.seen_at < later.seen_at:
            yield f"{_label(later)} has its place before {_label(earlier)}"
        if not (earlier.committed and later.committed and earlier.committed < later.committed):
            yield f"{_label(later)} did not commit after {_label(earlier)}"


def _succession(queue, *, replaces):
    loads = [entry for entry in queue if entry.state == "loaded"]
    for load, following in pairwise([*loads, None]):
        successor = following.load_id if following and replaces else None
        if load.superseded_by != successor:
            yield f"{_label(load)} is superseded by {load.superseded_by}, not {successor}"


def _label(entry):
    return f"{entry.name} (load {entry.load_id})"


def _places(places, feed, drops):
    copies = defaultdict(list)
    for stage in places.stages:
        for name, content in places.contents_of(stage, feed):
            copies[name, hashlib.sha256(content).hexdigest()].append(stage)
    for drop in drops:
        stage, own = "quarantine" if drop.is_bad else "archive", copies.pop((drop.name, drop.sha256), [])
        if own != [stage]:
            yield f"{drop.name} should be in {stage} alone and unaltered, and is in {own}"
    for (name, _), stages in copies.items():
        yield f"{name} is in {stages} with bytes that were never dropped so"


def _rows(stack, feed, drops):
    # The last file to fill a slot wins.
    latest = {slot: (drop.sha256, *rows) for drop in drops for slot, rows in drop.slots.items()}
    counts, sums = Counter(), Counter()
    for sha256, count, total in latest.values():
        counts[sha256] += count
        sums[sha256] += total
    stored = {}
    if stack.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public' AND tablename = %s", feed):
        query = sql.SQL(_ROWS_BY_CONTENT).format(sql.Identifier(feed))
        stored = {sha256: (count, total) for sha256, count, total in stack.sql(query)}
    names = {drop.sha256: drop.name for drop in reversed(drops)}
    for sha256 in counts.keys() | stored.keys():
        name, (count, total) = names.get(sha256, "no known file"), stored.get(sha256, (0, 0))
        if count != counts[sha256]:
            yield f"the table has {count} rows of {name}, not {counts[sha256]}"
        elif total != sums[sha256]:
            yield f"rows of {name} were altered"
