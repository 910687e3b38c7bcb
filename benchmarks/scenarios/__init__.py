"""The scenarios, in the order they run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.scenarios import bulk, noticing, one_file, recovery, rest, sensor_modes, tasks
from benchmarks.scenarios.plan import Measurements, Plan


@dataclass(frozen=True)
class Scenario:
    measure: Callable[[Any, Plan], Measurements]
    # The default number of runs on each side that takes part.
    runs: dict[str, int]
    # Whether every worker process has run a task first.
    is_busy: bool = True


# The stack at rest comes first, before the other scenarios have added DAG files and grown its processes.
SCENARIOS = {
    "up": Scenario(rest.up, {"dropflow": 1}, is_busy=False),
    "idle": Scenario(rest.idle, {"dropflow": 3, "baseline": 3}, is_busy=False),
    "unwanted": Scenario(rest.unwanted_files, {"dropflow": 3}, is_busy=False),
    "changes": Scenario(noticing.changes, {"dropflow": 2}, is_busy=False),
    "footprint": Scenario(rest.footprint, {"dropflow": 1}),
    "sensor-modes": Scenario(sensor_modes.slot_seconds, {"dropflow": 1}),
    "chain": Scenario(tasks.chain, {"dropflow": 9, "baseline": 9}),
    "one-file": Scenario(one_file.usual, {"dropflow": 3, "baseline": 3}),
    "one-file-1s": Scenario(one_file.at_one_second, {"baseline": 2}),
    "one-file-tuned": Scenario(one_file.tuned, {"baseline": 2}),
    "one-file-in-place": Scenario(one_file.in_place, {"dropflow": 2}),
    "files-1000": Scenario(bulk.thousand_files, {"dropflow": 5, "baseline": 5}),
    "dlt": Scenario(bulk.thousand_files_by_dlt, {"dropflow": 5}),
    "files-10000": Scenario(bulk.flood, {"dropflow": 3}),
    "rows-1m": Scenario(bulk.million_rows, {"dropflow": 5}),
    "rows-10m": Scenario(bulk.ten_million_rows, {"dropflow": 3}),
    "replace": Scenario(bulk.replacing, {"dropflow": 1}),
    "map-1000": Scenario(tasks.map_of_1000, {"dropflow": 3, "baseline": 3}),
    "feeds-200": Scenario(rest.many_feeds, {"dropflow": 3}),
    "sensors": Scenario(tasks.sensors, {"dropflow": 1}),
    "map-5000": Scenario(tasks.map_of_5000, {"dropflow": 1}),
    "killed-worker": Scenario(recovery.killed_worker, {"dropflow": 3}),
}
