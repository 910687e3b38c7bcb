"""Giving a column that already holds values the type that the settings now declare."""

from collections.abc import Callable

import pyarrow as pa
from psycopg import errors, sql

from dropflow.errors import BadFile, SettingsError
from dropflow.postgres.connection import Connection
from dropflow.settings import FeedSettings
from dropflow.warehouse.tables import POSTGRES_TYPES, Shape, Target, table_of

ConvertText = Callable[[pa.Array, str, FeedSettings], pa.Array]

_ROWS_AT_ONCE = 20_000


def retype_columns(connection: Connection, target: Target, shape: Shape, convert: ConvertText) -> None:
    table = table_of(target.feed)
    for name, kind in shape.to_retype(target).items():
        column = sql.Identifier(name)
        # Text is as its sender wrote it. Any other type is spelled by Postgres, whatever the feed's formats.
        spelling = target.settings if shape.types[name] == "text" else FeedSettings()
        try:
            _cast(connection, table, column, "text")
            _respell(connection, table, column, kind, spelling, convert)
            _cast(connection, table, column, kind)
        except (BadFile, errors.DataError, errors.IntegrityError, errors.FeatureNotSupported) as error:
            raise SettingsError(
                f"Column '{name}' of table '{target.feed}' cannot become {kind}: {error}\n"
                "Change that in the table, or take the type out of the feed's settings. Nothing was changed."
            ) from error


def _cast(connection: Connection, table: sql.Identifier, column: sql.Identifier, kind: str) -> None:
    statement = sql.SQL("ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}")
    connection.execute(statement.format(table, column, sql.SQL(POSTGRES_TYPES[kind])))


def _respell(
    connection: Connection,
    table: sql.Identifier,
    column: sql.Identifier,
    kind: str,
    spelling: FeedSettings,
    convert: ConvertText,
) -> None:
    """Put stored values through the same check as a file's. Postgres's own cast would guess at 03/04/2026."""
    with connection.cursor("respell") as stored:
        stored.execute(sql.SQL("SELECT ctid, {0} FROM {1} WHERE {0} IS NOT NULL").format(column, table))
        while rows := stored.fetchmany(_ROWS_AT_ONCE):
            converted = convert(
                pa.array([value for _, value in rows], pa.string()), kind, spelling
            ).to_pylist()
            changes = {place: new for (place, old), new in zip(rows, converted, strict=True) if new != old}
            # As literals, because psycopg would take a % in the table's name for a placeholder.
            connection.execute(
                sql.SQL(
                    "UPDATE {} AS stored SET {} = change.value FROM unnest({}::tid[], {}::text[]) "
                    "AS change (place, value) WHERE stored.ctid = change.place"
                ).format(table, column, list(changes), list(changes.values()))
            )
