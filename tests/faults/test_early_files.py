"""A trigger that fires moments after its task deferred can race with the report of that deferral."""

import random
import secrets
import time
from collections import Counter

import pytest

from tests.support.stack import wait_until

TRIES = 200

# Nothing here is retried, and nothing waits for a file to settle.
DAGS = """
from datetime import UTC, datetime

from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, task

from dropflow import DropSensor, data_dir, drop_task


@drop_task(retries=0)
def take(file):
    return file.name


@task
def remove(name):
    for path in (data_dir() / "incoming" / name).glob("*.csv"):
        path.unlink()


always = {"schedule": "@continuous", "start_date": datetime(2026, 1, 1, tzinfo=UTC), "max_active_runs": 1}
for name in NAMES:
    with DAG(name, is_paused_upon_creation=False, **always):
        if "stock" in name:
            pattern = f"{data_dir()}/incoming/{name}/*.csv"
            FileSensor(task_id="wait", filepath=pattern, poke_interval=0.2, deferrable=True) >> remove(name)
        else:
            wait = DropSensor(task_id="wait", folder=f"incoming/{name}", settle_seconds=0, poke_interval=0.2)
            take.expand(batch=wait.output)
"""


@pytest.fixture
def folders(containers):
    """Each DAG's folder. There are few enough that a sensor seldom queues for a worker."""
    prefix = f"early_{secrets.token_hex(3)}"
    feeds = [f"{prefix}_{number}" for number in range(4)]
    own = [f"{prefix}_{sensor}_{number}" for sensor in ("drop", "stock") for number in range(4)]
    folders = {name: containers.data / "incoming" / name for name in own}
    for folder in folders.values():
        folder.mkdir()
    containers.add_feeds(*feeds)
    containers.add_dag(own[0], DAGS.replace("NAMES", repr(own)))
    yield folders | {f"feed_{name}": containers.data / "feeds" / name for name in feeds}
    (containers.root / "dags" / f"{own[0]}.py").unlink()


@pytest.mark.slow
def test_files_that_land_just_after_the_sensor_defers_fail_nothing(containers, folders):
    stack, dag_ids, delays = containers, list(folders), random.Random(1)
    deferred = "SELECT dag_id, run_id FROM task_instance WHERE dag_id = ANY(%s) AND state = 'deferred'"
    wait_until(lambda: len(stack.metadata(deferred, dag_ids)) == len(dag_ids), "every sensor to defer")
    # These first runs deferred some time ago, so they are served but not counted.
    first = set(stack.metadata(deferred, dag_ids))
    due, served = dict.fromkeys(first, 0), set()

    def serve():
        for run in stack.metadata(deferred, dag_ids):
            if run not in due and len(due) < len(first) + TRIES:
                due[run] = time.monotonic() + delays.uniform(0, 2)
        for run in [run for run in due if run not in served and due[run] <= time.monotonic()]:
            partial = folders[run[0]] / f"{len(served)}.part"
            partial.write_text(f"number\n{len(served)}\n")
            partial.rename(partial.with_suffix(".csv"))
            served.add(run)
        return len(served) == len(first) + TRIES

    def ended():
        query = "SELECT dag_id, run_id, state FROM dag_run WHERE dag_id = ANY(%s) AND end_date IS NOT NULL"
        states = {(dag_id, run_id): state for dag_id, run_id, state in stack.metadata(query, dag_ids)}
        return served <= states.keys() and states

    wait_until(serve, f"{TRIES} tries", timeout=900, interval=0.1)
    states = wait_until(ended, "the runs to end")

    assert {dag_id for dag_id, _ in served - first} == set(dag_ids)
    # A try that failed and was retried has moved to the history.
    failures = """
        SELECT dag_id, run_id, task_id, state FROM task_instance
        WHERE dag_id = ANY(%s) AND state IN ('failed', 'up_for_retry')
        UNION ALL SELECT dag_id, run_id, task_id, state FROM task_instance_history WHERE dag_id = ANY(%s)
    """
    assert stack.metadata(failures, dag_ids, dag_ids) == []
    assert Counter(states.values()) == {"success": len(served)}
