"""Starting a stack, and what it costs while nothing happens."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from statistics import mean

from benchmarks.drops import Drop, deliver
from benchmarks.rows import WrongResult, write_sample
from benchmarks.scenarios import bulk, one_file
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import EVERY_SECOND, Kind, Side
from benchmarks.usage import Usage, disk_mib, peak_memory

# Two rounds of the baseline's probes and of its parsing.
_WINDOW_SECONDS = 60
_CALM_SECONDS = 10


def up(side: Side, plan: Plan) -> Measurements:
    """`make up` on empty volumes with the images built, on the running stack, and after `make down`."""
    for run in range(plan.runs):
        side.disconnect()
        if run:
            side.destroy()
            side.start()
        yield "first_seconds", side.first_up_seconds
        for _ in range(plan.sized(3, at_least=1)):
            yield "repeated_seconds", _up_seconds(side)
        side.down()
        yield "after_down_seconds", _up_seconds(side)


def _up_seconds(side: Side) -> float:
    began = time.monotonic()
    side.up()
    return time.monotonic() - began


def idle(side: Side, plan: Plan) -> Measurements:
    """CPU and memory of all containers, with the examples and 3 waiting feeds."""
    with _feeds_in_all(side, 3):
        yield from _idle(side, plan)


def many_feeds(side: Side, plan: Plan) -> Measurements:
    """The same with 200 feeds, and then 12 drops into one of them. Both are first measured with 3."""
    yield from _as_reference(_idle_then_drops(side, plan, feeds=3))
    yield from _idle_then_drops(side, plan, feeds=plan.sized(200, at_least=4))


def _idle_then_drops(side: Side, plan: Plan, feeds: int) -> Measurements:
    with _feeds_in_all(side, feeds):
        yield from _idle(side, plan)
        yield from one_file.in_turn(side, replace(plan, runs=3), EVERY_SECOND)


def unwanted_files(side: Side, plan: Plan) -> Measurements:
    """The same with 3 feeds, by turns without and with 100,000 files that a `pattern` leaves out."""
    once = replace(plan, runs=1)
    with side.feeds(1, Kind(settings="pattern: '*.csv'\n")) as [feed], _feeds_in_all(side, 3):
        paths = [side.data / "feeds" / feed / f"{number}.pdf" for number in range(plan.sized(100_000))]
        for _ in range(plan.runs):
            for path in paths:
                path.unlink(missing_ok=True)
            yield from _as_reference(_idle(side, once))
            for path in paths:
                path.write_bytes(b"")
            yield from _idle(side, once)
        with side.scratch() as folder:
            deliver(Drop(side, feed, write_sample(side.warehouse, folder, files=1, rows_each=100)))


def _as_reference(measurements: Measurements) -> Measurements:
    """A machine's speed drifts, so both halves of a ratio are measured close together."""
    return ((f"reference_{metric}", value) for metric, value in measurements)


def footprint(side: Side, plan: Plan) -> Measurements:
    """The disk of the stack's images and volumes, and all containers' memory while 1,000 files load."""
    yield "disk_mib", disk_mib(side.containers())
    containers = [Usage(container) for container in side.containers()]
    for _ in range(plan.runs):
        with peak_memory(containers) as peak:
            list(bulk.thousand_files(side, replace(plan, runs=1)))
        yield "peak_mib", peak[0]


def _feeds_in_all(side: Side, count: int) -> AbstractContextManager[list[str]]:
    return side.feeds(max(0, count - side.feed_count()))


def _idle(side: Side, plan: Plan) -> Measurements:
    if errors := side.metadata("SELECT filename FROM import_error"):
        raise WrongResult(f"DAG files do not import: {errors}")
    containers = [Usage(container) for container in side.containers()]
    time.sleep(plan.sized(_CALM_SECONDS))
    for _ in range(plan.runs):
        began, cpu_before = time.monotonic(), sum(map(Usage.cpu_seconds, containers))
        memory = []
        for _ in range(plan.sized(_WINDOW_SECONDS)):
            time.sleep(1)
            memory.append(sum(map(Usage.memory_mib, containers)))
        cpu = sum(map(Usage.cpu_seconds, containers)) - cpu_before
        yield "cpu_percent", 100 * cpu / (time.monotonic() - began)
        yield "memory_mib", mean(memory)
