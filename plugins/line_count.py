"""An example of a deferrable operator of your own, with its trigger. dags/examples/own_deferrable.py uses it.

Both live in plugins/, because the triggerer cannot import from dags/. Run `make up` after a change here.
"""

import asyncio
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.triggers.base import BaseTrigger, TriggerEvent


def count_lines(path: str) -> int:
    try:
        with open(path, "rb") as file:
            return sum(1 for _ in file)
    except (FileNotFoundError, NotADirectoryError):  # also on a worker that has no data folder
        return 0


class LineCountTrigger(BaseTrigger):
    """Runs in the triggerer. It only looks, because a trigger may run twice."""

    def __init__(self, *, path: str, lines: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.lines = path, lines

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The triggerer makes its own copy from these. Tasks that are waiting depend on this path."""
        return "line_count.LineCountTrigger", {"path": self.path, "lines": self.lines}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        # All triggers share one event loop, so whatever blocks goes to a thread.
        while (found := await asyncio.to_thread(count_lines, self.path)) < self.lines:
            await asyncio.sleep(2)
        yield TriggerEvent({"lines": found})


class WaitForLines(BaseOperator):
    """Waits, without a worker's slot, until a file has enough lines. Returns how many it has."""

    template_fields = ("path",)

    def __init__(
        self, *, path: str, lines: int, timeout: timedelta = timedelta(hours=1), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.path, self.lines, self.timeout = path, lines, timeout

    def execute(self, context: Context) -> int:
        if (found := count_lines(self.path)) < self.lines:
            trigger = LineCountTrigger(path=self.path, lines=self.lines)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=self.timeout)  # raises
        return found

    def execute_complete(self, context: Context, event: dict[str, int]) -> int:
        """Runs in a new process, perhaps on another worker. Nothing that `execute` set is left."""
        return event["lines"]
