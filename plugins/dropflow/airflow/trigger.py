"""Waits in the triggerer for a source to hold work."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from dropflow.airflow.looking import STORE_LOOK_SECONDS, look
from dropflow.airflow.watch import Watch
from dropflow.errors import DropflowError, ServerError

# A feed's next run starts as soon as one fails. These keep a lasting fault from making a run a second.
_REPEAT_ERROR_SECONDS = 600
_REPEAT_WORK_SECONDS = 20
# An editor or a remount can take a file or folder away for a moment.
_ERROR_GRACE_SECONDS = 3

# Not asyncio's own few threads, which a server that hangs would take from every other trigger.
_threads = ThreadPoolExecutor(256, thread_name_prefix="dropflow-look")
_last_reported: dict[tuple[str, str], tuple[Hashable, float]] = {}


class DropTrigger(BaseTrigger):
    """Fires when files are ready or about to be, when a dead run left some behind, or on an error.

    :param watch: the fields of a `Watch`.
    :param poke_interval: seconds between looks.
    """

    def __init__(self, *, watch: dict[str, Any], poke_interval: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.watch = Watch(**watch)
        self.poke_interval = poke_interval
        self._store_seen_at = float("-inf")

    def serialize(self) -> tuple[str, dict[str, Any]]:
        kwargs = {"watch": asdict(self.watch), "poke_interval": self.poke_interval}
        return f"{__name__}.{type(self).__name__}", kwargs

    async def run(self) -> AsyncIterator[TriggerEvent]:
        worked_at = time.monotonic()
        while True:
            try:
                pause = await asyncio.wrap_future(
                    _threads.submit(copy_context().run, self._seconds_to_next_look)
                )
                worked_at = time.monotonic()
            except DropflowError as error:
                lasting = time.monotonic() - worked_at > _ERROR_GRACE_SECONDS
                if lasting and self._is_news("error", str(error), _REPEAT_ERROR_SECONDS):
                    yield TriggerEvent({"error": str(error)})
                    return
                pause = max(self.poke_interval, 2 if isinstance(error, ServerError) else 0)
            except OSError as error:
                self.log.warning("Could not look at %s, and will look again: %s", self.watch.path, error)
                pause = max(self.poke_interval, 5)
            if pause is None:
                yield TriggerEvent({"error": None})
                return
            await asyncio.sleep(pause)

    def _seconds_to_next_look(self) -> float | None:
        """None when the task should wake."""
        in_store_too = time.monotonic() - self._store_seen_at > STORE_LOOK_SECONDS
        found = look(self.watch, self.poke_interval, in_store_too=in_store_too)
        if in_store_too:
            self._store_seen_at = time.monotonic()
        # The same work is still here if the last run could not do it.
        if found.is_urgent or (found.work and self._is_news("work", found.work, _REPEAT_WORK_SECONDS)):
            return None
        if found.problem:
            raise ServerError(found.problem)
        return found.pause or self.poke_interval

    def _is_news(self, topic: str, detail: Hashable, repeat_seconds: float) -> bool:
        previous, when = _last_reported.get((self.watch.path, topic), (None, 0.0))
        if detail == previous and time.monotonic() - when < repeat_seconds:
            return False
        _last_reported[self.watch.path, topic] = (detail, time.monotonic())
        return True
