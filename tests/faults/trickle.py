"""A steady trickle of files with no faults, under which no service's memory may climb."""

import time
from contextlib import suppress

from benchmarks.usage import Usage
from tests.faults import checker
from tests.faults.climbing import trend_of
from tests.faults.dropper import Dropper
from tests.faults.engine import inspect
from tests.faults.trial import Result, say, wait_until_idle

_FILES_A_SECOND = 2
_SEED = 1
_SAMPLE_SECONDS = 5
_READING_SECONDS = 0.1


class _Service(Usage):
    def __init__(self, container):
        super().__init__(container)
        self._container, details = container, inspect(container)
        self._started_at = details["State"]["StartedAt"]
        self._is_postgres = details["Config"]["Labels"]["com.docker.compose.service"] == "postgres"
        self.name = details["Name"].lstrip("/")
        self.samples = []

    def memory_mib(self):
        if not self._is_postgres:
            return super().memory_mib()
        # Its shared buffers have a fixed size, and count only as they fill.
        counters = dict(map(str.split, (self._memory / "memory.stat").read_text().splitlines()))
        return int(counters["rss" if self._is_v1 else "anon"]) / 2**20

    def has_restarted(self):
        state = inspect(self._container)["State"]
        return not state["Running"] or state["StartedAt"] != self._started_at


def run_trickle(stack, minutes, places=None):
    dropper = Dropper(stack, _SEED, places)
    dropper.create_feeds()
    services = [_Service(container) for container in stack.containers()]
    with dropper.dropping(_FILES_A_SECOND):
        for minute in range(1, minutes + 1):
            for _ in range(60 // _SAMPLE_SECONDS):
                _sample(services)
            say(f"minute {minute}: {len(dropper.drops)} files")
    wait_until_idle(stack, dropper)
    problems = [*_judge(services), *checker.problems(stack, dropper)]
    return Result(files=len(dropper.drops), problems=problems)


def _sample(services):
    """A sample is the least of many readings: what stays when the fewest tasks and probes run."""
    readings = {service: [] for service in services}
    end = time.monotonic() + _SAMPLE_SECONDS
    while time.monotonic() < end:
        for service in services:
            with suppress(OSError):  # it is not running, which is reported at the end
                readings[service].append(service.memory_mib())
        time.sleep(_READING_SECONDS)
    for service in services:
        service.samples.append(min(readings[service], default=0))


def _judge(services):
    say("MiB in each quarter of the run, of which the first is the warm-up:")
    for service in sorted(services, key=lambda service: service.name):
        trend = trend_of(service.samples)
        quarters = " ".join(f"{median:.1f}" for median in trend.quarters)
        say(f"    {service.name}: {quarters}; a rise of {trend.rise:.1f}, of {trend.allowed:.1f} allowed")
        if service.has_restarted():
            yield f"{service.name} stopped or restarted, which would hide a leak"
        elif trend.climbs:
            yield f"the memory of {service.name} climbed by {trend.rise:.1f} MiB"
