"""dropflow.claims: the files that have a place in the order and no entry yet.

A claim is written before its file moves to the store, and goes when the entry is written. A claim whose
file is not in the store keeps the place of a file that is still in the source.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from dropflow.errors import Question
from dropflow.ledger import rows
from dropflow.postgres import Connection

# In the same order everywhere, so that two workers cannot deadlock on them.
# An array is built once. With `IN`, Postgres runs the subquery for every row if it last saw the table empty.
_LOCKED = """claim_key = ANY (ARRAY(
    SELECT claim_key FROM dropflow.claims WHERE claim_key = ANY (%(keys)s) ORDER BY claim_key FOR UPDATE
))"""


@dataclass(frozen=True)
class Claim:
    """A file's place in the order is part of its key.

    :param identity: by which its source knows the file again. None if it came from the store.
    :param start: a checksum of its first bytes, if it was not whole when it was seen.
    :param settings: the text of the feed's settings, as the run that is loading the file found them.
    :param accepted: the questions that a user has answered with "load it".
    :param tries: those that ended in a worker's death or an unexplained error, and one that is under way.
    :param problem: why the last try failed.
    :param remote: for a file on a server, the source's `url` and the `file` to fetch from it.
    """

    claim_key: str
    feed: str
    name: str
    arrived_at: datetime
    claimed_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    identity: str | None = None
    start: str | None = None
    settings: str | None = None
    accepted: list[Question] = field(default_factory=list)
    tries: int = 0
    problem: str | None = None
    remote: dict[str, Any] | None = None


def of_feed(connection: Connection, feed: str) -> list[Claim]:
    return _select(connection, "feed = %(feed)s", feed=feed)


def by_keys(connection: Connection, keys: Sequence[str]) -> list[Claim]:
    return _select(connection, 'claim_key = ANY (%(keys)s) ORDER BY claim_key COLLATE "C"', keys=list(keys))


def to_fetch(connection: Connection, feed: str, *, but: Sequence[str], limit: int) -> list[Claim]:
    """Claims on a server's files, in order. Those that it has refused come last."""
    where = """
        feed = %(feed)s AND remote IS NOT NULL AND claim_key NOT IN (SELECT unnest(%(but)s::text[]))
        ORDER BY problem IS NOT NULL, claim_key COLLATE "C" LIMIT %(limit)s
    """
    return _select(connection, where, feed=feed, but=list(but), limit=limit)


def add(connection: Connection, claims: Sequence[Claim]) -> None:
    """Leaves out a key that has a claim or an entry already."""
    otherwise = """
        WHERE (SELECT load_id FROM dropflow.files WHERE claim_key = new.claim_key) IS NULL
        ON CONFLICT DO NOTHING
    """
    rows.insert(connection, "dropflow.claims", list(map(vars, claims)), otherwise)


def remove(connection: Connection, keys: Sequence[str]) -> None:
    _change(connection, "DELETE FROM dropflow.claims", keys)


def set_settings(connection: Connection, keys: Sequence[str], text: str) -> None:
    _change(connection, "UPDATE dropflow.claims SET settings = %(text)s", keys, text=text)


def note_problem(connection: Connection, keys: Sequence[str], problem: str | None) -> None:
    statement = "UPDATE dropflow.claims SET problem = %(problem)s"
    _change(connection, statement, keys, problem=problem and rows.storable(problem))


def start_try(connection: Connection, keys: Sequence[str]) -> list[Claim]:
    """Count a try before it begins, since a worker that dies can count nothing. Returns the claims.

    The one before does not count if it never ended and Postgres has restarted since.
    """
    statement = """
        UPDATE dropflow.claims SET tried_at = now(),
            tries = tries + 1 - coalesce(tried_at < pg_postmaster_start_time(), false)::int
    """
    _change(connection, statement, keys)
    return by_keys(connection, keys)


def end_try(connection: Connection, keys: Sequence[str], *, counts: bool, problem: str | None = None) -> None:
    statement = """
        UPDATE dropflow.claims SET tried_at = NULL,
            tries = greatest(0, tries - %(less)s), problem = %(problem)s
    """
    _change(connection, statement, keys, less=int(not counts), problem=problem and rows.storable(problem))


def _select(connection: Connection, where: str, **values: object) -> list[Claim]:
    return rows.select(connection, Claim, "dropflow.claims", where, **values)


def _change(connection: Connection, statement: str, keys: Sequence[str], **values: object) -> None:
    if keys:
        rows.run(connection, f"{statement} WHERE {_LOCKED}", keys=list(keys), **values)
