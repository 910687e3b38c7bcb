"""Advisory locks, all taken as a transaction begins and always in the same order, so none can deadlock."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg import errors

from dropflow.postgres.connection import SILENCE_SECONDS, Connection

# No Postgres timeout ends a COPY whose client is frozen, since its kernel still answers keepalives.
# A live worker has its data at hand throughout one, so whoever is kept waiting ends a silent one.
_END_FROZEN_HOLDERS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user
  AND state = 'active' AND wait_event_type = 'Client' AND query_start < now() - make_interval(secs => %s)
  AND pid IN (
    SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = ANY (%s::bigint[])
  )
"""


@contextmanager
def locked_transaction(connection: Connection, scope: str, *within: str, exclusive: bool) -> Iterator[None]:
    """A transaction that holds `scope`, shared or not, and has each name `within` it to itself.

    Waits for as long as the holders are at work.
    """
    ids = [_lock_id(scope), *sorted({_lock_id(f"{scope}\0{name}") for name in within})]
    first = "pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared"
    statement = f"""
        SELECT CASE WHEN position = 1 THEN {first}(id) ELSE pg_advisory_xact_lock(id) END
        FROM unnest(%s::bigint[]) WITH ORDINALITY AS wanted (id, position)
    """
    while True:
        acquired = False
        try:
            with connection.transaction():
                connection.execute(statement, (ids,))
                acquired = True
                yield
                return
        except errors.LockNotAvailable:
            if acquired:
                raise
            connection.execute(_END_FROZEN_HOLDERS, (SILENCE_SECONDS, ids))


def feed_scope(feed: str) -> str:
    return f"feed {feed}"


def scopes_in_use(connection: Connection, scopes: Sequence[str]) -> set[str]:
    """Those that a transaction holds now."""
    query = """
        SELECT classid::bigint << 32 | objid::bigint FROM pg_locks
        WHERE locktype = 'advisory' AND granted
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    """
    held = {lock_id for (lock_id,) in connection.execute(query)}
    return {scope for scope in scopes if _lock_id(scope) in held}


def _lock_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"dropflow {name}".encode()).digest()[:8], signed=True)
