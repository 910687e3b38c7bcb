"""The tasks that are queued or running, and how to have the scheduler give up waiting for one.

The scheduler acts on a task whose time stamp is older than a timeout. Setting the stamp back makes it act
now, in its own way: with the task's retries, callbacks and audit entries.
"""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from dropflow.postgres import Connection


class Task(NamedTuple):
    """:param since: when it was queued or, once it runs, last sent a heartbeat."""

    id: UUID
    celery_id: str | None
    queue: str
    since: datetime


_QUEUED = """
    SELECT id, external_executor_id, queue, queued_dttm FROM task_instance
    WHERE state = 'queued' AND (executor IS NULL OR executor LIKE '%Celery%')
"""
_RUNNING = """
    SELECT id, external_executor_id, queue, last_heartbeat_at FROM task_instance
    WHERE state IN ('running', 'restarting') AND last_heartbeat_at IS NOT NULL
"""


def queued_tasks(airflow: Connection) -> set[Task]:
    return {Task(*row) for row in airflow.execute(_QUEUED)}


def running_tasks(airflow: Connection) -> set[Task]:
    return {Task(*row) for row in airflow.execute(_RUNNING)}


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
