"""What each way of waiting costs in worker slots, from the example DAG `sensor_modes`."""

import time
from collections import defaultdict

from benchmarks.rows import WrongResult
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import Side

_WAIT_SECONDS = 60
_SAMPLE_SECONDS = 0.02
_TASKS = ("poke", "reschedule", "deferrable")


def slot_seconds(side: Side, plan: Plan) -> Measurements:
    """The time that each sensor is queued or running, when its file comes after 60 s."""
    file = side.data / "incoming" / "modes.csv"
    for _ in range(plan.runs):
        file.unlink(missing_ok=True)
        run_id = side.trigger("sensor_modes")
        held: dict[str, float] = defaultdict(float)
        began = sampled = time.monotonic()
        while set((states := side.states("sensor_modes", run_id)).values()) != {"success"}:
            now = time.monotonic()
            for (task, _), state in states.items():
                if state == "failed":
                    raise WrongResult(f"The sensor {task} failed")
                if state in ("queued", "running"):
                    held[task] += now - sampled
            if now - began >= plan.sized(_WAIT_SECONDS):
                file.touch()
            sampled = now
            time.sleep(_SAMPLE_SECONDS)
        file.unlink()
        yield from ((f"{task}_seconds", held[task]) for task in _TASKS)
