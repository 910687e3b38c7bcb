"""Starting a stack, and what it costs while nothing happens."""

import time
from statistics import mean

from benchmarks.rows import WrongResult
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side
from benchmarks.usage import Usage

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
    return _idle(side, plan, feeds=3)


def idle_with_50_feeds(side: Side, plan: Plan) -> Measurements:
    """The same with 50 feeds."""
    return _idle(side, plan, feeds=plan.sized(50, at_least=4))


def _idle(side: Side, plan: Plan, feeds: int) -> Measurements:
    with side.feeds(max(0, feeds - side.feed_count())):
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
