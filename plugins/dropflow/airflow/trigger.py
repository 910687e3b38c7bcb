"""Waits in the triggerer for a source to hold work."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from contextvars import copy_context
from dataclasses import asdict
from functools import partial
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from dropflow.airflow.looking import STORE_LOOK_SECONDS, look
from dropflow.airflow.watch import Watch
from dropflow.errors import DropflowError, ServerError
from dropflow.sources.changes import FolderChanges, listener
from dropflow.store import bucket_of_store

# A feed's next run starts as soon as one fails. These keep a lasting fault from making a run a second.
_REPEAT_ERROR_SECONDS = 600
_REPEAT_WORK_SECONDS = 20
# An editor or a remount can take a file or folder away for a moment.
_ERROR_GRACE_SECONDS = 3
# A quiet folder that reports its changes is still listed this often.
_QUIET_SECONDS = 30
# A look is followed by rest, this many times its cost: before one for a change, and before one for none.
_REST_FACTOR = 2
_IDLE_FACTOR = 50
# Changes this close together are one burst, and so one run, for up to `_BURST_SECONDS`.
# A sender of many files is given more time, because a burst that is cut in two costs a second run.
_FIRST_GAP_SECONDS = 0.02
_LATER_GAP_SECONDS = 0.06
_BURST_SECONDS = 1.0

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
        self._failing_since: float | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        kwargs = {"watch": asdict(self.watch), "poke_interval": self.poke_interval}
        return f"{__name__}.{type(self).__name__}", kwargs

    async def run(self) -> AsyncIterator[TriggerEvent]:
        changes, changed = self._changes(), asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        with changes.calling(wake) if changes else nullcontext():
            while True:
                changed.clear()
                began = time.monotonic()
                looking = _threads.submit(copy_context().run, self._event_or_pause, changes)
                outcome = await asyncio.wrap_future(looking)
                if isinstance(outcome, TriggerEvent):
                    break
                await _rest(outcome, changed, at_least=_REST_FACTOR * (time.monotonic() - began))
        yield outcome

    def _changes(self) -> FolderChanges | None:
        watch, feed = self.watch, self.watch.feed
        if watch.remote or not (events := listener()):
            return None
        top = watch.folder.places.waiting
        # A retry puts files in processing/, and new settings can make a file wanted.
        beside = [watch.folder.places.processing, *([feed.settings_path] if feed else [])]
        return events.changes((watch, top), top, beside)

    def _event_or_pause(self, changes: FolderChanges | None) -> TriggerEvent | float:
        try:
            outcome = self._look(changes)
        except DropflowError as error:
            self._failing_since = self._failing_since or time.monotonic()
            is_lasting = time.monotonic() - self._failing_since >= _ERROR_GRACE_SECONDS
            if is_lasting and self._is_news("error", str(error), _REPEAT_ERROR_SECONDS):
                return TriggerEvent({"error": str(error)})
            least = 2 if isinstance(error, ServerError) else 0
            return max(self.poke_interval, least)
        except OSError as error:
            self.log.warning("Could not look at %s, and will look again: %s", self.watch.path, error)
            return max(self.poke_interval, 5)
        self._failing_since = None
        return outcome

    def _look(self, changes: FolderChanges | None) -> TriggerEvent | float:
        began, in_store_too = time.thread_time(), time.monotonic() - self._store_seen_at > STORE_LOOK_SECONDS
        found = look(self.watch, self.poke_interval, in_store_too=in_store_too, changes=changes)
        if in_store_too:
            self._store_seen_at = time.monotonic()
        # The same work is still here if the last run could not do it.
        if found.is_urgent or (found.work and self._is_news("work", found.work, _REPEAT_WORK_SECONDS)):
            return TriggerEvent({"error": None, "renamed": list(found.renamed)})
        if found.problem:
            raise ServerError(found.problem)
        if found.pause:
            return found.pause
        pause = max(self.poke_interval, min(_IDLE_FACTOR * (time.thread_time() - began), _QUIET_SECONDS))
        if found.is_quiet and changes and changes.is_complete:
            pause = max(pause, _QUIET_SECONDS)
        if bucket_of_store():
            until_store = self._store_seen_at + STORE_LOOK_SECONDS - time.monotonic()
            pause = min(pause, max(self.poke_interval, until_store))
        return pause

    def _is_news(self, topic: str, detail: Hashable, repeat_seconds: float) -> bool:
        previous, when = _last_reported.get((self.watch.path, topic), (None, 0.0))
        if detail == previous and time.monotonic() - when < repeat_seconds:
            return False
        _last_reported[self.watch.path, topic] = (detail, time.monotonic())
        return True


async def _rest(seconds: float, changed: asyncio.Event, *, at_least: float) -> None:
    """Until the time is up, or until a change and its burst are over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.sleep(min(at_least, _BURST_SECONDS))
            await changed.wait()
    deadline, gap = time.monotonic() + _BURST_SECONDS, _FIRST_GAP_SECONDS
    while changed.is_set() and time.monotonic() < deadline:
        changed.clear()
        await asyncio.sleep(gap)
        gap = _LATER_GAP_SECONDS
