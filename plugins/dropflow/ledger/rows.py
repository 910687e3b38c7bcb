"""Dataclasses to and from the ledger's rows."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from json import dumps
from typing import TYPE_CHECKING, Any, TypeVar

from psycopg import Cursor

from dropflow.postgres import Connection

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Row = TypeVar("Row", bound="DataclassInstance")


def run(connection: Connection, query: str, **values: object) -> Cursor[tuple[Any, ...]]:
    # A plan prepared while the ledger is small would go on scanning all of it as a batch fills it.
    return connection.execute(query, values, prepare=False)


def select(connection: Connection, kind: type[Row], table: str, where: str, **values: object) -> list[Row]:
    query = f"SELECT {', '.join(field.name for field in fields(kind))} FROM {table} WHERE {where}"
    return [kind(*row) for row in run(connection, query, **values)]


def insert(connection: Connection, table: str, rows: Sequence[dict[str, Any]], otherwise: str = "") -> None:
    """In one statement. Every row has the same keys."""
    if rows:
        columns = ", ".join(rows[0])
        source = f"json_populate_recordset(NULL::{table}, %(rows)s::json) AS new"
        query = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source} {otherwise}"
        run(connection, query, rows=dumps(rows, default=datetime.isoformat))


def storable(text: str) -> str:
    """Text that may quote a file, with nothing in it that Postgres refuses."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
