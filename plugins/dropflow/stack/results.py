"""Where workers note that a task has ended, on a stack with no Redis: a database of its own in Postgres.

Celery's own database backend stores pickles. With it, any task could run code in the scheduler.
"""

import os
from collections.abc import Sequence
from typing import Any

import psycopg
from celery.backends.base import KeyValueStoreBackend

from dropflow.postgres import Connection

_TABLE = """
    CREATE TABLE IF NOT EXISTS results (
        key text PRIMARY KEY, value text NOT NULL, stored_at timestamptz NOT NULL
    );
    CREATE INDEX IF NOT EXISTS results_by_age ON results (stored_at)
"""
# Nothing else deletes old results.
_STORE = """
    WITH expired AS (DELETE FROM results WHERE stored_at < now() - interval '1 day' AND key <> %(key)s)
    INSERT INTO results VALUES (%(key)s, %(value)s, now())
    ON CONFLICT (key) DO UPDATE SET value = excluded.value, stored_at = excluded.stored_at
"""


def create_table(celery: Connection) -> None:
    celery.execute(_TABLE)


class PostgresResults(KeyValueStoreBackend):  # type: ignore[misc]
    key_t = str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The scheduler counts a task as running until it has the result, so a worker waits for Postgres.
        self.always_retry = True
        self._by_process: dict[int, Connection] = {}

    def exception_safe_to_retry(self, exc: Exception) -> bool:
        return isinstance(exc, psycopg.OperationalError)

    def get(self, key: str) -> str | None:
        return self.mget([key])[0]

    def mget(self, keys: Sequence[str]) -> list[str | None]:
        found = dict(self._execute("SELECT key, value FROM results WHERE key = ANY(%s)", [list(keys)]))
        return [found.get(key) for key in keys]

    def set(self, key: str, value: str) -> None:
        self._execute(_STORE, {"key": key, "value": value})
        self._close()  # or each idle slot of each worker would hold a connection

    def delete(self, key: str) -> None:
        self._execute("DELETE FROM results WHERE key = %s", [key])

    def _execute(self, query: str, values: Any) -> psycopg.Cursor[Any]:
        if kept := self._by_process.get(os.getpid()):
            try:
                return kept.execute(query, values)
            except psycopg.OperationalError:
                self._close()  # Postgres may have restarted since
        new = self._by_process[os.getpid()] = psycopg.connect(self.url, autocommit=True, connect_timeout=10)
        return new.execute(query, values)

    def _close(self) -> None:
        self._by_process.pop(os.getpid()).close()
