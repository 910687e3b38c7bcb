"""Whose fault an error is: the file's, the moment's, or nobody's that we can tell."""

import errno
import re
from collections.abc import Collection

import psycopg

from dropflow.errors import BadFile, DropflowError
from dropflow.pipeline.discretion import without_values
from dropflow.settings import FeedSettings

# By SQLSTATE or its class: the errors that the same file would meet every time.
_ADVICE = {
    "23503": "Correct the file or the rows that refer to the table. In `replace`, set `key` for the feed, "
    "so that rows are updated in place.",
    "22": "Correct the value, or change the column's type.",
    "23": "Correct the file, or lift the constraint from the table.",
    "54": "A table holds at most 1,600 columns, and a row about 8 kB of short cells. Send fewer columns.",
}
_OWN_RULE = "Correct the file, or the trigger on the table."
# The connection, a login, a lock, a deadlock, the server's resources or its shutdown.
_PASSING_STATES = ("08", "25006", "28", "3D", "40", "53", "55P03", "57", "58")
_PASSING_ERRNOS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EMFILE,
    errno.ENFILE,
    errno.EROFS,
    errno.ESTALE,
    errno.ENOTCONN,
)


def fault_of_file(error: BaseException) -> BadFile | None:
    """The refusal, if no further try could end otherwise."""
    if not isinstance(error, psycopg.Error):
        return error if isinstance(error, BadFile) else None
    state = error.sqlstate or ""
    # A user's trigger may raise any code at all.
    is_own_rule = error.diag.source_function in ("exec_stmt_raise", "exec_stmt_assert")
    advice = _OWN_RULE if is_own_rule else _ADVICE.get(state) or _ADVICE.get(state[:2])
    return BadFile(f"Postgres refused it: {_report(error)}. {advice}") if advice else None


def is_not_the_files_fault(error: BaseException) -> bool:
    """Whether any file would have met it: a bad moment, wrong settings, or the task being stopped."""
    if fault_of_file(error):
        return False
    if isinstance(error, psycopg.Error):
        is_lost_connection = isinstance(error, psycopg.OperationalError)
        return error.sqlstate.startswith(_PASSING_STATES) if error.sqlstate else is_lost_connection
    if isinstance(error, OSError):
        return error.errno in _PASSING_ERRNOS
    return isinstance(error, DropflowError) or not isinstance(error, Exception)


def discreetly(text: str, settings: FeedSettings, columns: Collection[str] = ()) -> str:
    named = {*columns, *settings.types, *settings.key, *settings.drop}
    return without_values(text, named) if settings.is_private else text


def describe(error: BaseException, settings: FeedSettings) -> str:
    if isinstance(error, DropflowError):
        return str(error)
    if isinstance(error, psycopg.Error):
        # One with no code is about the connection, and names hosts and roles.
        return (
            discreetly(f"Postgres said: {_report(error)}.", settings)
            if error.sqlstate
            else "The warehouse did not answer."
        )
    return type(error).__name__ + ("" if settings.is_private else f": {str(error)[:300]}")


def _report(error: psycopg.Error) -> str:
    # The context names the column; its line counts the rows of one COPY, not the lines of the file.
    context = re.sub(r"(?m)^COPY .*?, line \d+[:,]? ?", "", error.diag.context or "")
    context = re.sub(r'(?s)\s*SQL statement ".*', "", context)
    facts = (error.diag.message_primary, error.diag.message_detail, context)
    return "; ".join(" ".join(fact.rstrip(".")[:300].split()) for fact in facts if fact)
