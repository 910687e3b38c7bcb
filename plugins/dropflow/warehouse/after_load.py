"""The user's own SQL, in the transaction that changes the table."""

import psycopg
from psycopg import sql

from dropflow.errors import SettingsError
from dropflow.postgres import Connection

# By SQLSTATE class: a slip in the SQL, a missing table or right, a COMMIT. No file could get past these.
_WRONG_SQL = ("42", "3F", "0A", "2D")


def run_after_load(connection: Connection, statements: str | None) -> None:
    if not statements:
        return
    # Inside EXECUTE, a COMMIT is refused. It would part the rows from their ledger entry.
    body = sql.SQL("BEGIN EXECUTE {}; END").format(statements).as_string(connection)
    try:
        connection.execute(sql.SQL("DO {}").format(body), prepare=False)
    except psycopg.Error as error:
        if (error.sqlstate or "").startswith(_WRONG_SQL) and error.diag.source_function != "exec_stmt_raise":
            raise SettingsError(
                f"The feed's `after_load` failed: {error.diag.message_primary}. Nothing was changed."
            ) from error
        raise
