"""A user's own tasks and sensors, from dags/bench_tasks.py."""

import json
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.rows import WrongResult
from benchmarks.scenarios.plan import Measurements, Plan
from benchmarks.side import HERE, Side
from tests.support.stack import docker, wait_until

_DAG_FILE = "bench_tasks.py"
_DAGS = ("bench_chain", "bench_map", "bench_sensors")
_SENSOR_INTERVAL = 30
_STALL_SECONDS = 180
_BLOCKED_LOOP = "async thread was blocked"
_CELERY_APP = "airflow.providers.celery.executors.celery_executor.app"


@contextmanager
def users_dags(side: Side, plan: Plan) -> Iterator[None]:
    """Add the DAGs, and warm the worker's processes with two tasks for each of the baseline's 16."""
    shutil.copy(HERE / "dags" / _DAG_FILE, side.root / "dags")
    try:
        side.notice(_DAG_FILE)
        side.wait_for_dags(*_DAGS)
        _map_seconds(side, plan.sized(32))
        yield
    finally:
        (side.root / "dags" / _DAG_FILE).unlink()


def chain(side: Side, plan: Plan) -> Measurements:
    """3 trivial tasks in a row, from the trigger to the end of the run."""
    with _unpaused(side, "bench_chain"):
        for _ in range(plan.runs):
            time.sleep(random.random())  # anywhere in the scheduler's sleep
            yield "seconds", _seconds_to_succeed(side, "bench_chain", side.trigger("bench_chain"), tasks=3)


def map_of_1000(side: Side, plan: Plan) -> Measurements:
    """1,000 mapped trivial tasks, from the trigger to the end of the run."""
    for _ in range(plan.runs):
        yield "seconds", _map_seconds(side, plan.sized(1000))


def map_of_5000(side: Side, plan: Plan) -> Measurements:
    """5,000 of them, which Airflow's defaults refuse."""
    for _ in range(plan.runs):
        yield "seconds", _map_seconds(side, plan.sized(5000))


def _map_seconds(side: Side, count: int) -> float:
    with _unpaused(side, "bench_map"):
        return _seconds_to_succeed(side, "bench_map", side.trigger("bench_map", count=count), count + 1)


def sensors(side: Side, plan: Plan) -> Measurements:
    """1,000 stock FileSensors, deferred together for a whole interval before their files come."""
    count = plan.sized(1000)
    for _ in range(plan.runs):
        with side.scratch() as folder, _unpaused(side, "bench_sensors"):
            began = time.time()
            run_id = side.trigger("bench_sensors", count=count, prefix=f"{side.inside(folder)}/")
            _wait_for_tasks(side, "bench_sensors", run_id, "deferred", count)
            yield "deferring_seconds", time.time() - began
            time.sleep(plan.sized(_SENSOR_INTERVAL))
            yield "slots_held", _busy_slots(side)
            _wait_for_tasks(side, "bench_sensors", run_id, "deferred", count)
            for number in range(count):
                (folder / str(number)).touch()
            _seconds_to_succeed(side, "bench_sensors", run_id, count + 1)
            yield "blocked_warnings", _blocked_warnings(side, since=began)


def _busy_slots(side: Side) -> int:
    """By the workers' own account."""
    command = ("/opt/dropflow/entrypoint", "celery", "--app", _CELERY_APP, "inspect", "active", "--json")
    output = docker("exec", side.containers("worker")[0], *command, "--timeout", "5")
    return sum(map(len, json.loads(output.splitlines()[-1]).values()))


def _blocked_warnings(side: Side, since: float) -> int:
    def log() -> str:
        command = ["docker", "logs", "--since", str(int(since))]
        return "".join(
            subprocess.check_output([*command, container], stderr=subprocess.STDOUT, text=True)
            for container in side.containers("triggerer")
        )

    # This line comes each minute, by the same logger and level. Without it, no warning would prove nothing.
    wait_until(lambda: "triggers currently running" in log(), "the triggerer's status line", interval=2)
    return log().count(_BLOCKED_LOOP)


@contextmanager
def _unpaused(side: Side, dag_id: str) -> Iterator[None]:
    side.pause(dag_id, False)
    try:
        yield
    finally:
        side.halt(dag_id)


def _seconds_to_succeed(side: Side, dag_id: str, run_id: str, tasks: int) -> float:
    _wait_for_tasks(side, dag_id, run_id, "success", tasks)
    query = """
        SELECT extract(epoch FROM end_date - queued_at) FROM dag_run
        WHERE dag_id = %s AND run_id = %s AND state = 'success'
    """
    [(seconds,)] = wait_until(lambda: side.metadata(query, dag_id, run_id), f"{dag_id} to succeed")
    return float(seconds)


def _wait_for_tasks(side: Side, dag_id: str, run_id: str, state: str, count: int) -> None:
    query = "SELECT state, count(*) FROM task_instance WHERE dag_id = %s AND run_id = %s GROUP BY state"
    most, grew_at = 0, time.monotonic()
    while (states := dict(side.metadata(query, dag_id, run_id))).get(state, 0) < count:
        if states.get(state, 0) > most:
            most, grew_at = states[state], time.monotonic()
        if "failed" in states or time.monotonic() - grew_at > _STALL_SECONDS:
            raise WrongResult(f"{dag_id} should have {count} tasks in state {state}, and has {states}")
        time.sleep(1)
