"""Freeing the room of replaced rows for the next load. Autovacuum comes only once a minute."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import psycopg
from psycopg import sql

from dropflow.postgres import Connection
from dropflow.postgres.connection import with_settings
from dropflow.warehouse.tables import Table

log = logging.getLogger(__name__)

_SMALLEST_TABLE_BYTES = 2**20
# Both are shares of the live rows. The second is what the transaction itself must have left dead: rows
# that a long query still sees survive a vacuum, and must not cause another after every small merge.
_DEAD_SHARE = 0.2
_OWN_SHARE = 0.02
_LIMITS = {
    # Under Postgres's `deadlock_timeout`, after which the wait would cancel an autovacuum.
    "lock_timeout": "900ms",
    # A table that takes longer is slow to load too, so autovacuum keeps up with it.
    "statement_timeout": "5s",
}

_IS_WORTH_IT = """
SELECT FROM to_regclass(%(table)s) AS id, pg_stat_get_live_tuples(id) AS live,
    LATERAL (SELECT pg_stat_get_xact_tuples_updated(id) + pg_stat_get_xact_tuples_deleted(id)) AS own (dead)
WHERE own.dead > %(own_share)s * live AND own.dead + pg_stat_get_dead_tuples(id) > %(dead_share)s * live
  AND pg_total_relation_size(id) >= %(bytes)s
"""


def worth_vacuuming(connection: Connection, tables: Sequence[Table]) -> list[Table]:
    """Ask at the end of the transaction that changed them."""
    limits = {"own_share": _OWN_SHARE, "dead_share": _DEAD_SHARE, "bytes": _SMALLEST_TABLE_BYTES}
    return [
        table
        for table in tables
        if connection.execute(
            _IS_WORTH_IT, {"table": table.identifier.as_string(connection), **limits}
        ).rowcount
    ]


def vacuum(connection: Connection, tables: Sequence[Table]) -> None:
    """Call it after the commit. It raises nothing, and Postgres skips a table that is someone else's."""
    for table in tables:
        try:
            # Or the dead rows would be counted after the vacuum that removed them. New in Postgres 15.
            with suppress(psycopg.errors.UndefinedFunction):
                connection.execute("SELECT pg_stat_force_next_flush()")
            with with_settings(connection, _LIMITS):
                # Giving the table's empty end back to the disk would lock readers out.
                connection.execute(sql.SQL("VACUUM (TRUNCATE false) {}").format(table.identifier))
        except psycopg.Error as error:
            log.info("Table '%s' is left to autovacuum: %s", table, error.diag.message_primary or error)
