"""Questions that people ask of the ledger. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dropflow.ledger import entries
from dropflow.ledger.entries import Entry
from dropflow.postgres import Connection

PAGE_ENTRIES = 50


@dataclass(frozen=True)
class Page:
    """Entries, newest first, and the `before` that gives the next page if there is one."""

    entries: list[Entry]
    older: int | None


def files_by_state(connection: Connection) -> defaultdict[str, Counter[str]]:
    """For each feed, how many entries it has in each state."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    query = "SELECT feed, state, count(*) FROM dropflow.files GROUP BY feed, state"
    for feed, state, files in connection.execute(query):
        counts[feed][state] = files
    return counts


def rows_over_time(connection: Connection, step: timedelta, steps: int) -> defaultdict[str, list[int]]:
    """For each feed, the rows loaded in each of the last `steps` periods, oldest first."""
    series: defaultdict[str, list[int]] = defaultdict(lambda: [0] * steps)
    query = """
        SELECT feed, floor(date_part('epoch', now() - finished_at) / %s)::int AS age, sum(rows)
        FROM dropflow.files WHERE state = 'loaded' AND finished_at > now() - %s AND finished_at <= now()
        GROUP BY feed, age
    """
    for feed, age, rows in connection.execute(query, (step.total_seconds(), step * steps)):
        series[feed][-1 - age] = int(rows)
    return series


def search(
    connection: Connection,
    feeds: Sequence[str],
    *,
    text: str = "",
    state: str = "",
    before: int | None = None,
) -> Page:
    """These feeds' entries whose name or reason holds `text`. Paged by id, so a deep page costs no more."""
    conditions = ["feed = ANY (%(feeds)s)"]
    if text:
        conditions.append("strpos(lower(concat_ws(E'\\n', name, reason)), lower(%(text)s)) > 0")
    if state:
        conditions.append("state = %(state)s")
    if before is not None:
        conditions.append("load_id < %(before)s")
    query = f"{' AND '.join(conditions)} ORDER BY load_id DESC LIMIT {PAGE_ENTRIES + 1}"
    found = entries.select(connection, query, feeds=list(feeds), text=text, state=state, before=before)
    shown = found[:PAGE_ENTRIES]
    return Page(shown, shown[-1].load_id if len(found) > PAGE_ENTRIES else None)


def merged(pages: Sequence[Page]) -> Page:
    """One page out of those of several ledgers."""
    found = sorted((entry for page in pages for entry in page.entries), key=lambda entry: -entry.load_id)
    shown = found[:PAGE_ENTRIES]
    has_more = len(found) > PAGE_ENTRIES or any(page.older for page in pages)
    return Page(shown, shown[-1].load_id if has_more else None)


def loaded_in_run(connection: Connection, feed: str, run_id: str) -> tuple[int, int]:
    """How many files and rows a DAG run loaded, over all its tasks and tries."""
    [(files, rows)] = connection.execute(
        """
        SELECT count(*), coalesce(sum(rows), 0) FROM dropflow.files
        WHERE feed = %s AND run_id = %s AND state = 'loaded' AND reason IS NULL
        """,
        (feed, run_id),
    )
    return files, int(rows)


def finished_since(connection: Connection, moment: datetime) -> set[str]:
    """The feeds that have a newer entry."""
    query = "SELECT DISTINCT feed FROM dropflow.files WHERE finished_at > %s"
    return {feed for (feed,) in connection.execute(query, (moment,))}


def arrived_since(connection: Connection, feed: str, moment: datetime) -> list[tuple[int, str]]:
    """The id and name of each file that came, whatever became of it. A duplicate has its original's id."""
    query = """
        SELECT coalesce(duplicate_of, load_id), name FROM dropflow.files
        WHERE feed = %(feed)s AND finished_at > %(moment)s AND arrived_at > %(moment)s AND state <> 'unloaded'
    """
    return [(load_id, name) for load_id, name in connection.execute(query, {"feed": feed, "moment": moment})]


def totals(connection: Connection) -> dict[tuple[str, str], tuple[int, int]]:
    """Files and rows, by feed and state. An unloaded file still counts as loaded, so that these only grow."""
    query = """
        SELECT feed, replace(state, 'unloaded', 'loaded'), count(*), sum(rows)
        FROM dropflow.files GROUP BY 1, 2
    """
    return {(feed, state): (files, int(rows)) for feed, state, files, rows in connection.execute(query)}


def latest_load(connection: Connection, feed: str) -> Entry | None:
    found = entries.select(
        connection, "feed = %(feed)s AND state = 'loaded' ORDER BY load_id DESC LIMIT 1", feed=feed
    )
    return next(iter(found), None)
