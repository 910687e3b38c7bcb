"""One small file at a random moment."""

import math
import random
import time

from benchmarks.drops import Drop, after, deliver
from benchmarks.rows import Sample, write_sample
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side

_DROPS_A_RUN = 4
# The triggerer starts a trigger within a second of the deferral.
_TRIGGER_START_SECONDS = 1
# Time for one feed to load its file and be waiting again before the next one wakes.
_WORK_SECONDS = 7


def at_default_interval(side: Side, plan: Plan) -> Measurements:
    """From the drop of one file of 100 rows to its commit. A run is 4 drops."""
    return _measure(side, plan, side.interval)


def at_one_second(side: Side, plan: Plan) -> Measurements:
    """The same, with the baseline's sensor looking every second."""
    return _measure(side, plan, 1)


def _measure(side: Side, plan: Plan, interval: float) -> Measurements:
    count = plan.sized(_DROPS_A_RUN * plan.runs)
    # A moment from the middle half of each equal part of the interval: few samples then give a sound median.
    offsets = [(part + random.uniform(0.25, 0.75)) * interval / count for part in range(count)]
    with side.scratch() as folder:
        sample = write_sample(side.warehouse, folder, files=1, rows_each=100)
        drop_all = _side_by_side if interval > _WORK_SECONDS else _in_turn
        yield from drop_all(side, sample, interval, offsets)


def _in_turn(side: Side, sample: Sample, interval: float, offsets: list[float]) -> Measurements:
    with side.feeds(1, interval) as [feed]:
        for offset in random.sample(offsets, len(offsets)):
            drop = Drop(side, feed, sample)
            watched_from = side.waiting_since(f"feed_{feed}") + _TRIGGER_START_SECONDS
            drop.due = after(_next_look(watched_from, interval, time.time()) + offset)
            deliver(drop)
            yield "seconds", drop.seconds


def _side_by_side(side: Side, sample: Sample, interval: float, waits: list[float]) -> Measurements:
    """A feed for each drop. Their files lie waiting together, but the looks that find them are kept apart."""
    with side.feeds(len(waits), interval, apart=interval / len(waits)) as feeds:
        drops = [Drop(side, feed, sample) for feed in feeds]
        first_looks = {
            drop: side.waiting_since(f"feed_{drop.feed}") + _TRIGGER_START_SECONDS / 2 for drop in drops
        }
        now = free_at = time.time()
        for wait in waits:
            earliest = max(free_at, now + wait)
            looks = {drop: _next_look(first, interval, earliest) for drop, first in first_looks.items()}
            drop = min(looks, key=looks.__getitem__)
            drop.due = after(looks[drop] - wait)
            free_at = looks[drop] + _WORK_SECONDS
            del first_looks[drop]
        deliver(*drops)
        yield from (("seconds", drop.seconds) for drop in drops)


def _next_look(first: float, interval: float, earliest: float) -> float:
    return first + interval * max(0, math.ceil((earliest - first) / interval))
