"""A second, small Celery worker beside the main one, for the feeds' queue alone.

Celery cannot keep some of one worker's slots for one queue. On Redis the main worker takes that queue too.
"""

import atexit
import gc
import os
import signal
import socket
import sys
from contextlib import suppress

from celery import signals

from dropflow.airflow.internals.broker import FEED_WORKER
from dropflow.stack.settings import FEED_LANE


class FeedWorker:
    """The main worker's handle on it.

    :param arguments: the main worker's, for `airflow`.
    """

    def __init__(self, arguments: list[str], slots: int) -> None:
        self._parent, self._pid, self._is_stopping = os.getpid(), 0, False
        self.arguments = [
            *(*arguments, "--queues", FEED_LANE, "--concurrency", str(slots)),
            *("--celery-hostname", f"{FEED_WORKER}{socket.gethostname()}-{self._parent}"),
            *("--autoscale", ""),  # or [celery] worker_autoscale would set the number of slots
        ]

    def fork(self) -> bool:
        """True in the new process, which shares much of this one's memory."""
        gc.freeze()  # a search for cycles would write to every page, and so copy it
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid:
            signals.worker_shutting_down.connect(self._stop, weak=False)
            atexit.register(self._wait)
        return not self._pid

    def restart_if_ended(self) -> None:
        """As a new program, because by now this process has Celery's sockets and state."""
        if not self._is_stopping and os.waitpid(self._pid, os.WNOHANG)[0]:
            command = [sys.executable, "-m", "dropflow.stack.launch", *self.arguments]
            self._pid = os.posix_spawn(sys.executable, command, os.environ)

    def _stop(self, **_: object) -> None:
        self._is_stopping = True
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGTERM)

    def _wait(self) -> None:
        """The container ends with this process, and a load may still be running."""
        if os.getpid() == self._parent:
            self._stop()
            os.waitpid(self._pid, 0)
