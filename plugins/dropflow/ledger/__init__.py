"""What Dropflow remembers, in the schema `dropflow`: claims, entries, and what each feed has learned."""

from collections.abc import Iterator
from contextlib import contextmanager

from dropflow.ledger.migrations import migrate
from dropflow.postgres import Connection, connect
from dropflow.postgres.connection import dsn_from_environment

__all__ = ["ledger_from_environment", "migrate", "open_ledger"]


@contextmanager
def open_ledger(dsn: str) -> Iterator[Connection]:
    """A connection to a warehouse whose ledger is up to date."""
    with connect(dsn) as connection:
        migrate(connection)
        yield connection


@contextmanager
def ledger_from_environment() -> Iterator[Connection]:
    """For commands."""
    with dsn_from_environment() as dsn, open_ledger(dsn) as connection:
        yield connection
