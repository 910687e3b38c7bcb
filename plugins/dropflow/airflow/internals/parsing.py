"""How far the DAG processor has come, and asking it for more."""

from contextlib import suppress
from dataclasses import dataclass

from dropflow.postgres import Connection

# A first parse takes all files in a row, so it is over when nothing was parsed for a moment.
_PARSED_LATELY = "SELECT FROM dag WHERE last_parsed_time > now() - interval '1.5 s'"
_NOT_YET_WAITING = """
    SELECT dag_id FROM dag
    WHERE timetable_summary = '@continuous' AND NOT is_paused AND NOT is_stale AND NOT has_import_errors
      AND NOT EXISTS (
        SELECT FROM task_instance AS task JOIN dag_run USING (dag_id, run_id)
        WHERE task.dag_id = dag.dag_id AND dag_run.state = 'running'
          AND task.state IN ('deferred', 'up_for_reschedule', 'success', 'running')
          AND (task.state <> 'running' OR task.start_date < now() - interval '3 s')
      )
"""


@dataclass(frozen=True)
class Progress:
    """What has been parsed so far.

    :param errors: the traceback, by DAG file.
    :param not_waiting: continuous DAGs whose first task has not begun to wait.
    """

    parsed: set[str]
    errors: dict[str, str]
    not_waiting: set[str]
    is_parsing: bool


def read_progress(airflow: Connection) -> Progress:
    return Progress(
        errors=dict(airflow.execute("SELECT filename, stacktrace FROM import_error").fetchall()),
        parsed={dag_id for (dag_id,) in airflow.execute("SELECT dag_id FROM dag WHERE NOT is_stale")},
        not_waiting={dag_id for (dag_id,) in airflow.execute(_NOT_YET_WAITING)},
        is_parsing=bool(airflow.execute(_PARSED_LATELY).rowcount),
    )


def request_parse(bundle: str, file: str) -> None:
    """What the UI's Reparse button does."""
    from airflow.models.dagbag import DagPriorityParsingRequest
    from airflow.utils.session import create_session
    from sqlalchemy.exc import IntegrityError

    with suppress(IntegrityError), create_session() as session:  # already asked for
        session.add(DagPriorityParsingRequest(bundle_name=bundle, relative_fileloc=file))
