"""Drops files into feeds, and times them until their last row can be read."""

import math
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.rows import Sample, WrongResult
from benchmarks.side import Side

_STALL_SECONDS = 180
_SHORTEST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5


class Drop:
    """A copy of a sample, ready to be renamed or written into an emptied feed once `due` says so."""

    def __init__(self, side: Side, feed: str, sample: Sample, *, in_place: bool = False) -> None:
        self.side, self.feed, self.sample = side, feed, sample
        self._put = shutil.copyfile if in_place else os.rename
        self.due: Callable[[], bool] = lambda: True
        self.rows = 0
        self.dropped_at = self.loaded_at = math.inf
        self._looked_at = self._grew_at = 0.0
        folder = mkdtemp(dir=sample.paths[0].parent)
        self._copies = [Path(shutil.copy(path, folder)) for path in sample.paths]
        os.sync()  # or the load's commits would wait for these writes

    @property
    def seconds(self) -> float:
        return self.loaded_at - self.dropped_at

    @property
    def is_loaded(self) -> bool:
        return self.loaded_at < math.inf

    def advance(self) -> None:
        now = time.time()
        if self.dropped_at > now:
            if self.due():
                self._move_in()
        # Looks thin out with age: the error stays near half a percent, and the cores stay with the stack.
        elif now - self._looked_at >= min((now - self.dropped_at) / 100, _LONGEST_PAUSE):
            self._look(now)

    def _move_in(self) -> None:
        folder = self.side.data / "feeds" / self.feed
        self.dropped_at = self._looked_at = self._grew_at = time.time()
        for path in self._copies:
            self._put(path, folder / path.name)

    def _look(self, now: float) -> None:
        rows = self.side.rows_loaded(self.feed)
        if rows >= self.sample.rows:
            self.loaded_at = (self._looked_at + now) / 2
        elif rows > self.rows:
            self._grew_at = now
        elif now - self._grew_at > _STALL_SECONDS:
            raise WrongResult(f"{self.feed} stopped at {rows} of {self.sample.rows} rows")
        self.rows, self._looked_at = rows, now


def deliver(*drops: Drop) -> None:
    """See the drops through, check their rows, and leave their feeds waiting and empty again."""
    while pending := [drop for drop in drops if not drop.is_loaded]:
        for drop in pending:
            drop.advance()
        time.sleep(_SHORTEST_PAUSE)
    for drop in drops:
        drop.side.waiting_since(f"feed_{drop.feed}")
    for drop in drops:
        drop.sample.check(drop.side.warehouse, drop.feed)
        drop.side.empty(drop.feed)


def after(moment: float) -> Callable[[], bool]:
    return lambda: time.time() >= moment
