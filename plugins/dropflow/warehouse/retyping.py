"""Giving a column that already holds values the type that the settings now declare."""

from collections.abc import Callable

import pyarrow as pa
from psycopg import errors, sql

from dropflow.errors import BadFile, SettingsError
from dropflow.postgres import Connection
from dropflow.warehouse.tables import POSTGRES_TYPES, Table

_ROWS_AT_ONCE = 20_000

Respell = Callable[[pa.Array], pa.Array]


def retype_column(connection: Connection, table: Table, name: str, kind: str, respell: Respell) -> None:
    """:param respell: checks stored text as a file's is checked. Postgres would guess at 03/04/2026."""
    column = sql.Identifier(name)
    try:
        _cast(connection, table.identifier, column, "text")
        _respell(connection, table.identifier, column, respell)
        _cast(connection, table.identifier, column, kind)
    except (BadFile, errors.DataError, errors.IntegrityError, errors.FeatureNotSupported) as error:
        raise SettingsError(
            f"Column '{name}' of table '{table}' cannot become {kind}: {error}\n"
            "Change that in the table, or take the type out of the feed's settings. Nothing was changed."
        ) from error


def _cast(connection: Connection, table: sql.Identifier, column: sql.Identifier, kind: str) -> None:
    statement = sql.SQL("ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}")
    connection.execute(statement.format(table, column, sql.SQL(POSTGRES_TYPES[kind])))


def _respell(connection: Connection, table: sql.Identifier, column: sql.Identifier, respell: Respell) -> None:
    with connection.cursor("respell") as stored:
        stored.execute(sql.SQL("SELECT ctid, {0} FROM {1} WHERE {0} IS NOT NULL").format(column, table))
        while rows := stored.fetchmany(_ROWS_AT_ONCE):
            converted = respell(pa.array([value for _, value in rows], pa.string())).to_pylist()
            changes = {place: new for (place, old), new in zip(rows, converted, strict=True) if new != old}
            # As literals, because psycopg would take a % in the table's name for a placeholder.
            connection.execute(
                sql.SQL(
                    "UPDATE {} AS stored SET {} = change.value FROM unnest({}::tid[], {}::text[]) "
                    "AS change (place, value) WHERE stored.ctid = change.place"
                ).format(table, column, list(changes), list(changes.values()))
            )
