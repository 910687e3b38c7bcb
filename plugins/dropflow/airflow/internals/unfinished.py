"""The tasks that are queued or running, and how to have the scheduler give up waiting for one.

The scheduler acts on a task whose time stamp is older than a timeout. Setting the stamp back makes it act
now, in its own way: with the task's retries, callbacks and audit entries.
"""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from dropflow.postgres import Connection


class Task(NamedTuple):
    """A try at a task instance.

    :param since: when it was queued or, once it runs, last sent a heartbeat.
    :param executor: the name of the one that it was given to.
    :param key: its DAG, task, run, map index and try.
    """

    id: UUID
    celery_id: str | None
    queue: str
    since: datetime
    executor: str
    host: str | None
    key: tuple[str, str, str, int, int]


_TASKS = """
    SELECT id, external_executor_id, queue, {since}, coalesce(executor, %s), hostname,
           dag_id, task_id, run_id, map_index, try_number
    FROM task_instance WHERE state = ANY(%s) AND {since} IS NOT NULL
"""


def queued_tasks(airflow: Connection, default_executor: str) -> set[Task]:
    rows = airflow.execute(_TASKS.format(since="queued_dttm"), (default_executor, ["queued"]))
    return {Task._make((*row[:6], row[6:])) for row in rows}


def running_tasks(airflow: Connection, default_executor: str) -> set[Task]:
    states = ["running", "restarting"]
    rows = airflow.execute(_TASKS.format(since="last_heartbeat_at"), (default_executor, states))
    return {Task._make((*row[:6], row[6:])) for row in rows}


def queue_again(airflow: Connection, task: Task, queued_timeout: float) -> None:
    airflow.execute(
        """UPDATE task_instance SET queued_dttm = now() - make_interval(secs => %s)
           WHERE id = %s AND state = 'queued' AND queued_dttm = %s""",
        (queued_timeout, task.id, task.since),
    )


def declare_dead(airflow: Connection, task: Task, heartbeat_timeout: float) -> None:
    airflow.execute(
        """UPDATE task_instance SET last_heartbeat_at = now() - make_interval(secs => %s)
           WHERE id = %s AND state IN ('running', 'restarting') AND last_heartbeat_at = %s""",
        (heartbeat_timeout, task.id, task.since),
    )
