"""Compares what was dropped with the ledger, the folders and the tables."""

import hashlib
from collections import Counter, defaultdict
from functools import partial

from psycopg import sql

from tests.faults.places import STAGES

_ROWS_BY_CONTENT = """
SELECT f.sha256, count(*),
       sum(('x' || left(md5(concat_ws('|', t._row, t.id, t.note)), 15))::bit(60)::bigint)
FROM {} t LEFT JOIN dropflow.files f ON f.load_id = t._load_id AND f.state = 'loaded'
GROUP BY 1
"""


def problems(stack, dropper):
    """One line for each thing that is wrong."""
    found = []
    for feed in dropper.feeds:
        drops = [drop for drop in dropper.drops if drop.feed == feed]
        for check in (_outcomes, partial(_places, dropper.places), _rows):
            found += [f"{feed}: {problem}" for problem in check(stack, feed, drops)]
        if not stack.waiting_run(f"feed_{feed}"):
            found.append(f"{feed}: it is not waiting")
    return found


def _outcomes(stack, feed, drops):
    entries = defaultdict(list)
    query = "SELECT name, state, sha256, rows, reason FROM dropflow.files WHERE feed = %s"
    for name, *entry in stack.sql(query, feed):
        entries[name].append(entry)
    loads = Counter()
    for drop in drops:
        own = entries.pop(drop.name, [])
        if len(own) != 1:
            yield f"{drop.name} has {len(own)} ledger entries: {own}"
            continue
        state, sha256, rows, reason = own[0]
        # Of two files with the same bytes, either may be the one that loads.
        allowed = (
            [("quarantined", 0)] if drop.is_bad else [("loaded", len(drop.row_hashes)), ("duplicate", 0)]
        )
        if (state, rows) not in allowed or sha256 != drop.sha256:
            yield f"{drop.name} has the wrong entry: {state}, {rows} rows, sha256 {sha256}, {reason}"
        loads[drop.sha256] += state == "loaded"
    for drop in drops:
        if not drop.is_bad and loads[drop.sha256] != 1:
            yield f"the content of {drop.name} was loaded {loads[drop.sha256]} times"
    for name in entries:
        yield f"{name} is in the ledger and was never dropped"


def _places(places, stack, feed, drops):
    copies = defaultdict(list)
    for stage in STAGES:
        for name, content in places.contents_of(stage, feed):
            copies[name].append((stage, hashlib.sha256(content).hexdigest()))
    for drop in drops:
        stage, own = "quarantine" if drop.is_bad else "archive", copies.pop(drop.name, [])
        if own != [(stage, drop.sha256)]:
            yield f"{drop.name} should be in {stage} alone and unaltered, and is in {own}"
    for name in copies:
        yield f"{name} is kept and was never dropped"


def _rows(stack, feed, drops):
    # Ids repeat only in duplicates and in the merge feed, where the last file to bring one wins.
    latest = {row_id: (drop.sha256, value) for drop in drops for row_id, value in drop.row_hashes.items()}
    counts, sums = Counter(), Counter()
    for sha256, value in latest.values():
        counts[sha256] += 1
        sums[sha256] += value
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
