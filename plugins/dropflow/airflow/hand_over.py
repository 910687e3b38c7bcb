"""A sensor that moves a file into a feed, wherever its task runs."""

import asyncio
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.triggers.base import BaseTrigger, TriggerEvent

from dropflow.feeds import data_dir
from dropflow.pipeline.moving_in import hand_over


class HandOverSensor(BaseSensorOperator):
    """Waits until a file in the data folder is whole, and moves it into a feed.

    A task that has no data folder, as in a pod, leaves both to the triggerer on the main host.
    """

    template_fields = ("path",)

    def __init__(self, *, path: Path | str, feed: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path, self.feed = str(path), feed

    def poke(self, context: Context) -> bool:
        return hand_over(Path(self.path), feed=self.feed)

    def execute(self, context: Context) -> Any:
        if not data_dir().is_dir():
            self.defer(
                trigger=HandOverTrigger(path=self.path, feed=self.feed, poke_interval=self.poke_interval),
                method_name="execute_complete",
                timeout=timedelta(seconds=self.timeout),
            )
        return super().execute(context)

    def execute_complete(self, context: Context, event: object = None) -> None:
        self.log.info("%s has gone to the feed %s.", self.path, self.feed)


class HandOverTrigger(BaseTrigger):
    """It may run twice, which is harmless: the move is one rename."""

    def __init__(self, *, path: str, feed: str, poke_interval: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.feed, self.poke_interval = path, feed, poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"path": self.path, "feed": self.feed, "poke_interval": self.poke_interval}
        return "dropflow.airflow.hand_over.HandOverTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while not await asyncio.to_thread(hand_over, Path(self.path), feed=self.feed):
            await asyncio.sleep(self.poke_interval)
        yield TriggerEvent(True)
