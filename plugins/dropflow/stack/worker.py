"""Additions to the Celery worker, through Celery's signals: preloaded imports and a sign of life."""

import time
from importlib import import_module
from pathlib import Path
from typing import Any

from airflow.sdk.listener import get_listener_manager
from celery import bootsteps, signals
from celery.worker import state

# Each task is a fresh fork of the worker, and would otherwise import these again.
PRELOADED = (
    "airflow.dag_processing.dagbag",
    "airflow.providers.standard.operators.empty",
    "airflow.providers.standard.decorators.python",
    "airflow.providers.standard.sensors.filesystem",
    "airflow.sdk.definitions.asset.metadata",
    "airflow.sdk.execution_time.task_runner",
    "airflow.sdk.execution_time.supervisor",
    "dropflow.airflow.drop_task",
    "dropflow.airflow.feed_dag",
    "dropflow.pipeline.loading",
    "dropflow.stack.bundle",
)

_ALIVE_FILE = Path("/tmp/worker-alive")  # read by docker/probe
_BEAT_SECONDS = 5


def install(*, report_liveness: bool) -> None:
    for module in PRELOADED:
        import_module(module)
    get_listener_manager()  # loads the plugins
    if report_liveness:
        signals.worker_init.connect(_add_sign_of_life, weak=False)


def _add_sign_of_life(sender: Any, **_: Any) -> None:
    sender.app.steps["consumer"].add(_SignOfLife)


class _SignOfLife(bootsteps.StartStopStep):  # type: ignore[misc]
    """Beats from the consumer's own loop, unless tasks are waiting while this worker has room and takes none.

    A ping proves less: a worker can answer pings and no longer consume. This is a step of the consumer
    because Celery drops all timers when it loses Redis, and starts only these steps again.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None
    _queues: tuple[str, ...] = ()

    def start(self, consumer: Any) -> None:
        # The queues that it was started for, even once it has stopped consuming from them.
        self._queues = self._queues or tuple(consumer.app.amqp.queues.consume_from)
        taken = state.all_total_count[0]

        def beat() -> None:
            nonlocal taken
            before, taken = taken, state.all_total_count[0]
            is_full = len(state.reserved_requests) >= consumer.controller.concurrency
            is_stopping = state.should_stop is not None  # it takes no more, and must be left to finish
            if taken > before or is_full or is_stopping or not _have_tasks(consumer.app, self._queues):
                _ALIVE_FILE.write_text(f"{int(time.time())}\n")

        if self._timer:
            self._timer.cancel()
        beat()
        self._timer = consumer.timer.call_repeatedly(_BEAT_SECONDS, beat)


def _have_tasks(app: Any, queues: tuple[str, ...]) -> bool:
    with app.pool.acquire(block=True) as connection:
        return any(map(connection.default_channel.client.llen, queues))
