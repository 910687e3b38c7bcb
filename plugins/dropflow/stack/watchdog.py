"""Finds queued tasks that the broker has lost, and running tasks whose worker is gone.

Airflow finds both by the clock alone. With short timeouts it fails tasks that only wait, or whose laptop
slept, and with long ones a lost task stalls. So config/airflow.cfg makes them days long, and this thread in
the scheduler looks for evidence. It counts its own rounds, so time in which nothing ran does not count.
"""

import logging
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Set
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import TypeVar
from urllib.parse import urlsplit

from airflow.sdk import conf

from dropflow.airflow.internals import broker, unfinished
from dropflow.airflow.internals.database import connect_to_airflow
from dropflow.airflow.internals.unfinished import Task
from dropflow.postgres import Connection

log = logging.getLogger(__name__)

_ROUND_SECONDS = 5
# A queued task is lost once it has been in no queue, and with no worker, for this many rounds in a row.
_LOST_ROUNDS = 3
# A running task is looked for after this many rounds with no heartbeat, and is dead once it is not found
# for `_LOST_ROUNDS`. One that a worker says it has gets five minutes, which is Airflow's default.
_SILENT_ROUNDS = 6
_HUNG_ROUNDS = 60

T = TypeVar("T")


class Streaks(Counter[T]):
    """For how many rounds in a row each thing has been seen."""

    def see(self, things: Set[T]) -> None:
        for gone in self.keys() - things:
            del self[gone]
        self.update(things)

    def lasting(self, rounds: int) -> set[T]:
        return {thing for thing, count in self.items() if count >= rounds}


class Watchdog:
    """:param broker_url: None where tasks run beside the scheduler, and there is nobody to ask."""

    def __init__(self, broker_url: str | None) -> None:
        self._broker_url, self._is_new = broker_url, True
        self._queued, self._silent, self._missing = Streaks[Task](), Streaks[Task](), Streaks[Task]()

    def look(self, airflow: Connection) -> None:
        self._queued.see(unfinished.queued_tasks(airflow) if self._broker_url else set())
        self._silent.see(unfinished.running_tasks(airflow))
        if self._is_new and self._broker_url:
            # What died together with the former scheduler need not begin its silence again.
            for task in self._silent:
                rounds = int((time.time() - task.since.timestamp()) / _ROUND_SECONDS)
                self._silent[task] = min(rounds, _SILENT_ROUNDS)
        self._is_new = False
        # Heartbeats go through the webserver, so silence means nothing while that is away or swamped.
        if self._silent.lasting(2) and not _webserver_answers():
            self._silent.clear()
        suspects = self._not_in_a_queue(self._queued.lasting(2)) | self._silent.lasting(_SILENT_ROUNDS)
        self._missing.see(self._with_no_worker(suspects))

        for task in self._missing.lasting(_LOST_ROUNDS) | self._silent.lasting(_HUNG_ROUNDS):
            if task in self._queued:
                log.warning("Task instance %s was lost on its way, so it is queued again.", task.id)
                unfinished.queue_again(airflow, task, conf.getfloat("scheduler", "task_queued_timeout"))
            else:
                log.warning("Task instance %s has stopped sending heartbeats.", task.id)
                timeout = conf.getfloat("scheduler", "task_instance_heartbeat_timeout")
                unfinished.declare_dead(airflow, task, timeout)

    def _not_in_a_queue(self, tasks: set[Task]) -> set[Task]:
        if not tasks or not self._broker_url:
            return tasks
        sent = defaultdict[str, set[str]](set)
        for task in self._queued:
            sent[task.queue].add(task.celery_id or "")
        waiting = broker.still_waiting(self._broker_url, sent)
        return {task for task in tasks if task.celery_id not in waiting}

    def _with_no_worker(self, tasks: set[Task]) -> set[Task]:
        ids = [task.celery_id for task in tasks if task.celery_id]
        if not ids or not self._broker_url:
            return tasks
        held = broker.held_by_workers(self._broker_url, ids)
        return {task for task in tasks if task.celery_id not in held}


def _webserver_answers() -> bool:
    address = urlsplit(os.environ["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"])
    webserver = HTTPConnection(address.netloc, timeout=_ROUND_SECONDS)
    try:
        webserver.request("GET", f"{address.path}health")
        return webserver.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False
    finally:
        webserver.close()


def start() -> None:
    uses_celery = "Celery" in os.environ["AIRFLOW__CORE__EXECUTOR"]
    broker_url = os.environ["AIRFLOW__CELERY__BROKER_URL"] if uses_celery else None
    threading.Thread(target=_watch, args=(broker_url,), name="watchdog", daemon=True).start()


def _watch(broker_url: str | None) -> None:
    watchdog = Watchdog(broker_url)
    while True:
        time.sleep(_ROUND_SECONDS)
        try:
            with connect_to_airflow() as airflow:
                while True:
                    watchdog.look(airflow)
                    time.sleep(_ROUND_SECONDS)
        except Exception as error:  # nothing else finds these tasks, so it must go on whatever happens
            log.warning("Could not look for lost tasks, and will try again: %r", error)
