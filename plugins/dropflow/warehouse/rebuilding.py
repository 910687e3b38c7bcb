"""Giving a table the rows of a scratch table, in place of those of some loads."""

from collections.abc import Sequence

from psycopg import sql

from dropflow.postgres import Connection
from dropflow.settings import FeedSettings
from dropflow.warehouse import stored_rows
from dropflow.warehouse.merging import Newer, Stage, delete_other_keys
from dropflow.warehouse.tables import OWN_COLUMNS, Table, column_list

_KEY = """
SELECT attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE relname = %s AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s) ORDER BY attnum
"""
_SET_A_KEY = "Only a feed with a `key` can be reloaded in place."


def key_of(connection: Connection, table: Table) -> list[str]:
    """The columns of the index that Dropflow keeps on it, if any."""
    return [name for (name,) in connection.execute(_KEY, (table.key_index, table.schema))]


def make_way(connection: Connection, table: Table, shape: FeedSettings, load_ids: Sequence[int]) -> None:
    """Take out the values that are about to be replaced, so that they need not fit a new type."""
    if not table.exists:
        return
    if not shape.key:
        stored_rows.refuse_cascades(connection, table, _SET_A_KEY)
        stored_rows.delete_loads(connection, table, load_ids)
    elif retyped := [name for name in table.to_retype(shape) if name not in shape.key]:
        changes = sql.SQL(", ").join(sql.SQL("{} = NULL").format(sql.Identifier(name)) for name in retyped)
        statement = sql.SQL("UPDATE {} SET {} WHERE {}")
        connection.execute(statement.format(table.identifier, changes, stored_rows.of_loads(load_ids)))


def take_rows(
    connection: Connection,
    table: Table,
    scratch: Table,
    columns: Sequence[str],
    key: Sequence[str],
    load_ids: Sequence[int],
) -> None:
    """Drops the scratch table."""
    if key:
        stage = Stage(connection, table, scratch.identifier, columns, key)
        delete_other_keys(connection, table, [stage], among=load_ids)
        stage.apply(Newer())
        return
    statement = sql.SQL("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ORDER BY _load_id, _row; DROP TABLE {2}")
    connection.execute(
        statement.format(table.identifier, column_list([*OWN_COLUMNS, *columns]), scratch.identifier)
    )
