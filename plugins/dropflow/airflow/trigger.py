"""Waits in the triggerer for a folder to hold work. It only looks, because a trigger may run twice."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from dataclasses import asdict
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from dropflow.airflow.watch import WAKE_SECONDS, Watch, settles_soon
from dropflow.errors import DropflowError
from dropflow.files import disk
from dropflow.store import DiskStore

# A feed's next run starts as soon as one fails. These keep a lasting fault from making a run a second.
_REPEAT_ERROR_SECONDS = 600
_REPEAT_WORK_SECONDS = 20
# An editor or a remount can take a file or folder away for a moment.
_ERROR_GRACE_SECONDS = 3
_MIN_PAUSE_SECONDS = 0.2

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

    def serialize(self) -> tuple[str, dict[str, Any]]:
        kwargs = {"watch": asdict(self.watch), "poke_interval": self.poke_interval}
        return f"{__name__}.{type(self).__name__}", kwargs

    async def run(self) -> AsyncIterator[TriggerEvent]:
        worked_at = time.monotonic()
        while True:
            try:
                pause = await asyncio.to_thread(self._seconds_to_next_look)
                worked_at = time.monotonic()
            except DropflowError as error:
                lasting = time.monotonic() - worked_at > _ERROR_GRACE_SECONDS
                if lasting and self._is_news("error", str(error), _REPEAT_ERROR_SECONDS):
                    yield TriggerEvent({"error": str(error)})
                    return
                pause = self.poke_interval
            except OSError as error:
                self.log.warning("Could not look at %s, and will look again: %s", self.watch.path, error)
                pause = max(self.poke_interval, 5)
            if pause is None:
                yield TriggerEvent({"error": None})
                return
            await asyncio.sleep(pause)

    def _seconds_to_next_look(self) -> float | None:
        """None when the task should wake."""
        rules, scan = self.watch.look()
        if settles_soon(scan):
            return None
        claimed = DiskStore(self.watch.source.places).claimed_keys()
        if scan.ready or claimed:
            # The same work is still here if the last run could not do it, perhaps for lack of settings.
            ready = ((file.relative, disk.version(file.status)) for file in scan.ready)
            settings = feed.settings_text() if (feed := self.watch.feed) else rules
            if self._is_news("work", hash((*ready, *claimed, settings)), _REPEAT_WORK_SECONDS):
                return None
        if scan.next_look is None:
            return self.poke_interval
        return min(self.poke_interval, max(scan.next_look - WAKE_SECONDS, _MIN_PAUSE_SECONDS))

    def _is_news(self, topic: str, detail: Hashable, repeat_seconds: float) -> bool:
        previous, when = _last_reported.get((self.watch.path, topic), (None, 0.0))
        if detail == previous and time.monotonic() - when < repeat_seconds:
            return False
        _last_reported[self.watch.path, topic] = (detail, time.monotonic())
        return True
