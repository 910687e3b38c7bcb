"""Connections that give up their locks when their worker goes quiet."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]

SILENCE_SECONDS = 30

_SESSION_SETTINGS = {
    # A worker cut off from the network.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "4",
    "tcp_user_timeout": f"{SILENCE_SECONDS}s",
    # A worker killed while a long statement runs.
    "client_connection_check_interval": "5s",
    # A worker frozen between statements. For one frozen inside a COPY, see `locks`.
    "idle_in_transaction_session_timeout": f"{SILENCE_SECONDS}s",
    # An ALTER TABLE queued behind a long query holds up every other reader, so it gives way.
    "lock_timeout": "10s",
    # The file is archived on the strength of the commit.
    "synchronous_commit": "on",
    # What is read after taking a lock must include the work of its last holder.
    "default_transaction_isolation": "read committed",
    # Typed values turned back into text must not depend on the server's locale.
    "DateStyle": "ISO",
    "TimeZone": "UTC",
}


def connect(dsn: str) -> Connection:
    """A connection in autocommit mode; use `with connection.transaction()` to group statements."""
    connection = psycopg.connect(
        dsn,
        autocommit=True,
        client_encoding="utf8",
        fallback_application_name="dropflow",
        connect_timeout=10,
        keepalives_idle=10,
        keepalives_interval=5,
        keepalives_count=4,
    )
    _set(connection, _SESSION_SETTINGS)
    return connection


@contextmanager
def with_settings(connection: Connection, settings: Mapping[str, str]) -> Iterator[None]:
    """For a statement that cannot run in a transaction, and so has no SET LOCAL."""
    query = "SELECT name, current_setting(name) FROM unnest(%s::text[]) AS name"
    former: dict[str, str] = dict(connection.execute(query, (list(settings),)).fetchall())
    _set(connection, settings)
    try:
        yield
    finally:
        _set(connection, former)


def _set(connection: Connection, settings: Mapping[str, str]) -> None:
    connection.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS s (name, value)",
        (list(settings), list(settings.values())),
    )


@contextmanager
def kept_alive(connection: Connection) -> Iterator[None]:
    """For a transaction whose worker reads for long between statements. A frozen worker still goes silent."""
    done = threading.Event()

    def show_life() -> None:
        while not done.wait(SILENCE_SECONDS / 3):
            with suppress(psycopg.Error):  # the next real statement meets the same
                connection.execute("SELECT")

    thread = threading.Thread(target=show_life, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
