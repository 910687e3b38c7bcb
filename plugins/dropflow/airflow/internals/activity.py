"""What a running stack is doing, read from Airflow's database: importing Airflow is slow."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dropflow.postgres import Connection

_JOBS = {"SchedulerJob": "scheduler", "DagProcessorJob": "dag-processor", "TriggererJob": "triggerer"}

_BEATING = "SELECT job_type FROM job WHERE state = 'running' AND latest_heartbeat > now() - interval '30 s'"
# A deleted DAG's sensors keep their state, but wait for nothing.
_TASKS = """
    SELECT state, count(*) FROM task_instance JOIN dag USING (dag_id)
    WHERE state IN ('running', 'queued') OR (state IN ('deferred', 'up_for_reschedule') AND NOT is_stale)
    GROUP BY state
"""
_FAILURES = """
    SELECT end_date, dag_id, task_id, rendered_map_index FROM task_instance
    WHERE state = 'failed' AND end_date > now() - interval '1 day' ORDER BY end_date DESC LIMIT 5
"""
_LAST_RUN_FAILED = """
    SELECT dag_id FROM (
        SELECT DISTINCT ON (dag_id) dag_id, state FROM dag_run
        WHERE end_date > now() - interval '1 day' ORDER BY dag_id, end_date DESC
    ) AS last_run JOIN dag USING (dag_id)
    WHERE state = 'failed' AND NOT is_paused AND NOT is_stale ORDER BY dag_id
"""


class Failure(NamedTuple):
    at: datetime
    dag_id: str
    task_id: str
    label: str | None


@dataclass(frozen=True)
class Activity:
    """Airflow's state now.

    :param silent: services with no recent heartbeat.
    :param tasks: how many task instances are in each unfinished state.
    :param failures: the latest failed tasks of the last day.
    :param red_dags: unpaused DAGs whose latest run, within the last day, failed.
    :param import_errors: the last line of the error, by DAG file.
    """

    silent: list[str]
    tasks: dict[str, int]
    failures: list[Failure]
    red_dags: list[str]
    paused_dags: set[str]
    import_errors: dict[str, str]


def read_activity(airflow: Connection) -> Activity:
    beating = {job for (job,) in airflow.execute(_BEATING)}
    errors = airflow.execute("SELECT filename, stacktrace FROM import_error ORDER BY filename")
    return Activity(
        silent=[service for job, service in _JOBS.items() if job not in beating],
        tasks=dict(airflow.execute(_TASKS).fetchall()),
        failures=[Failure(*row) for row in airflow.execute(_FAILURES)],
        red_dags=[dag_id for (dag_id,) in airflow.execute(_LAST_RUN_FAILED)],
        paused_dags={dag_id for (dag_id,) in airflow.execute("SELECT dag_id FROM dag WHERE is_paused")},
        import_errors={name: trace.strip().rpartition("\n")[2] for name, trace in errors},
    )
