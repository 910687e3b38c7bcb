"""Additions to the Celery worker: a sign of life, and the worker for the feeds."""

import gc
import os
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from airflow.sdk import conf
from celery import bootsteps, signals
from celery.worker import state

from dropflow.airflow.internals import broker
from dropflow.stack.feed_worker import FeedWorker
from dropflow.stack.settings import FEED_LANE
from dropflow.stack.warming import warm_up

_ALIVE_FILE = Path("/tmp/worker-alive")  # read by docker/probe
_BEAT_SECONDS = 5
_MISSED_BEATS = 6

# Is told at each beat whether the worker takes its work.
Check = Callable[[bool], None]


def prepare(arguments: list[str], *, report_liveness: bool) -> list[str]:
    """Return the arguments of `airflow celery worker`, in each process that is to run it."""
    warm_up()
    checks: list[Check] = [_note_sign_of_life] if report_liveness else []
    if FEED_LANE in arguments:  # the feeds' worker, started again
        checks = [_EndWhenStuck()]
    elif not any(word.startswith(("-q", "--queues")) for word in arguments):
        slots = int(os.environ.get("FEED_SLOTS") or 0)
        queues = [conf.get_mandatory_value("operators", "default_queue"), FEED_LANE]
        if slots and broker.is_rabbitmq(conf.get_mandatory_value("celery", "broker_url")):
            # RabbitMQ limits what a worker holds for each queue apart. A full worker would still be handed
            # the feeds' tasks, and keep them waiting. So it leaves them to a larger feeds' worker.
            queues.remove(FEED_LANE)
            slots += conf.getint("celery", "worker_concurrency") // 2
        feed_worker = FeedWorker(arguments, slots)
        if slots and feed_worker.fork():
            arguments, checks = feed_worker.arguments, [_EndWhenStuck()]
        else:
            arguments = [*arguments, "--queues", ",".join(queues)]
            checks += [lambda _: feed_worker.restart_if_ended()] if slots else []
    _Watch.checks = checks
    signals.worker_init.connect(lambda sender, **_: sender.app.steps["consumer"].add(_Watch), weak=False)

    # Airflow thaws the heap at this point. A full collection would then copy the pages that the forks share.
    signals.worker_ready.connect(lambda **_: gc.freeze(), weak=False)

    # A killed worker leaves its pid file behind, and would then refuse to start.
    pid_file = Path(os.environ.get("TMPDIR", "/tmp"), f"dropflow-worker-{os.getpid()}.pid")
    pid_file.unlink(missing_ok=True)
    return [*arguments, "--pid", str(pid_file)]


class _Watch(bootsteps.StartStopStep):  # type: ignore[misc]
    """Asks, from the consumer's own loop, whether tasks wait while this worker has room and takes none.

    A ping proves less: a worker can answer pings and no longer consume. This is a step of the consumer
    because Celery drops all timers when it loses the broker, and starts only these steps again.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    checks: Sequence[Check] = ()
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
            is_working = taken > before or is_full or is_stopping or not _have_tasks(consumer, self._queues)
            for check in self.checks:
                check(is_working)

        if self._timer:
            self._timer.cancel()
        beat()
        self._timer = consumer.timer.call_repeatedly(_BEAT_SECONDS, beat)


def _note_sign_of_life(is_working: bool) -> None:
    if is_working:
        _ALIVE_FILE.write_text(f"{int(time.time())}\n")


class _EndWhenStuck:
    """The feeds' worker ends by itself and is started again, so that the other's long tasks can go on."""

    _missed = 0

    def __call__(self, is_working: bool) -> None:
        self._missed = 0 if is_working else self._missed + 1
        if self._missed == _MISSED_BEATS:
            os.kill(os.getpid(), signal.SIGTERM)


def _have_tasks(consumer: Any, queues: tuple[str, ...]) -> bool:
    if broker.is_rabbitmq(consumer.app.conf.broker_url):
        return any(broker.length_in_rabbitmq(consumer.connection, queue) for queue in queues)
    with consumer.app.pool.acquire(block=True) as connection:
        return any(map(connection.default_channel.client.llen, queues))
