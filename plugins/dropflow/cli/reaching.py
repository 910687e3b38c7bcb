"""How a command reaches the warehouses: inside a stack through Airflow, elsewhere by variables."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from dropflow.airflow.internals.context import read_connections_from_the_database
from dropflow.errors import DropflowError

if TYPE_CHECKING:
    from dropflow.feeds import Feed
    from dropflow.ledger.warehouses import Warehouses


@contextmanager
def warehouses() -> Iterator["Warehouses"]:
    """Nothing tries again here, so a database error in the block becomes a plain message."""
    import psycopg

    from dropflow.ledger.warehouses import Warehouses

    try:
        with Warehouses(_stored_dsn if is_in_a_stack() else _dsn_from_variables) as opened:
            yield opened
    except psycopg.Error as error:
        raise DropflowError(f"The warehouse could not do that: {error}") from error


def feed_named(name: str) -> "Feed":
    from dropflow.feeds import known_feeds

    feeds = {feed.name: feed for feed in known_feeds()}
    if name not in feeds:
        raise DropflowError(f"There is no feed '{name}'. The feeds are: {', '.join(feeds) or 'none'}.")
    return feeds[name]


def announce(feed: str, **extra: Any) -> None:
    """Give the table's Asset an event, as a feed's run does."""
    if is_in_a_stack():
        with redirect_stdout(sys.stderr):
            from dropflow.airflow.feed_dag import table_asset
            from dropflow.airflow.internals.outside_tasks import emit_asset_event

            emit_asset_event(table_asset(feed).name, **extra)


def add_confirmation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--confirm", metavar="yes", default="", help="answer the question")


def confirm(question: str, answer: str) -> None:
    if not answer:
        print(f"{question}\nType yes to go on: ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip()
    if answer != "yes":
        raise DropflowError("Nothing was changed. In a script, add CONFIRM=yes.")


def is_in_a_stack() -> bool:
    return "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" in os.environ and "AIRFLOW__CORE__FERNET_KEY" in os.environ


def prepare_airflow() -> None:
    """Before anything imports it."""
    if is_in_a_stack():
        os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "WARNING"
        read_connections_from_the_database()


def _stored_dsn(name: str) -> str:
    with redirect_stdout(sys.stderr):  # Airflow logs to it
        from dropflow.airflow.internals.outside_tasks import stored_dsn

        return stored_dsn(name)


def _dsn_from_variables(name: str) -> str:
    from dropflow.settings import MAIN_CONNECTION

    variable = "DROPFLOW_WAREHOUSE" if name == MAIN_CONNECTION else f"AIRFLOW_CONN_{name.upper()}"
    if not os.environ.get(variable):
        raise DropflowError(
            f"{variable} is not set. Run this through make, or set it to the database's "
            "address, such as postgresql://user:password@localhost/warehouse."
        )
    return os.environ[variable]
