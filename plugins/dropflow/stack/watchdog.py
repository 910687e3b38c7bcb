"""Finds queued tasks that the broker or the cluster has lost, and running tasks whose worker or pod is gone.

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
from dropflow.airflow.internals.pod_executor import PodExecutor
from dropflow.airflow.internals.unfinished import Task
from dropflow.errors import DropflowError
from dropflow.postgres import Connection
from dropflow.stack import cluster
from dropflow.stack.settings import FEED_LANE

log = logging.getLogger(__name__)

_ROUND_SECONDS = 2.5
_WEBSERVER_SECONDS = 5
# A queued task is looked for after this many rounds. It is lost once it has been in no queue, worker or pod
# for `_LOST_ROUNDS` in a row.
_QUEUED_ROUNDS = 3
_LOST_ROUNDS = 6
# A running task is looked for after this many rounds with no heartbeat, and is dead once it is not found
# for `_LOST_ROUNDS`. One that has a worker or a pod gets five minutes, which is Airflow's default.
_SILENT_ROUNDS = 12
_HUNG_ROUNDS = 130
# It is dead sooner if the workers of its own host answer, and do not have it, as after their restart.
_ASK_HOST_ROUNDS = 4
_DISOWNED_ROUNDS = 2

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
    """Under LocalExecutor, tasks run beside the scheduler and there is nobody to ask.

    :param executor: the one of a task that names none.
    :param pod_executor: None if no cluster is named.
    """

    def __init__(self, executor: str, broker_url: str, pod_executor: PodExecutor | None) -> None:
        self._executor, self._broker_url, self._pod_executor = executor, broker_url, pod_executor
        self._is_new = True
        self._queued, self._silent, self._missing = Streaks[Task](), Streaks[Task](), Streaks[Task]()
        self._disowned = Streaks[Task]()

    def look(self, airflow: Connection) -> None:
        queued = unfinished.queued_tasks(airflow, self._executor)
        self._queued.see(_given_to("Celery", queued) | _given_to("Kubernetes", queued))
        self._silent.see(unfinished.running_tasks(airflow, self._executor))
        if self._is_new and self._executor != "LocalExecutor":
            # What died together with the former scheduler need not begin its silence again.
            for task in self._silent:
                rounds = int((time.time() - task.since.timestamp()) / _ROUND_SECONDS)
                self._silent[task] = min(rounds, _SILENT_ROUNDS)
        self._is_new = False
        # Heartbeats go through the webserver, so silence means nothing while that is away or swamped.
        if self._silent.lasting(_ASK_HOST_ROUNDS) and not _webserver_answers():
            self._silent.clear()
        suspects = self._queued.lasting(_QUEUED_ROUNDS) | self._silent.lasting(_SILENT_ROUNDS)
        in_pods, in_celery = _given_to("Kubernetes", suspects), _given_to("Celery", suspects)
        quiet = _given_to("Celery", self._silent.lasting(_ASK_HOST_ROUNDS))
        unheld, answered = self._with_no_worker(self._not_in_a_queue(in_celery) | quiet)
        self._missing.see(
            self._with_no_pod(in_pods) | (unheld & in_celery) | (suspects - in_pods - in_celery)
        )
        self._disowned.see({task for task in unheld & quiet if has_answered_for(task, answered)})

        dead = self._disowned.lasting(_DISOWNED_ROUNDS) | self._silent.lasting(_HUNG_ROUNDS)
        for task in self._missing.lasting(_LOST_ROUNDS) | dead:
            if task in self._queued:
                log.warning("Task instance %s was lost on its way, so it is queued again.", task.id)
                unfinished.queue_again(airflow, task, conf.getfloat("scheduler", "task_queued_timeout"))
            else:
                log.warning("Task instance %s has stopped sending heartbeats.", task.id)
                timeout = conf.getfloat("scheduler", "task_instance_heartbeat_timeout")
                unfinished.declare_dead(airflow, task, timeout)

    def _not_in_a_queue(self, tasks: set[Task]) -> set[Task]:
        if tasks.isdisjoint(self._queued):
            return tasks
        sent = defaultdict[str, set[str]](set)
        for task in _given_to("Celery", self._queued.keys()):
            sent[task.queue].add(task.celery_id or "")
        waiting = broker.still_waiting(self._broker_url, sent)
        return {task for task in tasks if task not in self._queued or task.celery_id not in waiting}

    def _with_no_worker(self, tasks: set[Task]) -> tuple[set[Task], set[str]]:
        """With the names of the workers that answered."""
        ids = [task.celery_id for task in tasks if task.celery_id]
        by_worker = broker.held_by_workers(self._broker_url, ids) if ids else {}
        held = set[str]().union(*by_worker.values())
        return {task for task in tasks if task.celery_id not in held}, set(by_worker)

    def _with_no_pod(self, tasks: set[Task]) -> set[Task]:
        """A pod that is slow to start counts, and so does one that the executor has yet to make."""
        if not self._pod_executor:
            return set()
        try:
            with_pod = {pod.task for pod in cluster.pods()}
        except DropflowError as error:
            log.warning("%s", error)
            self._pod_executor.cluster_answers = False
            return set()
        self._pod_executor.cluster_answers = True
        if tasks and not self._pod_executor.has_made_all_pods():
            tasks = tasks - self._queued.keys()
        return {task for task in tasks if task.key not in with_pod}


def has_answered_for(task: Task, workers: Set[str]) -> bool:
    """Whether these include each worker that could have the task. Who takes a user's own queue is unknown."""
    if not task.celery_id or f"celery@{task.host}" not in workers:
        return False
    if task.queue == FEED_LANE:
        return any(name.rpartition("-")[0] == f"{broker.FEED_WORKER}{task.host}" for name in workers)
    return task.queue == conf.get("operators", "default_queue")


def _given_to(executor: str, tasks: Set[Task]) -> set[Task]:
    return {task for task in tasks if executor in task.executor}


def _webserver_answers() -> bool:
    address = urlsplit(os.environ["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"])
    webserver = HTTPConnection(address.netloc, timeout=_WEBSERVER_SECONDS)
    try:
        webserver.request("GET", f"{address.path}health")
        return webserver.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False
    finally:
        webserver.close()


def start() -> None:
    watchdog = Watchdog(
        os.environ["AIRFLOW__CORE__EXECUTOR"].partition(",")[0],
        os.environ["AIRFLOW__CELERY__BROKER_URL"],
        PodExecutor() if cluster.is_named() else None,
    )
    threading.Thread(target=_watch, args=(watchdog,), name="watchdog", daemon=True).start()


def _watch(watchdog: Watchdog) -> None:
    while True:
        time.sleep(_ROUND_SECONDS)
        try:
            with connect_to_airflow() as airflow:
                while True:
                    began = time.monotonic()
                    watchdog.look(airflow)
                    time.sleep(max(0, began + _ROUND_SECONDS - time.monotonic()))
        except Exception as error:  # nothing else finds these tasks, so it must go on whatever happens
            log.warning("Could not look for lost tasks, and will try again: %r", error)
