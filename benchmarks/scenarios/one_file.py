"""One small file at a random moment."""

import math
import random
import time

from benchmarks.drops import Drop, after, deliver
from benchmarks.rows import write_sample
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import EVERY_SECOND, TUNED, USUAL, Kind, Side

_DROPS_A_RUN = 4
# Stock Airflow starts a trigger one to two seconds after the deferral.
TRIGGER_START_SECONDS = 2
# Time for one feed to load its file and be waiting again before the next one wakes.
_WORK_SECONDS = 7


def usual(side: Side, plan: Plan) -> Measurements:
    """From the rename of one file of 100 rows to its commit. A run is 4 drops."""
    if side.name == "dropflow":
        return at_one_second(side, plan)
    return _side_by_side(side, _offsets(plan, USUAL.interval))


def at_one_second(side: Side, plan: Plan) -> Measurements:
    """The same, with the baseline's sensor looking every second."""
    return in_turn(side, plan, EVERY_SECOND)


def tuned(side: Side, plan: Plan) -> Measurements:
    """The same, and the baseline lists and loads in one task."""
    return in_turn(side, plan, TUNED)


def in_place(side: Side, plan: Plan) -> Measurements:
    """A file that is written under its own name, and so has to settle."""
    return in_turn(side, plan, EVERY_SECOND, in_place=True)


def _offsets(plan: Plan, interval: float) -> list[float]:
    """A moment from the middle half of each equal part of the interval: few samples give a sound median."""
    count = plan.sized(_DROPS_A_RUN * plan.runs)
    return [(part + random.uniform(0.25, 0.75)) * interval / count for part in range(count)]


def in_turn(side: Side, plan: Plan, kind: Kind, *, in_place: bool = False) -> Measurements:
    offsets = _offsets(plan, kind.interval)
    with side.scratch() as folder, side.feeds(1, kind) as [feed]:
        sample = write_sample(side.warehouse, folder, files=1, rows_each=100)
        for offset in random.sample(offsets, len(offsets)):
            drop = Drop(side, feed, sample, in_place=in_place)
            watched_from = side.waiting_since(f"feed_{feed}") + TRIGGER_START_SECONDS
            drop.due = after(_next_look(watched_from, kind.interval, time.time()) + offset)
            deliver(drop)
            yield "seconds", drop.seconds


def _side_by_side(side: Side, waits: list[float]) -> Measurements:
    """A feed for each drop. Their files lie waiting together, but the looks that find them are kept apart."""
    interval = USUAL.interval
    with side.scratch() as folder, side.feeds(len(waits), apart=interval / len(waits)) as feeds:
        sample = write_sample(side.warehouse, folder, files=1, rows_each=100)
        drops = [Drop(side, feed, sample) for feed in feeds]
        first_looks = {
            drop: side.waiting_since(f"feed_{drop.feed}") + 0.75 * TRIGGER_START_SECONDS for drop in drops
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
