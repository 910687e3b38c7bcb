"""A feed's ledger is in the database that holds its table. The main warehouse knows which one that is."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

import psycopg

from dropflow.errors import DropflowError
from dropflow.ledger import entries, memory
from dropflow.ledger.entries import Entry
from dropflow.ledger.migrations import migrate
from dropflow.postgres import Connection, connect
from dropflow.settings import MAIN_CONNECTION


class NoSuchLoad(DropflowError):
    """No ledger that answers has the id."""


class Warehouses:
    """Connects on first use, and brings each ledger up to date.

    :param dsn_of: the address of an Airflow connection, by its name.
    """

    def __init__(self, dsn_of: Callable[[str], str]) -> None:
        self.dsn_of = dsn_of
        self._open: dict[str, Connection] = {}
        self._away: dict[str, psycopg.OperationalError] = {}  # each try can take ten seconds
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __getitem__(self, name: str) -> Connection:
        if name not in self._open:
            if name in self._away:
                raise self._away[name]
            try:
                connection = self._stack.enter_context(connect(self.dsn_of(name)))
            except psycopg.OperationalError as error:
                self._away[name] = error
                raise
            migrate(connection)
            self._open[name] = connection
        return self._open[name]

    @property
    def main(self) -> Connection:
        return self[MAIN_CONNECTION]

    def name_for(self, feed: str) -> str:
        """As the feed's settings were when it last claimed files."""
        return memory.of_feed(self.main, feed).connection or MAIN_CONNECTION

    def of_feed(self, feed: str) -> Connection:
        return self[self.name_for(feed)]

    def new_ids(self, ledger: Connection, count: int) -> list[int]:
        """All come from the main warehouse, so that a `load_id` names one entry among all the ledgers."""
        if ledger is not self.main:
            entries.skip_ids_up_to(self.main, entries.last_id(ledger))
        return entries.new_ids(self.main, count)

    def find(self, load_id: int) -> tuple[Connection, Entry]:
        away = ""
        for name in self._names():
            try:
                if entry := entries.by_id(self[name], load_id):
                    return self[name], entry
            except (psycopg.OperationalError, DropflowError):
                if name == MAIN_CONNECTION:
                    raise
                away += f" The database of connection '{name}' did not answer."
        raise NoSuchLoad(
            f"There is no load {load_id}. The ids are in column load_id of dropflow.files.{away}"
        )

    def _names(self) -> Iterator[str]:
        yield MAIN_CONNECTION
        yield from sorted(set(memory.connections(self.main).values()))
